//! An acceptance covers the checks that were failing when it was given, and no others.

use testkit::till::{self, INCORRECT};
use testkit::{Cmd, Value, json};

use crate::scene::{GateCmd, Scene, checked, line, unaware};

const EXCEEDED: &str = "covers only the checks that were failing when it was given";

/// A record of the head in which an agent has proven these checks to fail.
fn failing(pr: &Scene, names: &[&str]) -> Value {
    checked(pr.subject(), &names.iter().map(|name| (*name, true)).collect::<Vec<_>>())
}

/// The same for checks of the policy, which are not among a record's proven failures.
fn failing_policy(pr: &Scene, names: &[&str]) -> Value {
    let mut record = failing(pr, names);
    record["failures"] = json!([]);
    record
}

fn accept(pr: &Scene, record: &Value) {
    pr.gate(record).gives(1, "incorrect");
    pr.accept("maintainer").gives(0, "accepted");
}

fn rebase(pr: &Scene) {
    pr.github.commit("main", &[("other", &pr.head())]);
    pr.rebase();
}

/// Runs a real verify job with `agent`, and returns its gate job.
fn verify(pr: &Scene, agent: &[&str]) -> Cmd {
    let event = pr.event("synchronize");
    let spawn = pr.verify_step(pr.world.spawn().args(agent), &event, &pr.head());
    pr.gate_on(&event).input("record", spawn.exits(0).output("record"))
}

/// Rewrites every status as earlier releases wrote it, with no list of failing checks.
fn drop_the_lists(pr: &Scene) {
    for url in pr.github.state().statuses.iter_mut().filter_map(|it| it.target_url.as_mut()) {
        let mut parts: Vec<_> = url.split('/').collect();
        let failing = parts.len() - 2;
        parts[failing] = if parts[failing] == "-" { "-" } else { "f" };
        *url = parts.join("/");
    }
}

#[test]
fn after_a_rebase_the_accepted_failure_passes_and_a_new_one_of_the_policy_blocks() {
    let policy = "checks: [{name: tax, run: 'test ! -e tax || python3 price.py | grep 100'}]";
    let pr = Scene::with_policy(policy);
    let wrong = till::verdict(INCORRECT, [till::fails("python3 price.py", "100", "101")]);
    let agent = ["--agent", "command", "--agent-command", &till::answer(&wrong)];
    verify(&pr, &agent).gives(1, "incorrect");
    pr.accept("maintainer").gives(0, "accepted");
    rebase(&pr);
    verify(&pr, &agent).gives(0, "accepted");

    pr.github.commit("main", &[("tax", "")]);
    pr.rebase();
    verify(&pr, &agent).merging().gives(1, "incorrect");
    pr.shows(&[EXCEEDED]);
    assert!(pr.merges().is_empty());
    pr.accept("maintainer").merging().gives(0, "accepted");
    assert_eq!(pr.merges().len(), 1);
}

#[test]
fn an_accepted_check_of_the_policy_does_not_cover_a_broken_build_or_setup() {
    for script in ["build", "setup"] {
        let pr = Scene::with_policy(&format!(
            "{script}: test ! -e tax || grep 100 price.py\n\
             checks: [{{name: price, run: python3 price.py, expect: ['100']}}]"
        ));
        let agent = ["--agent", "none"];
        verify(&pr, &agent).gives(1, "incorrect");
        pr.accept("maintainer").gives(0, "accepted");
        rebase(&pr);
        verify(&pr, &agent).gives(0, "accepted");
        pr.github.commit("main", &[("tax", "")]);
        verify(&pr, &agent)
            .merging()
            .gives(1, "incorrect")
            .says(&format!("breaks the policy's {script}"));
    }
}

#[test]
fn a_new_failure_of_the_same_commit_blocks_whatever_started_its_run() {
    for fail in [failing, failing_policy] {
        let pr = Scene::new();
        accept(&pr, &fail(&pr, &["price"]));
        let asked = pr.comment_event("maintainer", &format!("/proofrun verify {}", pr.head()));
        pr.gate_on(&asked).input("record", line(&fail(&pr, &["price"]))).gives(0, "accepted");
        for event in [asked, pr.event("synchronize")] {
            let record = line(&fail(&pr, &["price", "tax"]));
            pr.gate_on(&event).input("record", record).merging().gives(1, "incorrect");
        }
        pr.gate_on(&pr.workflow_run_event()).merging().gives(1, "incorrect");
        assert!(pr.merges().is_empty());
    }
}

#[test]
fn a_failure_in_a_replay_that_was_under_way_is_not_covered() {
    let pr = Scene::new();
    pr.allow_replays();
    let pass = pr.pass();
    pr.github.commit("main", &[("other", "")]);
    pr.gate(&pass).replaying().gives(0, "replaying");
    pr.accept("maintainer").gives(0, "accepted");
    let replay = pr.gate_on(&pr.github.take_dispatches()[0]);
    replay.input("record", line(&pr.fail())).replaying().gives(1, "incorrect");
}

