//! The gate collects from an agent that no job waited for.

use testkit::github::{FakeGitHub, GATE_TOKEN, Pull};
use testkit::murmur::{Reply, Via};
use testkit::{Cmd, World, json};

use crate::verify::verdict;
use crate::{SLUG, Scene};

fn open(policy: &str) -> Pull {
    let github = FakeGitHub::start(&[("price.txt", "1000"), (".proofrun/policy.yml", policy)]);
    github.open("cheaper", &[("price.txt", "900")])
}

fn gate(world: &World, pull: &Pull) -> Cmd {
    let gate = world.verdict_gate().in_actions().flag("slug", SLUG).envs(pull.github.env());
    let event = pull.event("synchronize").write(world.root());
    let gate = gate.env("GITHUB_EVENT_PATH", event).env("GITHUB_EVENT_NAME", "pull_request");
    gate.env("GITHUB_TOKEN", GATE_TOKEN)
}

#[test]
fn it_waits_for_the_verdict_and_marks_it_as_claimed() {
    for via in [Via::Json, Via::Cli] {
        let (scene, pull) = (Scene::new(via).working(), open(""));
        scene.murmur.reply(Reply::Json(verdict(&pull.head(), "900")));
        assert_eq!(gate(&scene.world, &pull).exits(0).output("decision"), "pass");
        assert!(pull.report().body.contains("Claimed"));
        assert!(scene.murmur.take_names().iter().all(|name| name == "wait" || name == "status"));
    }
}

#[test]
fn a_policy_can_refuse_what_was_not_replayed() {
    let (scene, pull) = (Scene::new(Via::Json).working(), open("evidence: replayed"));
    scene.murmur.reply(Reply::Json(verdict(&pull.head(), "900")));
    assert_eq!(gate(&scene.world, &pull).exits(1).output("decision"), "block");
}

#[test]
fn a_verdict_on_an_older_commit_never_passes_the_newer() {
    let (scene, pull) = (Scene::new(Via::Json).working(), open(""));
    scene.murmur.reply(Reply::Json(verdict(&pull.head(), "900")));
    gate(&scene.world, &pull).exits(0);
    let head = pull.push(&[("price.txt", "1")]);
    gate(&scene.world, &pull).flag("agent-wait", "1s").exits(2);
    assert!(pull.status("proofrun").is_none());

    // Just after a follow-up, the agent still shows its last verdict.
    scene.queue_add("again").exits(0);
    let checks = [json!({"name": "the price", "result": "fail"})];
    scene
        .murmur
        .reply(Reply::Json(json!({"decision": "reject", "commit": head, "checks": checks})));
    gate(&scene.world, &pull).exits(1).says("Confirmed incorrect");
}

#[test]
fn an_answer_that_names_no_commit_or_comes_from_a_failed_agent_is_no_verdict() {
    let pull = open("");
    let unbound = json!({"decision": "merge", "checks": [{"name": "n", "result": "pass"}]});
    for (reply, why) in [
        (Reply::Json(unbound), "not a verdict on a commit"),
        (Reply::Text("CONFIRMED CORRECT".into()), "not a verdict on a commit"),
        (Reply::Error(verdict(&pull.head(), "900").to_string()), "failed"),
        (Reply::Ends("FAILED"), "PHASE_FAILED"),
    ] {
        let scene = Scene::new(Via::Json).working();
        scene.murmur.reply(reply);
        assert_eq!(gate(&scene.world, &pull).exits(2).says(why).output("decision"), "block");
    }
    assert!(pull.status("proofrun").is_none());
}

#[test]
fn a_person_can_accept_when_the_agent_is_gone() {
    let (scene, pull) = (Scene::new(Via::Json), open(""));
    gate(&scene.world, &pull).exits(2).says("not found");
    let event =
        pull.comment_event("maintainer", &format!("/proofrun accept {} Tried", pull.head()));
    let gate = gate(&scene.world, &pull).env("GITHUB_EVENT_NAME", event.name);
    gate.env("GITHUB_EVENT_PATH", event.write(scene.world.root())).exits(0);
}

#[test]
fn a_local_agent_is_collected_only_at_rest_and_for_its_own_commit() {
    let world = World::new();
    let repo = world.repo("app");
    let base = repo.write("price.txt", "1000").commit("Set the price");
    let head = repo.branch("cheaper").write("price.txt", "900").commit("Lower the price");
    let gate = || repo.verdict_gate().flag("slug", SLUG);
    gate().exits(2).says("no agent");

    let spawn = repo.spawn().args(["--slug", SLUG, "--agent=command", "--on-idle=sleep"]);
    let answer = format!("echo '{}'", verdict(&head, "900"));
    spawn.flag("agent-command", answer).flag("wait", "false").exits(0);
    gate().exits(0).says("replayed");
    gate().flag("head", &base).exits(2).says(&format!("not for {base}"));

    let again = ["--slug", SLUG, "--head=HEAD", "--fresh", "--agent-command=sleep 600"];
    repo.queue_add().args(again).exits(0);
    gate().flag("agent-wait", "0s").exits(2).says("still working");
    repo.kill().flag("slug", SLUG).exits(0);
    gate().exits(2).says("was killed");
}
