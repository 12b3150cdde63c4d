//! Installed toolchains, and their mirrors, work in the sandbox with no configuration.

use std::path::Path;

use testkit::World;
use testkit::http::Server;
use testkit::till::Till;

use crate::{sandboxed, till};

#[test]
fn rust_builds() {
    let till = till("");
    till.world().add_to_path(Path::new(env!("CARGO")).parent().unwrap());
    sandboxed(&till, "cargo new -q hello && cd hello && cargo run -q --offline")
        .exits(0)
        .says("Hello, world!");
}

/// A project whose one dependency is already built, from a mirror in the person's cargo settings.
fn built_crate(mirror_settings: &str) -> (Till, Server) {
    let world = World::new();
    world.add_rust();
    let mirror = Server::files(world.mkdir("mirror"));
    let manifest =
        |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    for name in ["tiny", "late"] {
        world.write(format!("mirror/{name}-1.0.0/Cargo.toml"), manifest(name));
        world.write(format!("mirror/{name}-1.0.0/src/lib.rs"), "pub const ANSWER: u8 = 42;");
        let pack =
            format!("cd mirror; tar czf {name}.crate {name}-1.0.0; sha256sum {name}.crate >sum");
        world.sh(&pack).exits(0);
        let sum = &world.read("mirror/sum")[..64];
        let entry = testkit::json!({"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": sum});
        world.write(format!("mirror/{}/{}/{name}", &name[..2], &name[2..]), entry.to_string());
    }
    let url = mirror.url();
    world.write("mirror/config.json", format!(r#"{{"dl": "{url}/{{crate}}.crate"}}"#));
    let source =
        format!("[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+{url}/'\n");
    world.write("home/.cargo/config.toml", source + mirror_settings);
    world.write("home/.cargo/credentials.toml", "[registry]\ntoken = 'HIDDEN'\n");
    world.write("home/.cargo/registry/index/firm/config.json", r#"{"auth-required": true}"#);
    world.write("home/.cargo/registry/src/firm/lib.rs", "HIDDEN");
    let till = Till::new(&world, "cache: [target]");
    till.write("Cargo.toml", manifest("app") + "[dependencies]\ntiny = '1'\n");
    till.write("src/main.rs", "fn main() { println!(\"answer {}\", tiny::ANSWER) }");
    till.write(".gitignore", "target\n").sh("cargo build").exits(0);
    till.commit("Add the app");
    (till, mirror)
}

#[test]
fn a_cached_target_spares_building_dependencies_and_cargos_home_stays_closed() {
    let (till, _mirror) = built_crate("");
    let run = sandboxed(&till, "cargo run 2>&1").exits(0).says("answer 42");
    run.never_says("Compiling tiny").says("Compiling app").never_says("warning");

    let theirs = till.world().path("home/.cargo");
    let pry = "cat credentials.toml registry/src/firm/lib.rs; touch new registry/src/*/tiny*/new";
    sandboxed(&till, &format!("cd {}; {pry}; echo done", theirs.display()))
        .exits(0)
        .never_says("HIDDEN");
    till.sh("! find ~/.cargo -name new | grep .").exits(0);

    till.replace("Cargo.toml", "tiny = '1'", "tiny = '1'\nlate = '1'")
        .sh("cargo update -w")
        .exits(0);
    till.commit("Need a crate that has not been downloaded");
    sandboxed(&till, "cargo run --locked 2>&1").exits(0).says("Downloaded late").says("answer 42");
}

#[test]
fn cargo_settings_that_hold_a_token_stay_closed_and_the_build_still_works() {
    let (till, _mirror) = built_crate("[registry]\ntoken = 'HIDDEN'\n");
    let script =
        format!("cat {}; cargo run -q", till.world().path("home/.cargo/config.toml").display());
    sandboxed(&till, &script).exits(0).says("answer 42").never_says("HIDDEN");
}

#[test]
fn go_builds() {
    let till = till("");
    till.world().add_tool("go");
    till.write("main.go", "package main\n\nfunc main() { println(6 * 7) }\n");
    sandboxed(&till, "go mod init hello 2>&1 && CGO_ENABLED=0 go run . 2>&1").exits(0).says("42");
}

#[test]
fn pip_installs_from_the_persons_mirror_with_or_without_a_virtual_environment() {
    let world = World::new();
    let info = "mirror/wheel/tiny-1.dist-info";
    world.write("mirror/wheel/tiny.py", "print('tiny works')");
    world.write(format!("{info}/METADATA"), "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n");
    world.write(
        format!("{info}/WHEEL"),
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    world.write(format!("{info}/RECORD"), "");
    world.sh("cd mirror/wheel; python3 -m zipfile -c ../tiny-1-py3-none-any.whl *").exits(0);
    let mirror = Server::files(world.path("mirror"));
    let settings = format!(
        "[global]\nno-index = true\nfind-links = {}/tiny-1-py3-none-any.whl\n",
        mirror.url()
    );
    world.write("home/.config/pip/pip.conf", settings);
    let till = Till::new(world.add_tool("python3").add_tool("pip"), "");
    sandboxed(&till, "pip install -q tiny 2>&1 && python3 -c 'import tiny'")
        .exits(0)
        .says("tiny works");
    let venv = "python3 -m venv --without-pip .venv && pip --python .venv install -q tiny 2>&1 && .venv/bin/python -c 'import tiny'";
    sandboxed(&till, venv).exits(0).says("tiny works");
    sandboxed(&till, "python3 -c 'import tiny'").exits(1).says("No module named");
}

#[test]
fn npm_installs_from_the_persons_mirror_without_their_token() {
    let world = World::new();
    world.add_tool("node").add_tool("npm");
    world.write("mirror/package/package.json", r#"{"name": "tiny", "version": "1.0.0"}"#);
    world.write("mirror/package/index.js", "console.log('tiny works')");
    world.sh("cd mirror; tar czf tiny.tgz package").exits(0);
    let mirror = Server::files(world.path("mirror"));
    let version = testkit::json!({"name": "tiny", "version": "1.0.0", "dist": {"tarball": format!("{}/tiny.tgz", mirror.url())}});
    world.write("mirror/tiny", testkit::json!({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}).to_string());
    let settings = format!(
        "registry={}/\naudit=false\nupdate-notifier=false\n//mirror/:_authToken=HIDDEN\n",
        mirror.url()
    );
    world.write("home/.npmrc", settings);
    let till = Till::new(&world, "");
    let script = "npm install tiny && node -e 'require(\"tiny\")' && cat ~/.npmrc";
    sandboxed(&till, script).exits(0).says("tiny works").says("registry=").never_says("HIDDEN");
}

#[test]
fn proxy_and_ca_settings_are_passed_without_their_logins() {
    let till = till("");
    let ca = till.world().write("certs/ca.pem", "the private CA");
    till.world()
        .set_env("https_proxy", "http://me:HIDDEN@127.0.0.1:9")
        .set_env("SSL_CERT_FILE", ca);
    let run = sandboxed(&till, "echo $https_proxy; cat $SSL_CERT_FILE").exits(0);
    run.says("http://127.0.0.1:9").says("the private CA");
}

#[test]
fn git_java_and_corepack_get_what_a_cleared_environment_would_lack() {
    let till = till("");
    till.world().set_env("COREPACK_INTEGRITY_KEYS", "").set_env("COREPACK_NPM_TOKEN", "HIDDEN");
    let script = r#"git commit -q --allow-empty -m Try && env | grep COREPACK &&
        [[ $JAVA_TOOL_OPTIONS == *"tmpdir='$HOME'"* ]]"#;
    sandboxed(&till, script).exits(0).says("COREPACK_INTEGRITY_KEYS=").never_says("HIDDEN");
}

#[test]
fn a_file_that_the_persons_shell_left_open_is_closed_to_commands() {
    let till = till("");
    let file = till.world().write("private", "HIDDEN");
    let spawn = "proofrun-spawn --agent command --prompt go --agent-command 'cat <&7; echo tried'";
    till.sh(&format!("{spawn} 7<{}", file.display())).exits(0).says("tried").never_says("HIDDEN");
}