#[test]
fn in_a_merge_queue_only_the_accepted_checks_may_fail() {
    let pr = Scene::new();
    pr.github.state().rules.queue = true;
    pr.gate(&failing_policy(&pr, &["price"])).gives(1, "incorrect");
    pr.accept("maintainer").merging().gives(0, "queued");
    let group = pr.merge_group_event();
    let gate = |names: &[&str]| {
        let mut record = failing_policy(&pr, names);
        record["subject"]["head"] = group.payload["merge_group"]["head_sha"].clone();
        record["outcome"]["verdict"]["commit"] = record["subject"]["head"].clone();
        record["subject"]["merge_queue"] = true.into();
        pr.gate_on(&group).input("record", line(&record))
    };
    gate(&["price"]).gives(0, "accepted");
    gate(&["price", "tax"]).gives(1, "incorrect");
    pr.gate_on(&group).gives(2, "no-record");
}

#[test]
fn an_acceptance_given_while_nothing_failed_covers_no_failure() {
    let states: [fn(&Scene) -> Option<Value>; 3] =
        [|_| None, |pr| Some(pr.error("timeout")), |pr| Some(pr.pass())];
    for state in states {
        let pr = Scene::with("", &[(".github/ci.yml", "on: pull_request\n")]);
        if let Some(record) = state(&pr) {
            pr.gate(&record).run();
        }
        // The failure is reported after the comment, but before the comment's own gate has run.
        let accepting = pr.accept("maintainer");
        pr.gate(&pr.fail()).merging().gives(1, "incorrect");
        accepting.merging().gives(1, "incorrect");
        pr.gate(&pr.pass()).gives(0, "accepted");
    }
}

#[test]
fn runs_that_break_do_not_clear_a_failure_which_nobody_accepted() {
    for fail in [failing, failing_policy] {
        let pr = Scene::new();
        accept(&pr, &fail(&pr, &["price"]));
        pr.gate(&pr.error("timeout")).gives(0, "accepted");
        pr.gate(&fail(&pr, &["tax"])).gives(1, "incorrect");
        for _ in 0..4 {
            pr.gate(&pr.error("timeout")).merging().gives(2, "no-verdict");
            rebase(&pr);
        }
        pr.gate(&pr.error("timeout")).merging().gives(2, "no-verdict");
        pr.accept("maintainer").gives(0, "accepted");
    }
}

#[test]
fn a_new_failure_that_was_only_half_written_is_not_covered() {
    for lost in ["POST /statuses/", "PATCH /comments/"] {
        let pr = Scene::new();
        accept(&pr, &failing(&pr, &["price"]));
        pr.github.fault(lost, 1, testkit::github::Effect::status(401, "Bad credentials"));
        pr.gate(&failing(&pr, &["tax"])).gives(2, "gate-error");
        pr.gate_on(&pr.workflow_run_event()).merging().gives(2, "record-lost");
        assert!(pr.state() != "success" && pr.merges().is_empty());
    }
}

#[test]
fn a_later_push_still_meets_a_failure_that_was_proven_after_the_acceptance() {
    let pr = Scene::new();
    accept(&pr, &failing(&pr, &["price"]));
    pr.gate(&failing(&pr, &["price", "tax"])).gives(1, "incorrect");
    pr.push(&[("price.py", "print(102)\n")]);
    let ended = pr.plan(&pr.event("synchronize")).exits(0).output("accepted-failures");
    assert_eq!(ended.split(',').count(), 1);
    pr.gate(&unaware(pr.pass())).merging().gives(1, "earlier-failure");
    let failures = pr.stored()["failures"].take();
    assert_eq!((&failures[0]["check"]["name"], &failures[1]), (&"tax".into(), &Value::Null));
}

#[test]
fn another_tools_rejection_is_covered_by_its_failing_checks_or_else_its_summary() {
    let pr = Scene::new();
    let reject = |summary: &str, names: &[&str]| {
        let checks: Vec<_> = names.iter().map(|it| json!({"name": it, "result": "fail"})).collect();
        let verdict = json!({"decision": "reject", "summary": summary, "checks": checks});
        let gate = pr.gate_on(&pr.event("synchronize"));
        gate.input("verdict", verdict.to_string()).input("head", pr.head())
    };
    reject("The price is wrong.", &["price"]).gives(1, "incorrect");
    pr.accept("maintainer").gives(0, "accepted");
    reject("It costs too much.", &["price"]).gives(0, "accepted");
    reject("It costs too much.", &["price", "tax"]).gives(1, "incorrect");
    reject("It is slow.", &[]).gives(1, "incorrect");
    pr.accept("maintainer").gives(0, "accepted");
    reject("It is slow.", &[]).gives(0, "accepted");
    reject("It loses orders.", &[]).gives(1, "incorrect");
}

#[test]
fn failing_checks_that_no_status_lists_stay_covered_after_their_record_has_gone() {
    let names: Vec<_> = (0..30).map(|number| format!("check-{number}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for (count, is_from_earlier_release) in [(1, true), (25, false)] {
        let pr = Scene::new();
        accept(&pr, &failing_policy(&pr, &names[..count]));
        if is_from_earlier_release {
            drop_the_lists(&pr);
        }
        for _ in 0..4 {
            rebase(&pr);
            pr.gate(&failing_policy(&pr, &names[..count])).gives(0, "accepted");
        }
        pr.gate(&failing_policy(&pr, &names[..=count])).merging().gives(1, "incorrect");
    }
}
