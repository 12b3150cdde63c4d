//! No way of ending a task loses work.

use testkit::{Signal, eventually};

use crate::scene::{FIX, Scene, approves};

const SAVED: &str = "refs/proofrun/saved/fix";

#[track_caller]
fn assert_fix_is_in(scene: &Scene, revision: &str) {
    assert!(scene.repo.git(["show", &format!("{revision}:src/add")]).contains("$1 + $2"));
}

#[test]
fn kill_saves_every_kind_of_uncommitted_work_and_keeps_the_branch_and_ignored_files() {
    let scene = Scene::attested();
    let edits = "echo staged >src/two; git add src/two; echo later >src/two; echo new >src/new
        git update-index --assume-unchanged README.md; echo hidden >README.md
        echo precious >.env; mkdir src/__pycache__; touch src/__pycache__/x.pyc
        git init -q src/nested; echo inner >src/nested/file";
    scene.worktree.sh(edits).exits(0);
    scene.kill().says(SAVED).says("app-fix.ignored");

    assert_fix_is_in(&scene, SAVED);
    for (file, text) in [
        ("^:src/two", "staged"),
        (":src/two", "later"),
        (":src/new", "new"),
        (":README.md", "Adds."),
    ] {
        assert_eq!(scene.repo.git(["show", &format!("{SAVED}{file}")]), text);
    }
    let kept = scene
        .world
        .sh("cd app-fix.ignored; find . -name .git -prune -o -type f -print | LC_ALL=C sort");
    assert_eq!(kept.exits(0).stdout, "./.env\n./README.md\n./src/nested/file\n");
    assert_eq!(scene.world.read("app-fix.ignored/README.md"), "hidden\n");
    assert_eq!(scene.repo.rev("proofrun/fix"), scene.repo.head());
    assert_eq!(scene.repo.git(["worktree", "list"]).lines().count(), 1);
    scene.commit().exits(1).says("has ended");
    scene.kill().never_says("saved");
}

#[test]
fn a_committed_task_leaves_only_its_branch() {
    let scene = Scene::attested();
    scene.commit().exits(0);
    scene.kill().never_says("saved").never_says("kept");
    assert!(!scene.worktree.path().exists());
    assert_fix_is_in(&scene, "proofrun/fix");
}

#[test]
fn replacing_a_task_keeps_its_commits_and_never_overwrites_saved_work() {
    let scene = Scene::attested();
    scene.commit().exits(0);
    for name in ["one", "two"] {
        scene.worktree.write(&format!("src/{name}"), name);
        scene.task("true", &approves()).arg("--force-new").exits(0);
    }
    assert_eq!(scene.repo.git(["show", &format!("{SAVED}:src/one")]), "one");
    assert_eq!(scene.repo.git(["show", &format!("{SAVED}.2:src/two")]), "two");
    assert_fix_is_in(&scene, "proofrun/fix");
}

#[test]
fn expiry_saves_the_work() {
    let scene = Scene::attested();
    scene.world.assert_no_processes();
    let folder = scene.folder();
    scene.edit_agent(|agent| agent["updated"] = 1.into());
    std::fs::remove_file(scene.world.state_dir().join("agents/swept")).unwrap();
    let other = ["--prompt", "Hello.", "--agent", "command", "--agent-command", "true"];
    scene.world.spawn().args(other).exits(0);
    eventually("the task expires", || !folder.exists());
    assert_fix_is_in(&scene, SAVED);
}

#[test]
fn a_crash_loses_none_of_the_writers_work_and_a_kill_in_mid_turn_saves_it() {
    let scene = Scene::new("");
    let writer = format!("{FIX}; echo broken >.git; echo turn >>src/turns; sleep 600");
    scene.task(&writer, &approves()).flag("wait", "false").exits(0);
    let turns = || std::fs::read(scene.world.path("app-fix.writer/src/turns")).unwrap_or_default();
    eventually("the writer has written", || turns() == b"turn\n");
    let is_worker = |process: &&testkit::Process| process.command.contains("proofrun-spawn work");
    scene.world.processes().iter().find(is_worker).unwrap().signal(Signal::KILL);
    scene.world.assert_no_processes();

    scene.repo.queue_add().flag("slug", "fix").exits(0);
    eventually("the turn starts again", || turns() == b"turn\nturn\n");
    scene.kill();
    assert_fix_is_in(&scene, SAVED);
    scene.world.assert_no_processes();
}

#[test]
fn work_that_cannot_be_saved_stays_where_it_is() {
    let scene = Scene::attested();
    scene.repo.git(["update-ref", "refs/proofrun/saved", "HEAD"]);
    scene.repo.kill().flag("slug", "fix").exits(2).says("was not saved, so it stays");
    assert!(scene.worktree.read("src/add").contains("$1 + $2"));
    scene.repo.git(["update-ref", "-d", "refs/proofrun/saved"]);
    scene.kill();
    assert_fix_is_in(&scene, SAVED);
}

#[test]
fn another_repository_that_has_taken_the_worktrees_name_is_left_alone() {
    let scene = Scene::attested();
    std::fs::remove_dir_all(scene.worktree.path()).unwrap();
    let other = scene.world.repo("app-fix");
    let head = other.write("mine", "mine").commit("Mine");
    scene.commit().exits(2).says("is not at");
    scene.task(FIX, &approves()).arg("--force-new").exits(2).says("already exists");
    scene.kill();
    assert_eq!((other.head(), other.git(["status", "--short"])), (head, String::new()));
}

#[test]
fn a_repository_made_in_the_worktree_is_kept() {
    let scene = Scene::attested();
    scene.worktree.sh("rm .git; git init -q; git commit -qm Mine --allow-empty").exits(0);
    scene.kill().says("app-fix.git");
    scene.world.sh("git --git-dir app-fix.git log").exits(0).says("Mine");
}

#[test]
fn a_worktree_stays_while_a_rebase_holds_its_stashed_work() {
    let scene = Scene::attested();
    scene.commit().exits(0);
    scene.repo.script("src/add", "echo clash").commit("Clash");
    scene.worktree.write("README.md", "precious").sh("git rebase --autostash main").exits(1);
    scene.kill().says("stays");
    scene.worktree.git(["rebase", "--abort"]);
    assert_eq!(scene.worktree.read("README.md"), "precious");
}
