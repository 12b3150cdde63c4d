//! `commit`, and a plain `git commit` in a task's worktree.

use testkit::eventually;

use crate::scene::{FIX, POLICY, Scene, approves, dummy_secret};

#[track_caller]
fn both_refuse(scene: &Scene, why: &str) {
    let tip = scene.worktree.head();
    scene.commit().flag("wait", "false").exits(1).says(why);
    scene.worktree.sh("git commit --all --allow-empty -m Fix").exits(1).says(why);
    assert_eq!(scene.worktree.head(), tip);
}

#[test]
fn the_attested_tree_is_committed_as_the_person_and_the_record_stays_reachable() {
    let scene = Scene::new("");
    let (repo, main) = (&scene.repo, scene.repo.head());
    repo.write("src/mine", "unfinished").git(["add", "src/mine"]);
    let status = repo.git(["status", "--short", "--branch"]);
    scene.task(&format!("{FIX}; echo new >src/new"), &approves()).exits(0);
    repo.script(".git/hooks/pre-commit", "echo tidied >src/new; git add src/new");
    let message = "Fix add\n\nSigned-off-by: author <author@example.com>";
    let commit = scene.worktree.verdict_gate().args(["commit", "--slug", "fix", "-m", message]);
    commit.exits(0).says(
        "git push -u origin proofrun/fix && gh pr create --fill --head proofrun/fix --base main",
    );

    let shown =
        |format: &str| repo.git(["log", "-1", &format!("--format={format}"), "proofrun/fix"]);
    assert_eq!(shown("%T"), scene.stored("record.json")["subject"]["tree"]);
    assert_eq!(shown("%an %ce %P"), format!("author author@example.com {main}"));
    assert_eq!(shown("%(trailers:keyonly)"), "Signed-off-by\nProofrun-Record");
    assert_eq!(scene.worktree.git(["status", "--short"]), "");
    assert_eq!((repo.head(), repo.git(["status", "--short", "--branch"])), (main, status));
    scene.commit().exits(1).says("nothing to commit");

    scene.kill();
    repo.git(["gc", "--quiet", "--prune=now"]);
    let digest = shown("%(trailers:key=Proofrun-Record,valueonly)");
    let hash = format!("git cat-file blob refs/proofrun/records/{digest} | sha256sum");
    repo.sh(&hash).exits(0).says(&digest);
}

#[test]
fn one_byte_a_mode_or_a_new_file_ends_the_attestation_until_it_is_undone() {
    let scene = Scene::attested();
    for (edit, undo) in [
        ("sed -i s/echo/ecko/ src/add", "sed -i s/ecko/echo/ src/add"),
        ("chmod -x src/add", "chmod +x src/add"),
        ("touch src/new", "rm src/new"),
    ] {
        scene.worktree.sh(edit).exits(0);
        both_refuse(&scene, "the worktree has changed");
        scene.worktree.sh(undo).exits(0);
    }
    scene.worktree.sh("git commit --allow-empty -m Part").exits(1).says("what is staged is not");
    scene.worktree.sh("env -u PROOFRUN_STATE_DIR git commit --all -m Fix").exits(0);
}

#[test]
fn a_changed_task_ends_the_attestation() {
    let scene = Scene::attested();
    scene.edit_agent(|agent| agent["settings"]["task"]["owned"][0] = "**".into());
    both_refuse(&scene, "the task has changed");
}

#[test]
fn a_follow_up_ends_the_attestation_even_if_it_is_never_finished() {
    let scene = Scene::new("");
    let writer = format!("{FIX}; if grep -q Also; then touch .env; sleep 600; fi");
    scene.task(&writer, &approves()).exits(0);
    let follow_up = scene.review_again().flag("prompt", "Also subtract.").start();
    eventually("the writer starts", || scene.world.path("app-fix.writer/.env").exists());
    both_refuse(&scene, "still has a turn to finish");
    follow_up.signal(testkit::Signal::INT);
    follow_up.wait().exits(2);
    both_refuse(&scene, "the task has changed");
}

#[test]
fn a_changed_policy_ends_the_attestation_and_commits_in_the_persons_checkout_stay_free() {
    let scene = Scene::attested();
    scene.repo.write(POLICY, "checks: [{name: runs, run: src/add 1 1}]").commit("Add a check");
    both_refuse(&scene, "the policy has changed");
    scene.review_again().exits(0).says("runs");
    scene.commit().exits(0);
}

