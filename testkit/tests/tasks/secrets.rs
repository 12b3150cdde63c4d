//! A task commits no credential, and is not blocked by text that only resembles one.

use crate::scene::{FIX, Scene, approves};

#[test]
fn a_passed_password_is_refused_in_the_commit_message() {
    let scene = Scene::new("sandbox: {env: [PGPASSWORD]}");
    scene.world.set_env("PGPASSWORD", "Dummy-pw-1");
    scene.task(FIX, &approves()).exits(0);
    let commit = ["commit", "--slug", "fix", "-m", "Log in with Dummy-pw-1"];
    scene.repo.verdict_gate().args(commit).exits(2).says("secret").never_says("Dummy-pw-1");
    assert_eq!(scene.repo.rev("proofrun/fix"), scene.repo.head());
}

#[test]
fn addresses_and_placeholders_pass_and_a_webhook_does_not() {
    let scene = Scene::new("sandbox: {env: [NEXTAUTH_URL, CHAT_WEBHOOK_URL]}");
    scene.world.set_env("NEXTAUTH_URL", "https://login.example.com");
    scene.world.set_env("CHAT_WEBHOOK_URL", "https://chat.example.com/Z9Z9Z9Z9");
    let manual = "$NEXTAUTH_URL https://user:password@example.com AKIAIOSFODNN7EXAMPLE";
    scene.task(&format!("{FIX}; echo {manual} >src/manual"), &approves()).exits(0);
    scene.worktree.write("src/manual", "https://chat.example.com/Z9Z9Z9Z9");
    scene.review_again().exits(1).says("looks like a secret");
}

#[test]
fn the_hook_refuses_a_passed_password_outside_a_task_too() {
    let scene = Scene::new("sandbox: {env: [PGPASSWORD]}");
    scene.world.set_env("PGPASSWORD", "Dummy-pw-1");
    scene.install_hooks();
    scene.repo.write("other/note", "Dummy-pw-1\n");
    scene.repo.sh("git commit -am Note").exits(1).says("other/note:1");
    scene.repo.git(["reset", "--hard"]);
    for name_it in ["touch Dummy-pw-1; git add .", "git mv other/note other/Dummy-pw-1"] {
        let commit = scene.repo.sh(&format!("{name_it}; git commit -m Name"));
        commit.exits(1).says("[redacted]:1").never_says("Dummy-pw-1");
        scene.repo.git(["reset", "--hard"]);
    }
}

#[test]
fn status_hides_a_passed_value_in_the_purpose() {
    let scene = Scene::new("sandbox: {env: [PGPASSWORD]}");
    let task = scene.task(FIX, &approves()).flag("purpose", "Uses Dummy-pw-1");
    task.env("PGPASSWORD", "Dummy-pw-1").exits(0);
    let status = || scene.repo.verdict_gate().args(["status", "--json"]);
    status().exits(0).says("Uses [redacted]").never_says("Dummy");
    // The first release stored the purpose as it was given.
    scene.edit_agent(|agent| agent["settings"]["purpose"] = "Uses Dummy-pw-1".into());
    scene.world.set_env("PGPASSWORD", "Dummy-pw-1");
    status().exits(0).never_says("Dummy");
    status().flag("slug", "fix").exits(0).never_says("Dummy");
}
