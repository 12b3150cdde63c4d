//! The launcher at any other commit, with the real cargo.

use std::fs;

use crate::fixture::Fixture;

#[test]
fn another_commit_is_built_once_and_again_when_it_changes() {
    let it = Fixture::unreleased();
    it.world.add_rust();
    it.launch("spawn").exits(0).says("not a release commit").says("built spawn");
    it.launch("kill").exits(0).says("built kill").never_says("from source");

    it.project.replace("kill/src/main.rs", "built", "rebuilt");
    it.launch("kill").exits(0).says("rebuilt kill");
    assert_eq!(it.take_requests(), [""; 0]);
}

#[test]
fn the_build_sees_neither_the_token_nor_the_settings_of_the_repository_under_test() {
    let it = Fixture::unreleased();
    it.world.add_rust().write("change/.cargo/config.toml", "[build]\nrustc = \"false\"\n");
    let launch = it.launch("verdict-gate").cwd("change").env("GITHUB_TOKEN", "dummy");
    launch.exits(0).says("built verdict-gate with no token");
}

#[test]
fn an_altered_build_is_built_again() {
    let it = Fixture::unreleased();
    it.world.add_rust();
    it.launch("kill").exits(0);
    it.world.script(it.cached("kill"), "echo tampered");
    it.launch("kill").exits(0).says("built kill").never_says("tampered");
}

#[test]
fn a_commit_on_top_of_a_release_does_not_run_that_release() {
    let it = Fixture::released();
    it.world.add_rust();
    it.launch("kill").exits(0).never_says("from source");
    it.project.replace("kill/src/main.rs", "built", "patched");
    it.launch("kill").exits(0).says("patched kill");
}

#[test]
fn a_private_copy_that_reaches_no_release_is_built() {
    let it = Fixture::released();
    it.world.add_rust();
    fs::remove_dir_all(&it.published).unwrap();
    it.launch("kill").exits(0).says("could not be downloaded").says("built kill");
}

#[test]
fn without_rust_or_with_broken_sources_it_says_what_to_do() {
    let it = Fixture::unreleased();
    it.launch("kill").exits(2).says("no cargo").says("pin a release commit");

    it.world.add_rust();
    it.project.write("spawn/src/main.rs", "not Rust");
    it.launch("kill").exits(2).says("proofrun did not build");
}
