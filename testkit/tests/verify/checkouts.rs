//! Each run has its own commit's files, and no other's.

use testkit::World;
use testkit::till::*;

use crate::{sandboxed, till};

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
    till.verify_as(&works).exits(0).says("(new)").never_says("editable");
    till.verify_as(&works).flag("sandbox", "files").exits(0).says("__editable__.tax-1.pth");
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
fn what_is_installed_only_in_the_workspace_is_not_the_changes_fault() {
    for run in ["tax", ".venv/bin/tax"] {
        let till = with_own_venv(&format!("checks: [{{name: a, run: {run}}}]"));
        let run = till.verify().flag("agent", "none").exits(2);
        run.says("The workspace has .venv").never_says("sandbox.read");
    }
}

#[test]
fn a_checkout_has_its_base_branch_and_no_history_beyond_the_two() {
    let till =
        till("checks: [{name: a, run: bash changed, expect: ['origin: price', 'local: price']}]");
    let changed = "for it in origin:origin/main local:main; do
        echo ${it%:*}: $(git diff --name-only ${it#*:}...HEAD)
    done; git fsck --no-dangling; git cat-file --batch-all-objects --batch | grep -a HID[D]EN; git tag
    test -z \"$(git status --short)\"";
    till.move_base("changed", changed);
    till.sh("git rebase -q main; git checkout -qb other; echo HIDDEN >a; git add a").exits(0);
    till.sh("git commit -qm Other; git tag HIDDEN; git checkout -q change").exits(0);
    till.sh("echo HIDDEN TOO >rate; git stash -q; git gc -q").exits(0);
    till.discount();
    for mode in ["true", "files"] {
        till.verify().flag("agent", "none").flag("sandbox", mode).exits(0);
        assert!(!till.record().to_string().contains("HIDDEN"));
    }
}

#[test]
fn a_jobs_workspace_that_another_user_owns_can_be_verified() {
    let till = till("checks: [{name: a, run: 'git status && touch rate.new && ./price 1'}]");
    till.discount();
    let world = till.world().set_env("GITHUB_WORKSPACE", till.path());
    if rustix::process::geteuid().is_root() {
        world.sh("chown -R 4242:4242 till; chmod 700 till").exits(0);
    } else {
        world.set_env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    }
    for mode in ["true", "files"] {
        till.verify().flag("agent", "none").flag("sandbox", mode).exits(0);
    }
}

#[test]
fn a_tracked_file_is_noticed_however_it_is_changed() {
    let till = till("");
    till.write("lib/a", "a").write("lib/b", "b");
    till.discount();
    for change in ["rm lib/a", "rm -r lib", "rm -r lib; mkdir lib", "mv lib old; ln -s old lib"] {
        for mode in ["true", "files"] {
            let verify = till.verify_as(&with(&discount_works(), "setup", change));
            verify.flag("sandbox", mode).exits(2).says("tracked files: lib/a");
        }
    }
    let adds = with(&discount_works(), "setup", "mkdir -p lib; touch lib/new");
    till.verify_as(&leaving_out(&adds, &["lib"])).exits(0);
}

#[test]
fn npm_may_link_programs_but_only_the_policy_may_have_it_rewrite_its_lock_file() {
    let till = till("");
    till.world().add_tool("node").add_tool("npm");
    till.world().write("home/.npmrc", "offline=true\naudit=false\nupdate-notifier=false\n");
    till.write(
        "package.json",
        r#"{"name": "till", "version": "1.0.0", "bin": {"price": "price"}}"#,
    );
    till.sh("npm install").exits(0);
    till.commit("Package it");
    till.git(["branch", "-f", "main"]);
    till.discount();
    let set_up = |setup: &str| till.verify_as(&with(&discount_works(), "setup", setup));
    set_up("npm ci && npm_config_save=false npm install && npm install -g .").exits(0);
    set_up("npm install").exits(2).says("`npm ci`, or `npm_config_save=false`");
    for undone in [
        "cp -p price old; echo >>price; cp -p old price",
        "sed -i.old s/100/1/ price; mv price.old price",
    ] {
        set_up(undone).exits(2).says("tracked files: price");
    }
    till.rebase_on(".proofrun/policy.yml", "build: npm install\nsetup: npm install");
    till.verify_as(&discount_works()).exits(0);
}

#[test]
fn submodules_lfs_files_and_tags_come_from_the_repositorys_objects() {
    let world = World::new();
    world.add_tool("git-lfs");
    let library = world.repo("library");
    library.write("version.txt", "one").commit("One");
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
    till.sh("cd library; echo two >version.txt; git commit -qam Two").exits(0);
    till.commit("Bump");
    let checks = [
        passes("cat library/version.txt", "two"),
        passes("cat model.bin", "heavy"),
        passes("git describe", "v1.0"),
    ];
    till.verify_as(&verdict(CORRECT, checks)).exits(0).says("prints two  (new)");
    let mends = with(
        &verdict(CORRECT, [passes("cat library/version.txt", "9")]),
        "setup",
        "echo 9 >library/version.txt",
    );
    till.verify_as(&mends).exits(2).says("tracked files: library/version.txt");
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
