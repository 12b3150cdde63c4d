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
