//! A working tree is tested as it is, and the person's repository gains nothing from that.

use testkit::till::*;
use testkit::{Cmd, Repo, Signal, World, eventually};

use crate::till;

/// Every file under `.git`, with its checksum.
fn git_files(repo: &Repo) -> String {
    repo.sh("find .git -type f -exec cksum {} + | sort").exits(0).stdout
}

/// The files in proofrun's own object stores.
fn stored_objects(world: &World) -> String {
    world.sh("find state -path '*/objects/*' -type f 2>/dev/null || true").exits(0).stdout
}

fn checks_only(repo: &Repo) -> Cmd {
    repo.spawn().flag("agent", "none")
}

#[test]
fn a_verification_a_replay_and_a_prompt_add_nothing_to_the_repository() {
    let till =
        till("checks: [{name: a, run: './price 1; cat creds.txt big.bin', expect: [mine, heavy]}]");
    till.world().add_tool("git-lfs");
    till.sh("git lfs install --local; git lfs track '*.bin'").exits(0);
    till.discount();
    till.move_base("moved", "so that there is a merge\n");
    till.sh("git config core.splitIndex true; git update-index --split-index").exits(0);
    till.write("creds.txt", "mine\n").write("big.bin", "heavy\n");
    let before = git_files(&till);

    till.verify_as(&leaving_out(&discount_works(), &["**"])).exits(0);
    till.spawn().arg("replay").flag("record-file", till.record_file()).exits(0);
    let prompt = ["--prompt", "Look.", "--agent", "command", "--agent-command", "cat creds.txt"];
    till.spawn().args(prompt).exits(0).says("mine");

    till.world().assert_no_processes();
    assert_eq!(git_files(&till), before);
    assert_eq!(stored_objects(till.world()), "");
}

#[test]
fn a_queued_snapshot_outlasts_its_client_and_a_crash_and_goes_with_its_turn() {
    let till = till("checks: [{name: a, run: './price 1; cat draft', expect: [first]}]");
    let world = till.world();
    till.discount();
    till.write("draft", "first");
    let waits =
        "touch $PROOFRUN_MEMORY/asked; until [ -e $PROOFRUN_MEMORY/go ]; do sleep 0.05; done";
    let agent = format!("{waits}; {}", answer(&leaving_out(&discount_works(), &["**"])));
    till.verify_with(&agent).flag("wait", "false").exits(0);
    let memory = agent_folder(world, "pr").join("memory/command");
    eventually("the agent is asked", || memory.join("asked").exists());
    till.remove("draft");

    let stores = agent_folder(world, "pr").join("objects");
    assert_ne!(stored_objects(world), "");
    let look = format!("ls {} || echo out of reach", stores.display());
    let other = ["--prompt", "Look.", "--agent", "command", "--agent-command", &look];
    till.spawn().args(other).exits(0).says("out of reach");

    for worker in world.processes().iter().filter(|it| it.command.contains("proofrun-spawn work "))
    {
        worker.signal(Signal::KILL);
    }
    world.assert_no_processes();
    world.write(memory.join("go"), "");
    till.queue_add().args(["--slug", "pr", "--prompt", "Done?", "--wait", "true"]).exits(0);
    assert_eq!(till.record()["outcome"]["verdict"]["verdict"], CORRECT, "{}", till.record());
    assert_eq!(stored_objects(world), "");

    till.write("draft", "first");
    till.verify_with("sleep 600").flag("wait", "false").exits(0);
    till.kill().flag("slug", "pr").exits(0);
    assert_eq!(stored_objects(world), "");
}

#[test]
fn the_snapshot_of_a_killed_replay_is_removed_by_the_next_command() {
    let till =
        till("checks: [{name: a, run: './price 1; [ ! -e slow ] || sleep 600', expect: [100]}]");
    till.discount();
    till.verify().flag("agent", "none").exits(0);
    till.write("slow", "untracked");
    let replay = till.spawn().arg("replay").flag("record-file", till.record_file()).start();
    let is_checking = || till.world().processes().iter().any(|it| it.command == "sleep 600");
    eventually("the check runs", is_checking);
    replay.signal(Signal::KILL);
    replay.wait();
    checks_only(till.remove("slow")).exits(0);
    assert_eq!(stored_objects(till.world()), "");
}

#[test]
fn the_gate_still_sees_a_protected_path_in_a_verified_working_tree() {
    let policy = "checks: [{name: a, run: ./price 1}]";
    let till = till(policy);
    till.write(".proofrun/policy.yml", format!("{policy}\n# Edited.\n"));
    checks_only(till.write("rate", "rate=101\n")).flag("record-file", "record.json").exits(0);
    let gate = || till.verdict_gate().flag("record-file", "record.json");
    gate().exits(1).says(".proofrun/policy.yml");
    till.write("rate", "rate=102\n");
    gate().exits(2).says("verify it again");
    till.write("rate", "rate=101\n").git(["commit", "--all", "--message", "Edit"]);
    gate().exits(1).says(".proofrun/policy.yml");
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_tested() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let till = till("checks: [{name: ten, run: ./price 10, expect: [1000]}]");
        till.discount();
        till.git(["update-index", mark, "rate"]);
        let marks = till.git(["ls-files", "-v"]);
        checks_only(till.write("rate", "rate=7\n")).exits(1).says("cents 70");
        checks_only(till.remove("rate")).exits(1);
        assert_eq!(till.git(["ls-files", "-v"]), marks);
    }
}

#[test]
fn a_file_that_a_sparse_checkout_leaves_out_is_not_taken_for_deleted() {
    let till = till("checks: [{name: a, run: './price 1; cat far/file', expect: [away]}]");
    till.write("far/file", "away");
    till.discount();
    till.git(["sparse-checkout", "set", "--sparse-index", ".proofrun"]);
    assert!(!till.path().join("far").exists());
    checks_only(till.write("README.md", "Edited.\n")).exits(0);
}

#[test]
fn an_edit_inside_a_submodule_is_tested() {
    let till = till("checks: [{name: a, run: './price 1; cat library/version', expect: [one]}]");
    till.world().repo("library").write("version", "one").commit("One");
    till.checkout("main")
        .sh("git -c protocol.file.allow=always submodule add -q ../library")
        .exits(0);
    till.commit("Add the library");
    till.git(["checkout", "-qB", "change"]);
    till.discount();
    checks_only(&till).exits(0);
    let before = git_files(till.write("library/version", "broken"));
    checks_only(&till).exits(1).says("broken");
    assert_eq!(git_files(&till), before);
}

#[test]
fn another_users_repository_is_trusted_only_as_a_jobs_workspace() {
    let till = till("checks: [{name: ten, run: ./price 10, expect: [1000]}]");
    till.discount();
    till.write("README.md", "Edited.\n");
    // Only root can give a folder away. For anyone else, git has a switch that pretends to.
    if till.sh("chown -R 12345 .").run().code != Some(0) {
        till.world().set_env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    }
    checks_only(&till).exits(2).says("another user owns").says("safe.directory");
    checks_only(&till).env("GITHUB_WORKSPACE", till.world().mkdir("elsewhere")).exits(2);
    checks_only(&till).env("GITHUB_WORKSPACE", till.path()).exits(0);
}
