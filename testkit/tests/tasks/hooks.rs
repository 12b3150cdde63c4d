//! The hooks, called by real git.

use crate::scene::{FIX, Scene, approves, dummy_secret};

fn with_remote() -> Scene {
    let scene = Scene::new("");
    let remote =
        "git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main";
    scene.repo.sh(remote).exits(0);
    scene
}

#[test]
fn a_push_to_trunk_is_refused_however_it_is_spelt() {
    let scene = with_remote();
    scene.repo.sh("git push -q origin main:develop; git remote set-head origin develop").exits(0);
    scene.install_hooks();
    let before = scene.repo.head();
    scene.repo.commit("More");
    for refs in ["origin main", "origin HEAD:develop", "origin :main", "--all ../remote"] {
        scene.repo.sh(&format!("git push {refs}")).exits(1).says("would push straight to");
    }
    scene.repo.sh("git push origin main:topic/main").exits(0);
    assert_eq!(scene.repo.git(["-C", "../remote", "rev-parse", "main"]), before);
}

#[test]
fn a_commit_that_adds_a_secret_is_refused_but_moving_or_removing_one_is_not() {
    let (scene, secret) = (Scene::new(""), dummy_secret());
    scene.install_hooks();
    scene.repo.write("other/note", format!("note\ntoken = {secret}\n"));
    for how in ["git commit --all", "git commit other/note", "git add .; cd src; git commit"] {
        let run = scene.repo.sh(&format!("{how} -m Leak")).exits(1);
        run.says("other/note:2 (GitHub token)").never_says(&secret);
    }
    scene.repo.sh("git commit --no-verify -m Fixture").exits(0);
    scene.repo.sh("git mv other/note other/moved; git commit -m Move").exits(0);
    scene.repo.remove("other/moved").commit("Remove");
}

#[test]
fn a_first_commit_is_scanned_too() {
    let world = testkit::World::new();
    let repo = world.repo("new");
    repo.verdict_gate().args(["hook", "install"]).exits(0);
    repo.write("key", dummy_secret()).sh("git add .; git commit -m First").exits(1).says("key:1");
    repo.write("key", "none").commit("First");
}

#[test]
fn an_existing_hook_is_left_alone_and_the_lines_to_add_to_it_work() {
    let scene = with_remote();
    let own =
        scene.repo.script(".git/hooks/pre-push", "cat >../pushed").read(".git/hooks/pre-push");
    let run = scene.repo.verdict_gate().args(["hook", "install"]).exits(1).says("Installed");
    assert_eq!(scene.repo.read(".git/hooks/pre-push"), own);

    let lines = run.stderr.split_once("after its first line:\n").unwrap().1;
    scene.repo.script(".git/hooks/pre-push", &format!("{lines}cat >../pushed"));
    scene.repo.commit("More");
    scene.repo.sh("git push origin main").exits(1).says("would push straight to main");
    scene.repo.sh("git push origin main:topic").exits(0);
    assert!(scene.world.read("pushed").contains("refs/heads/topic"));
    scene.install_hooks();
}

#[test]
fn a_shared_hooks_folder_is_not_written_to() {
    let scene = Scene::new("");
    let shared = scene.world.mkdir("shared");
    scene.repo.git(["config", "--global", "core.hooksPath", shared.to_str().unwrap()]);
    scene.repo.verdict_gate().args(["hook", "install"]).exits(1).says("core.hooksPath");
    assert_eq!(shared.read_dir().unwrap().count(), 0);
}

#[test]
fn a_tasks_worktree_runs_the_persons_own_hooks_and_commits_nothing_that_they_add() {
    for folder in ["app/.git/hooks", "shared"] {
        let scene = Scene::new("");
        let hook = |name, script| scene.world.script(format!("{folder}/{name}"), script);
        hook("commit-msg", "echo Hooked >>\"$1\"");
        if folder == "shared" {
            scene.repo.git(["config", "core.hooksPath", "~/../shared"]);
        }
        scene.task(FIX, &approves()).exits(0);
        let overwrite = "echo true >\"$(git rev-parse --git-path hooks)/pre-push\"";
        scene.worktree.sh(overwrite).exits(0);
        let commit = || scene.worktree.sh("git commit --all -m Fix");
        hook("pre-commit", "echo Not today; exit 1");
        commit().exits(1).says("Not today");
        hook("pre-commit", "echo tidied >src/new; git add src/new");
        commit().exits(1).says("the worktree has changed");
        scene.worktree.remove("src/new");
        hook("pre-commit", "true");
        commit().exits(0);
        assert_eq!(scene.worktree.git(["log", "-1", "--format=%B"]), "Fix\nHooked");
    }
}

#[test]
fn a_task_leaves_other_checkouts_hooks_and_settings_as_they_were() {
    let scene = with_remote();
    let before = scene.repo.read(".git/config");
    scene.task(FIX, &approves()).exits(0);
    scene.repo.git(["worktree", "add", "--quiet", "../mine"]);
    for checkout in [".", "../mine"] {
        scene.repo.sh(&format!("git -C {checkout} config core.hooksPath")).exits(1);
    }
    scene.worktree.verdict_gate().args(["hook", "install"]).exits(0).says("app/.git/hooks");
    scene.repo.commit("More");
    scene.worktree.sh("git push origin main").exits(1).says("would push straight to main");
    scene.kill();
    assert_eq!(scene.repo.read(".git/config"), before);
}
