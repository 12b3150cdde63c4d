//! Each run has its own commit's files, and no other's.

use testkit::World;
use testkit::till::*;

use crate::{sandboxed, till};

#[test]
fn a_cache_is_copied_in_older_than_every_source_file() {
    let till = till(
        "cache: [target]\nsetup: test -e target/dep; if [ price -nt target/app ]; then cp price target/app; fi",
    );
    till.move_base(".gitignore", "target\n");
    till.git(["rebase", "-q", "main"]);
    till.discount();
    till.sh("mkdir target; touch target/dep; cp price target/app").exits(0);
    till.verify_as(&verdict(CORRECT, [passes("target/app 20", "1900")])).exits(0).says("(new)");
}

#[test]
fn a_cache_that_could_carry_one_commits_files_into_another_is_refused() {
    let till = till("cache: [target]\nsetup: 'true'");
    till.write("target/app", "the head's").commit("Track it");
    till.verify().flag("agent", "none").exits(2).says("`cache` names `target`");
    till.sh("git rm -rq target; ln -s ~ target").exits(0);
    till.verify().flag("agent", "none").exits(2).says("is a link");
}

#[test]
fn an_editable_install_runs_each_checkouts_own_code() {
    let till = till("");
    till.move_base("src/tax.py", "RATE = 5\n");
    till.git(["rebase", "-q", "main"]);
    till.write("src/tax.py", "RATE = 7\n").commit("Raise");
    let world = till.world();
    let install = "python3 -m venv --without-pip venv; cd venv/lib/python3*/site-packages";
    world
        .sh(&format!("{install}; echo {}/src >__editable__.tax-1.pth", till.path().display()))
        .exits(0);
    world.add_to_path(&world.path("venv/bin"));
    let works = verdict(CORRECT, [passes("python3 -Bc 'import tax; print(tax.RATE)'", "7")]);
    for sandbox in ["true", "false"] {
        let run = till.verify_as(&works).flag("sandbox", sandbox).run();
        // Without the sandbox the control run reaches the workspace, so the check proves nothing.
        run.exits(if sandbox == "true" { 0 } else { 2 }).says("__editable__.tax-1.pth");
    }
}

#[test]
fn submodules_lfs_files_and_tags_come_from_the_repositorys_objects() {
    let world = World::new();
    world.add_tool("git-lfs");
    let library = world.repo("library");
    library.write("version", "one").commit("One");
    let till = Till::new(&world, "");
    till.checkout("main").git([
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        "../library",
    ]);
    till.sh("git lfs install --local; git lfs track '*.bin'; echo heavy >model.bin").exits(0);
    till.commit("Add both");
    till.git(["tag", "-am", "v1", "v1.0"]);
    till.git(["checkout", "-qB", "change"]);
    till.sh("cd library; echo two >version; git commit -qam Two").exits(0);
    till.commit("Bump");
    let checks = [
        passes("cat library/version", "two"),
        passes("cat model.bin", "heavy"),
        passes("git describe", "v1.0"),
    ];
    till.verify_as(&verdict(CORRECT, checks)).exits(0).says("prints two  (new)");
    let mends = with(
        &verdict(CORRECT, [passes("cat library/version", "9")]),
        "setup",
        "echo 9 >library/version",
    );
    till.verify_as(&mends).exits(2).says("tracked files: library/version");
    sandboxed(&till, "git status --short; echo clean").exits(0).never_says("model.bin");
}

#[test]
fn a_changes_attributes_run_none_of_the_persons_filters() {
    let till = till("checks: [{name: a, run: ./price 1}]");
    let mark = till.world().path("filtered");
    till.write(".gitattributes", "* filter=mine\n").commit("Name a filter");
    till.git([
        "config",
        "--global",
        "filter.mine.smudge",
        &format!("touch {}; cat", mark.display()),
    ]);
    till.verify().flag("agent", "none").flag("head", "HEAD").exits(0);
    assert!(!mark.exists());
}
