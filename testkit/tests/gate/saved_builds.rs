//! The gate publishes the digest of a saved build, and the plan trusts no other.

use testkit::github::{Effect, Token};
use testkit::{Cmd, Run};

use crate::scene::Scene;

fn build_of(commit: &str, digit: &str) -> String {
    format!("{commit}-{}", digit.repeat(64))
}

/// The gate after a push to `branch`.
fn publish(pr: &Scene, branch: &str, build: &str) -> Cmd {
    pr.gate_on(&pr.github.push_event(branch)).input("build", build)
}

fn plan(pr: &Scene) -> Run {
    pr.plan(&pr.event("synchronize")).input("warm", "true").exits(0).says("Plan: verify")
}

#[test]
fn the_plan_finds_the_nearest_build_that_the_gate_published() {
    let pr = Scene::new();
    plan(&pr).says("none is published");
    let build = build_of(&pr.github.tip("main"), "a");
    publish(&pr, "main", &build).exits(0);
    assert_eq!(plan(&pr).output("build"), build);

    let forged = build_of(&pr.github.commit("main", &[("news", "")]), "b");
    let token = Token::new("other[bot]", "statuses:write");
    pr.github.state().tokens.insert("dummy-other-token".into(), token);
    publish(&pr, "main", &forged).env("GITHUB_TOKEN", "dummy-other-token").exits(0);
    assert_eq!(plan(&pr).output("build"), build);
}

#[test]
fn only_the_commit_that_was_pushed_to_the_default_branch_gets_a_digest() {
    let pr = Scene::new();
    let (of_head, of_base) = (build_of(&pr.head(), "a"), build_of(&pr.github.tip("main"), "a"));
    publish(&pr, "fix-tax", &of_head).exits(2).says("is not the push");
    publish(&pr, "main", &of_head).exits(2).says("is not the push");
    pr.gate_on(&pr.event("opened")).input("build", of_base).exits(2).says("is not the push");
    publish(&pr, "main", "abc").exits(2).says("SHA-256");
    assert_eq!(pr.writes(), 0);
}

#[test]
fn a_change_is_verified_even_if_github_does_not_say_what_was_saved() {
    let pr = Scene::new();
    let statuses = format!("GET /commits/{}/statuses", pr.github.tip("main"));
    pr.github.fault(&statuses, usize::MAX, Effect::status(403, "Not now"));
    let run = plan(&pr).says("No saved build is restored").never_says("none is published");
    assert!(!run.outputs().contains_key("build"));
}

#[test]
fn only_a_workflow_that_asks_for_it_warms_and_only_on_the_default_branch() {
    let pr = Scene::new();
    for (branch, warm, action) in
        [("main", "true", "warm"), ("main", "", "skip"), ("fix-tax", "true", "skip")]
    {
        let run = pr.plan(&pr.github.push_event(branch)).input("warm", warm).exits(0);
        assert_eq!(run.output("action"), action, "{branch} {warm}");
    }
}
