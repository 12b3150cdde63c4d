//! Merge queues.

use testkit::github::{ADMIN_TOKEN, BOT, Effect, Event, MERGING_GATE_TOKEN, Reply, Rules};
use testkit::{Cmd, Value, json};

use crate::scene::{GateCmd, Scene, failing, line, passing};

fn with_queue(pr: Scene) -> Scene {
    pr.github.state().rules =
        Rules { queue: true, required: vec!["proofrun".into()], ..Rules::default() };
    pr
}

fn group_head(group: &Event) -> &str {
    group.payload["merge_group"]["head_sha"].as_str().unwrap()
}

fn gate_group(pr: &Scene, group: &Event, mut subject: Value, make: fn(Value) -> Value) -> Cmd {
    (subject["head"], subject["merge_queue"]) = (group_head(group).into(), true.into());
    pr.gate_on(group).merging().input("record", line(&make(subject)))
}

#[test]
fn a_queue_is_joined_pinned_and_the_status_is_reported_on_the_merge_group() {
    let pr = with_queue(Scene::new());
    let record = pr.pass();
    for _ in 0..2 {
        let run =
            pr.gate(&record).merging().env("PROOFRUN_MERGE_TOKEN", ADMIN_TOKEN).gives(0, "queued");
        assert_eq!(run.output("merged"), "false");
    }
    let log = pr.github.take_log();
    let sent: Vec<_> = log.iter().filter(|sent| sent.request.token() == ADMIN_TOKEN).collect();
    assert!(
        sent.len() == 1
            && sent[0].request.json()["variables"]["input"]["expectedHeadOid"] == pr.head()
    );
    pr.shows(&["**Queued.**"]);

    let (group, comment) = (pr.merge_group_event(), pr.words());
    let plan = pr.plan(&group).gives(0, "merge-queue");
    assert_eq!(
        [plan.output("head"), plan.output("base"), plan.output("merge-queue")],
        [group_head(&group), &pr.base(), "true"]
    );
    assert_eq!(
        (plan.output("slug").as_str(), plan.output("previous").is_empty()),
        ("verify-4242-queue-7", false)
    );

    let shown = || pr.github.state().status(group_head(&group), "proofrun").unwrap().state.clone();
    pr.gate_on(&group).gives(2, "no-record");
    assert_eq!(shown(), "error");
    gate_group(&pr, &group, pr.subject(), passing).gives(0, "verified");
    assert_eq!(shown(), "success");
    let older = gate_group(&pr, &group, pr.subject(), passing);
    gate_group(&pr, &group, pr.subject(), failing).gives(1, "incorrect");
    older.gives(2, "record-lost");
    assert_eq!((shown().as_str(), pr.words(), pr.merges().len()), ("failure", comment, 0));

    pr.push(&[("more", "")]);
    pr.plan(&group).gives(0, "superseded");
    gate_group(&pr, &group, pr.subject(), passing).gives(1, "superseded");
}

#[test]
fn a_token_that_cannot_join_the_queue_fails_naming_it() {
    let pr = with_queue(Scene::new());
    for token in [MERGING_GATE_TOKEN, testkit::github::READ_TOKEN] {
        pr.gate(&pr.pass())
            .merging()
            .env("PROOFRUN_MERGE_TOKEN", token)
            .gives(2, "merge-refused")
            .says("requires a merge queue");
    }
    assert!(pr.edit(|pull| pull.queued.is_none()) && pr.merges().is_empty());
}

#[test]
fn an_acceptance_holds_in_the_queue_for_its_own_patch_only() {
    let pr = with_queue(Scene::with("", &[(".github/ci.yml", "on: pull_request\n")]));
    pr.gate(&pr.pass()).gives(1, "protected-path");
    pr.accept("maintainer").merging().gives(0, "queued");
    let group = pr.merge_group_event();
    gate_group(&pr, &group, pr.subject(), passing).gives(0, "accepted");
    gate_group(&pr, &group, pr.subject_with(&"e".repeat(40)), passing).gives(1, "protected-path");
    gate_group(&pr, &group, pr.subject(), failing).gives(1, "incorrect");
}

#[test]
fn an_accepted_fork_gets_through_the_queue_without_being_run() {
    let pr = with_queue(Scene::fork(""));
    pr.accept("maintainer").merging().gives(0, "queued");
    pr.plan(&pr.merge_group_event()).gives(0, "fork");
    pr.gate_on(&pr.merge_group_event()).gives(0, "accepted");
}

#[test]
fn a_token_that_may_not_see_the_queues_entry_still_reports_on_the_merge_group() {
    let pr = with_queue(Scene::new());
    pr.gate(&pr.pass()).merging().gives(0, "queued");
    let pull = json!({"isMergeQueueEnabled": true, "isInMergeQueue": true, "mergeQueueEntry": null,
        "reviewDecision": null, "timelineItems": {"nodes": []}});
    let reply = json!({"data": {"viewer": {"login": BOT}, "repository": {"pullRequest": pull}},
        "errors": [{"type": "FORBIDDEN", "message": "Resource not accessible by integration",
            "path": ["repository", "pullRequest", "mergeQueueEntry"]}]});
    pr.github.fault("POST /graphql", usize::MAX, Effect::Refuse(Reply::json(200, &reply)));
    let group = pr.merge_group_event();
    pr.plan(&group).gives(0, "merge-queue");
    gate_group(&pr, &group, pr.subject(), passing).gives(0, "verified");
}
