//! A replay that ends, or never starts, without a record does not hold the merge for good.

use testkit::github::{Effect, RunStart};

use crate::moved_base::{look_again, moved};
use crate::scene::{GateCmd, Scene};

const ADVICE: &str = "an Actions policy forbids";

fn starting(start: RunStart) -> Scene {
    let pr = moved("", "other.py");
    pr.github.state().run_start = start;
    pr
}

/// Ends every job that is running, with nothing stored.
fn cancel_jobs(pr: &Scene) {
    pr.github.state().checks.iter_mut().for_each(|job| job.conclusion = Some("cancelled"));
}

#[test]
fn a_run_that_ends_without_a_job_has_the_branch_updated_by_the_gate_that_started_it() {
    for start in [RunStart::Forbidden, RunStart::SkipsJobs] {
        let pr = starting(start);
        look_again(&pr).gives(0, "branch-updated").says("ended without running any job");
        pr.gate(&pr.pass()).replaying().gives(0, "verified");
        pr.shows(&[ADVICE]);
        assert_eq!((pr.github.count("POST /dispatches"), pr.merges().len()), (1, 1));
    }
}

#[test]
fn a_run_that_never_gets_a_job_is_given_up_and_one_that_waits_for_a_runner_is_not() {
    let pr = starting(RunStart::Stuck);
    look_again(&pr).input("github-timeout", "5s").gives(0, "branch-updated").says("not running");
    assert!(!pr.words().contains(ADVICE));
    look_again(&starting(RunStart::WaitsForRunner)).gives(0, "replaying");
}

#[test]
fn a_bots_branch_is_held_with_the_reason_and_its_replay_is_not_started_again() {
    let pr = starting(RunStart::Forbidden);
    pr.edit(|pull| pull.author = "dependabot[bot]".into());
    look_again(&pr).gives(0, "moved-base");
    pr.shows(&["ended without running any job", "A bot maintains", ADVICE]);
    pr.writes();
    look_again(&pr).gives(0, "moved-base");
    assert_eq!(pr.writes(), 0);
}

#[test]
fn a_replay_whose_verify_job_hands_over_nothing_updates_the_branch_unless_a_later_one_runs() {
    let pr = starting(RunStart::Runs);
    look_again(&pr).gives(0, "replaying");
    pr.github.commit("main", &[("more.py", "")]);
    look_again(&pr).gives(0, "replaying");
    let runs: Vec<_> = pr.github.state().runs.iter().map(|run| run.id.to_string()).collect();
    let events = pr.github.take_dispatches();
    let gate = |n: usize| pr.gate_on(&events[n]).env("GITHUB_RUN_ID", &runs[n]).replaying();
    gate(0).gives(0, "replaying");
    gate(1).gives(0, "branch-updated").says("left no record");
}

#[test]
fn a_replay_that_was_cancelled_is_noticed_by_the_next_gate_whether_or_not_its_run_was_named() {
    for is_enterprise in [false, true] {
        let pr = starting(RunStart::Runs);
        pr.github.state().enterprise = is_enterprise;
        for _ in 0..2 {
            look_again(&pr).gives(0, "replaying");
        }
        cancel_jobs(&pr);
        look_again(&pr).input("github-timeout", "5s").gives(0, "branch-updated");
        assert_eq!(pr.github.take_dispatches().len(), 1);
    }
}

#[test]
fn a_replay_that_stores_its_record_just_before_it_is_looked_at_is_not_taken_for_lost() {
    let pr = starting(RunStart::Runs);
    look_again(&pr).gives(0, "replaying");
    let replay = pr.clone();
    let finish = move || {
        replay.gate(&replay.pass()).gives(0, "verified");
        cancel_jobs(&replay);
    };
    pr.github.fault("GET /actions/runs/", 1, Effect::before(finish));
    look_again(&pr).gives(0, "verified");
    assert_eq!((pr.github.count("PUT /update-branch"), pr.merges().len()), (0, 1));
}