#[test]
fn a_changed_policy_file_ends_the_attestation() {
    let scene = Scene::new("");
    scene.task(FIX, &approves()).flag("policy", scene.world.write("policy.yml", "")).exits(0);
    scene.world.write("policy.yml", "setup: make");
    both_refuse(&scene, "the policy has changed");
}

#[test]
fn a_persons_own_edits_are_reviewed_without_the_writer_and_can_be_committed_on_top() {
    let scene = Scene::attested();
    scene.commit().exits(0);
    scene.worktree.write("src/help", "add A B\n");
    scene.commit().exits(1);
    scene.review_again().exits(0).never_says("The writer");
    scene.commit().exits(0);
    assert_eq!(scene.repo.git(["rev-list", "--count", "main..proofrun/fix"]), "2");
}

#[test]
fn a_moved_branch_is_refused_and_a_rebased_one_is_reviewed_on_its_new_base() {
    let scene = Scene::attested();
    let main = scene.repo.write("other/later", "x").commit("Go on");
    scene.worktree.git(["switch", "--quiet", "--detach"]);
    scene.commit().exits(1).says("is not on its branch");
    scene.worktree.sh("git switch -q proofrun/fix; git reset -q --soft main").exits(0);
    scene.commit().exits(1).says("the branch's base has changed");
    scene.worktree.git(["checkout", "main", "--", "other"]);
    scene.review_again().exits(0);
    assert_eq!(scene.stored("record.json")["subject"]["base"], main);
    scene.commit().exits(0);
}

#[test]
fn a_bad_message_or_an_unknown_task_commits_nothing() {
    let scene = Scene::attested();
    let commit = |slug, message: &str| {
        scene.repo.verdict_gate().args(["commit", "--slug", slug, "-m", message]).exits(2)
    };
    commit("fix", " ").says("is empty");
    commit("fix", &dummy_secret()).says("looks like a secret");
    commit("fix", "Fix\n\nproofrun-record: 00").says("of its own");
    commit("other", "Fix").says("there is no task `other`");
    assert_eq!(scene.worktree.head(), scene.repo.head());
}

#[test]
fn a_secret_that_only_an_earlier_commit_holds_is_refused_until_that_commit_is_dropped() {
    let scene = Scene::attested();
    scene.worktree.write("src/key", dummy_secret());
    scene.worktree.sh("git add src/key; git commit --no-verify -m Key; rm src/key").exits(0);
    scene.commit().exits(1).says("in an earlier commit: src/key:1").says("git reset --soft");
    scene.worktree.git(["reset", "--soft", "main"]);
    scene.commit().exits(0);
}

#[test]
fn a_secret_is_found_in_a_merge_a_root_commit_and_a_message_too() {
    let scene = Scene::attested();
    let secret = dummy_secret();
    let with_key = format!("echo {secret} >src/key; git add src/key; tree=$(git write-tree)");
    let side = "$(git commit-tree -p main -m Side main^{tree})";
    for (tip, place) in [
        (format!("git commit-tree -p main -p {side} -m Merge $tree"), "src/key:1"),
        (
            "git commit-tree -p main -p $(git commit-tree -m Root $tree) -m Merge main^{tree}"
                .into(),
            "src/key:1",
        ),
        (format!("git commit-tree -p main -m {secret} main^{{tree}}"), "its message"),
    ] {
        let make = format!("{with_key}; git rm -qf src/key; git reset --soft $({tip})");
        scene.worktree.sh(&make).exits(0);
        scene.commit().exits(1).says(&format!("in an earlier commit: {place}")).never_says(&secret);
    }
}

#[test]
fn a_secret_that_a_merge_only_brings_from_the_base_is_not_the_tasks() {
    let scene = Scene::attested();
    scene.commit().exits(0);
    scene.repo.write("other/key", dummy_secret()).commit("Add a key");
    scene.worktree.git(["merge", "--no-edit", "main"]);
    scene.worktree.write("src/note", "More.\n");
    scene.review_again().exits(0);
    scene.commit().exits(0);
}

#[test]
fn commit_waits_for_a_follow_up_and_commits_what_passed() {
    let scene = Scene::new("");
    scene.task(&format!("{FIX}; echo turn >>src/turns"), &approves()).exits(0);
    scene.repo.queue_add().args(["--slug", "fix", "--prompt", "Again."]).exits(0);
    scene.commit().exits(0);
    assert_eq!(scene.repo.git(["show", "proofrun/fix:src/turns"]), "turn\nturn");
}
