//! The record that the comment hides: when it is believed, and what survives a crash.

use testkit::Value;
use testkit::github::Effect;

use crate::scene::{self, GateCmd, Scene, judged, line, result};

/// The record that `plan` hands to the next verification.
fn previous(pr: &Scene) -> Option<Value> {
    let file = pr.plan(&pr.event("synchronize")).exits(0).output("previous");
    (!file.is_empty()).then(|| serde_json::from_str(&pr.world.read(file)).unwrap())
}

/// Runs the gate with one of its two writes never arriving.
fn crash(pr: &Scene, record: &Value, lost: &str) {
    pr.github.fault(lost, 1, Effect::status(401, "Bad credentials"));
    assert_eq!(pr.gate(record).merging().gives(2, "gate-error").output("decision"), "block");
    assert!(pr.merges().is_empty());
}

const WRITES: [&str; 2] = ["POST /statuses/", "PATCH /comments/"];

#[test]
fn rerunning_an_older_pass_leaves_the_newer_failure_standing() {
    let pr = Scene::new();
    let older = pr.pass();
    pr.gate(&older).gives(0, "verified");
    pr.gate(&pr.fail()).gives(1, "incorrect");
    pr.writes();
    pr.gate(&older).merging().gives(1, "incorrect");
    assert_eq!(pr.writes(), 0);
}

#[test]
fn a_half_written_failure_stops_an_older_pass_and_a_rerun_repairs_it() {
    for lost in WRITES {
        let pr = Scene::new();
        let (older, newer) = (pr.pass(), pr.fail());
        pr.gate(&older).gives(0, "verified");
        crash(&pr, &newer, lost);
        pr.gate(&older).merging().gives(2, "record-lost");
        pr.gate_on(&pr.workflow_run_event()).merging().gives(2, "record-lost");
        assert!(pr.state() != "success" && pr.merges().is_empty());
        pr.gate(&newer).gives(1, "incorrect");
        assert_eq!((pr.state().as_str(), &pr.stored()["created"]), ("failure", &newer["created"]));
    }
}

#[test]
fn a_half_written_record_does_not_cost_the_proven_failure_before_it() {
    for lost in WRITES {
        let pr = Scene::new();
        let failure = pr.fail();
        pr.gate(&failure).gives(1, "incorrect");
        pr.push(&[("price.py", "print(102)\n")]);
        let fixed = pr.pass();
        crash(&pr, &fixed, lost);
        assert_eq!(previous(&pr), Some(failure));
        if lost == WRITES[0] {
            // No merge was sent, so a moved base does not put the outcome in doubt.
            pr.github.commit("main", &[("NEWS.md", "")]);
        }
        pr.gate(&fixed).merging().gives(0, "verified");
    }
}

#[test]
fn an_error_or_a_missing_record_keeps_proven_failures_and_spend() {
    let pr = Scene::new();
    let failure = pr.fail();
    pr.gate(&failure).gives(1, "incorrect");
    pr.push(&[("price.py", "print(102)\n")]);
    pr.gate_on(&pr.event("synchronize")).gives(2, "no-record");
    for _ in 0..4 {
        pr.gate(&pr.error("agent")).gives(2, "no-verdict");
    }
    let kept = previous(&pr).unwrap();
    assert_eq!(
        (&kept["failures"], &kept["spend"]["total_dollars"]),
        (&failure["failures"], &0.25.into())
    );
}

#[test]
fn a_pass_edited_into_the_comment_is_not_believed() {
    let pr = Scene::new();
    let failure = pr.fail();
    pr.gate(&failure).gives(1, "incorrect");
    let forged = pr.report().body.replace(&line(&failure), &line(&pr.pass()));
    pr.github.state().comments[0].body = forged;
    assert_eq!(previous(&pr), None);
    pr.gate_on(&pr.workflow_run_event()).merging().gives(1, "not-verified");
    assert_eq!((pr.state().as_str(), pr.merges().len()), ("failure", 0));
}

#[test]
fn an_older_pass_put_back_in_the_comment_is_not_believed() {
    let pr = Scene::new();
    pr.gate(&pr.pass()).gives(0, "verified");
    let older = pr.report().body;
    pr.gate(&pr.fail()).gives(1, "incorrect");
    pr.github.state().comments[0].body = older;
    pr.gate_on(&pr.workflow_run_event()).merging().gives(2, "record-lost");
    assert_eq!((pr.state().as_str(), pr.merges().len()), ("failure", 0));
}

#[test]
fn another_pull_requests_record_of_the_same_commit_is_not_believed() {
    let pr = Scene::new();
    let other = Scene { pull: pr.github.open_branch("fix-tax"), ..pr.clone() };
    other.gate(&other.pass()).gives(0, "verified");
    pr.say(testkit::github::BOT, &other.report().body);
    assert_eq!(previous(&pr), None);
    pr.gate_on(&pr.event("opened")).merging().gives(2, "no-record");
}

#[test]
fn a_later_pass_drops_a_proven_failure_only_if_its_run_knew_of_it() {
    let pr = Scene::new();
    let elsewhere = || {
        let menu = result("the menu", "./menu", "latte", "latte\n", "new");
        judged(pr.subject(), "confirmed_correct", "The menu is right.", &[menu])
    };
    // Two runs overlap, so the second reads the comment before the first has written it.
    let (failure, unaware) = (pr.fail(), scene::unaware(elsewhere()));
    pr.gate(&failure).gives(1, "incorrect");
    for _ in 0..2 {
        pr.gate(&unaware).merging().gives(1, "earlier-failure");
    }
    pr.shows(&["1100", "did not know of"]);

    let mut aware = elsewhere();
    aware["follows"] = previous(&pr).unwrap()["created"].take();
    pr.gate(&aware).merging().gives(0, "verified");
}
