//! The release commit. `gh` is a stand-in that records its arguments.

use testkit::{Cmd, Repo};

use crate::fixture::{Fixture, VERSION, archive_name};

fn with_remote(it: &Fixture) -> Repo {
    it.world.sh("git init --quiet --bare remote.git").exits(0);
    it.project.git(["remote", "add", "origin", it.world.path("remote.git").to_str().unwrap()]);
    it.world.script("bin/gh", "echo \"gh $*\"");
    Repo::open(&it.world, "remote.git")
}

fn publish(it: &Fixture) -> Cmd {
    it.world.command(it.project.path().join("xtask/publish")).arg(&it.published).cwd(&it.project)
}

#[test]
fn the_release_commit_adds_only_the_manifest_and_is_never_replaced() {
    let it = Fixture::packed();
    let (remote, tag) = (with_remote(&it), format!("v{VERSION}"));
    let run = publish(&it).exits(0).says(&format!("gh release create {tag}"));

    let commit = remote.rev(&tag);
    run.says(&format!("proofrun@{commit}")).says(&archive_name()).says("install.sh");
    assert_eq!(it.project.git(["diff", "--name-status", "main", &commit]), "A\tSHA256SUMS");
    it.launch("spawn").exits(0).says("released spawn");

    it.project.checkout("main").commit("Later work");
    publish(&it).exits(1).never_says("gh release");
    assert_eq!(remote.rev(&tag), commit);
}

#[test]
fn archives_of_other_sources_are_not_published() {
    let it = Fixture::packed();
    let remote = with_remote(&it);
    it.project.write("core/lib.rs", "// Newer.").commit("Change the sources");
    publish(&it).exits(2).says("was not built from this commit");
    assert_eq!(remote.git(["tag"]), "");
}
