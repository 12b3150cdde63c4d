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

/// `.venv` is in the workspace and on `PATH`, with an editable install and its program `tax`.
fn with_own_venv(policy: &str) -> Till {
    let till = till(policy);
    till.move_base(".gitignore", ".venv\n");
    till.move_base("src/tax.py", "RATE = 5\n");
    till.git(["rebase", "-q", "main"]);
    till.write("src/tax.py", "RATE = 7\n").commit("Raise");
    let install = r#"python3 -m venv --without-pip .venv
        echo $PWD/src >$(echo .venv/lib/python3*/site-packages)/__editable__.tax-1.pth
        printf '#!%s\nimport tax; print(tax.RATE)' $PWD/.venv/bin/python >.venv/bin/tax
        chmod +x .venv/bin/tax"#;
    till.sh(install).exits(0);
    till.world().add_to_path(&till.path().join(".venv/bin"));
    till
}

#[test]
fn a_cached_virtual_environment_belongs_to_each_checkout() {
    let till = with_own_venv("cache: [.venv]");
    let outside = till.world().write("outside", till.path().display().to_string());
    till.sh(&format!("ln -s {} .venv/bin/link", outside.display())).exits(0);
    for sandbox in ["true", "false"] {
        let works = verdict(CORRECT, [passes("tax", "7")]);
        till.verify_as(&works).flag("sandbox", sandbox).exits(0).says("(new)");
    }
    assert!(till.prompts().contains("starts with a copy"));
    assert_eq!(till.world().read("outside"), till.path().display().to_string());
}

#[test]
fn what_is_installed_only_in_the_workspace_is_not_the_changes_fault() {
    let cached = with_own_venv("cache: [.venv]\nchecks: [{name: a, run: python -c 'import made'}]");
    cached.write(".git/info/exclude", "made.py").write("src/made.py", "");
    cached
        .verify()
        .flag("agent", "none")
        .exits(2)
        .says("add src/made.py to `cache`")
        .never_says("Note:");
    for run in ["tax", ".venv/bin/tax"] {
        let till = with_own_venv(&format!("checks: [{{name: a, run: {run}}}]"));
        let run = till.verify().flag("agent", "none").exits(2);
        run.says("add .venv to `cache`").never_says("editable");
    }
    let till = till("checks: [{name: a, run: node app.js}]");
    till.world().add_tool("node");
    till.move_base(".gitignore", "node_modules\n");
    till.move_base("app.js", "require('tiny')");
    till.git(["rebase", "-q", "main"]);
    till.write("node_modules/tiny/index.js", "");
    till.discount();
    till.verify().flag("agent", "none").exits(2).says("add node_modules to `cache`");
}

#[test]
fn no_hint_offers_to_open_the_workspace() {
    let till = till("");
    let run = sandboxed(&till, &format!("cat {}/rate", till.path().display()));
    run.says("Use the checkout's own ./rate").never_says("sandbox.read");
}

#[test]
fn npm_may_link_programs_and_rewrite_its_lock_file_but_nothing_may_edit_them() {
    let till = till("");
    till.world().add_tool("node").add_tool("npm");
    till.world().write("home/.npmrc", "offline=true\naudit=false\nupdate-notifier=false\n");
    till.write(
        "package.json",
        r#"{"name": "till", "version": "1.0.0", "bin": {"price": "price"}}"#,
    );
    till.sh("npm install").exits(0);
    till.discount();
    let set_up = |setup: &str| till.verify_as(&with(&discount_works(), "setup", setup));
    set_up("npm install && npm install -g .").exits(0);
    for undone in [
        "cp -p price old; echo >>price; cp -p old price",
        "sed -i.old s/100/1/ price; mv price.old price",
    ] {
        set_up(undone).exits(2).says("tracked files: price");
    }
    set_up("echo >>package-lock.json").exits(2).says("`npm ci`");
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
