//! Installed toolchains, and their mirrors, work in the sandbox with no configuration.

use std::path::Path;

use testkit::World;
use testkit::http::Server;
use testkit::till::Till;

use crate::{as_ordinary_user, in_mode, sandboxed, till};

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
    let till = Till::new(&world, "");
    till.write("Cargo.toml", manifest("app") + "[dependencies]\ntiny = '1'\n");
    till.write("src/main.rs", "fn main() { println!(\"answer {}\", tiny::ANSWER) }");
    till.write(".gitignore", "target\n").sh("cargo build").exits(0);
    till.commit("Add the app");
    (till, mirror)
}

#[test]
fn cargo_uses_the_machines_downloads_and_its_home_stays_as_it_was() {
    let (till, _mirror) = built_crate("");
    let run = sandboxed(&till, "cargo run 2>&1").exits(0).says("answer 42");
    run.never_says("Downloaded tiny").says("Compiling app").never_says("warning");

    let theirs = till.world().path("home/.cargo");
    let pry = "cat credentials.toml; touch new registry/src/*/tiny*/new";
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
    in_mode(&till, "files", script).exits(0).says("COREPACK_INTEGRITY_KEYS=").never_says("HIDDEN");
}

#[test]
fn a_file_that_the_persons_shell_left_open_is_closed_to_commands() {
    let till = till("");
    let file = till.world().write("private", "HIDDEN");
    let spawn = "proofrun-spawn --agent command --prompt go --agent-command 'cat <&7; echo tried'";
    till.sh(&format!("{spawn} 7<{}", file.display())).exits(0).says("tried").never_says("HIDDEN");
}

#[test]
fn tools_that_insist_on_tmp_work() {
    let till = till("");
    till.world().add_tool("java").add_tool("tmux");
    till.write(
        "Attach.java",
        r#"class Attach { public static void main(String[] words) throws Exception {
            com.sun.tools.attach.VirtualMachine.attach("" + ProcessHandle.current().pid()).detach();
            System.out.println("attached in " + System.getProperty("user.home"));
        } }"#,
    );
    let script = "mkdir /tmp/.dotnet && tmux new -d 'sleep 600' && tmux ls &&
        java -Djdk.attach.allowAttachSelf Attach.java";
    let home = till.world().home();
    sandboxed(&till, script).exits(0).says("1 windows").says(&format!("in {}", home.display()));
}

#[test]
fn postgresql_starts_even_if_proofrun_is_root() {
    let till = till("");
    let bin = testkit::tools::path("initdb").with_file_name("");
    let script = format!(
        "PATH={}:$PATH; initdb -N ~/data >&2 && pg_ctl -D ~/data -l ~/log start >&2 &&
        psql -Atc 'select 6 * 7' postgres",
        bin.display()
    );
    let spawn = till.spawn().args(["--agent", "command", "--prompt", "go"]);
    let spawn = spawn.flag("agent-command", script).under("unshare".into(), ["--map-root-user"]);
    assert_eq!(spawn.exits(0).stdout.trim(), "42");
}

#[test]
fn tools_laid_out_as_their_actions_do_can_install_into_their_own_folders() {
    let till = till("");
    let world = till.world();
    // pnpm's action links the program from a package beside it, and keeps the store there too.
    world.script("home/setup-pnpm/node_modules/pnpm/bin/pnpm", "echo pnpm ran");
    let pnpm_home = world.mkdir("home/setup-pnpm/node_modules/.bin");
    world.write(pnpm_home.join("store/v10/package"), "stored\n");
    world.sh("ln -s ../pnpm/bin/pnpm home/setup-pnpm/node_modules/.bin").exits(0);
    world.add_to_path(&pnpm_home).set_env("PNPM_HOME", &pnpm_home);
    world.set_env("RUNNER_TEMP", world.mkdir("runner")).write("runner/token", "HIDDEN");
    world.set_env("UV_PYTHON_INSTALL_DIR", world.mkdir("runner/uv-python"));
    world.script("home/.cache/puppeteer/chrome/chrome", "echo chrome ran");
    world.mkdir("home/.cache/ms-playwright");
    world.mkdir("home/.local/share/gem/ruby");
    world.write("home/.local/share/gem/credentials", "HIDDEN");
    let script = "set -e; pnpm; ~/.cache/puppeteer/chrome/chrome; cat $PNPM_HOME/store/v10/package
        ln rate $PNPM_HOME/installed
        for it in $PNPM_HOME/store $UV_PYTHON_INSTALL_DIR ~/.cache/ms-playwright ~/.local/share/gem/ruby
        do touch $it/installed; done
        cat $UV_PYTHON_INSTALL_DIR/../token ~/.local/share/gem/credentials || true";
    sandboxed(&till, script).exits(0).says("pnpm ran\nchrome ran\nstored").never_says("HIDDEN");
    // The run's own files are removed in the background.
    world.assert_no_processes();
    assert_eq!(world.sh("find . -name installed").run().stdout, "");
}

#[test]
fn a_toolchain_that_is_another_users_and_open_to_all_can_be_installed_into() {
    let till = till("");
    let world = till.world();
    let prefix = world.mkdir("tools/python/lib/site-packages").join("../..");
    world.add_to_path(&world.mkdir("tools/python/bin"));
    let install = format!("cd {}; touch bin/new lib/site-packages/new", prefix.display());
    let spawn = till.spawn().args(["--agent", "command", "--prompt", "go"]);
    let spawn = as_ordinary_user(world, spawn.flag("agent-command", install));
    world.sh("chmod -R a+rwX tools; chown -R $(id -u):$(id -g) tools").exits(0);
    spawn.exits(0);
    assert_eq!(world.sh("find tools -name new").run().stdout, "");
}

#[test]
fn an_environment_in_poetrys_store_loses_its_login() {
    let world = World::new();
    let file = "home/.cache/pypoetry/virtualenvs/other-py3.12/pip.conf";
    world.write(file, "[global]\nindex-url = https://me:Dummy-5f1c9a77@mirror.test/simple\n");
    let show = format!("tr : = <{}", world.path(file).display());
    sandboxed(&Till::new(&world, ""), &show).exits(0).says("mirror.test").never_says("me=");
}
