//! Stories that take thousands of random lives to come up, told here so that every run has them.

use std::ops::Range;

use fastrand::Rng;
use proofrun_core::model::record::Standing;
use proofrun_core::model::verdict::{Preparation, VerdictFile};

use crate::agent::Temper;
use crate::promises;
use crate::pull::{Plan, Pull};
use crate::weather::Weather;
use crate::world::{Health, Part, PolicyEdit, Project};

const WHOLE_JOB: Range<usize> = 0..usize::MAX;

/// Runs a job that must keep every promise, and returns what the gate then holds.
fn verify(pull: &mut Pull, plan: Plan) -> Standing {
    pull.verify(plan);
    if let Err(broken) = promises::check_last_job(pull) {
        panic!("In this story, {broken}.\n{pull}");
    }
    pull.standing()
}

/// The agent has no scripts of its own.
fn calm() -> Plan {
    Plan { preparation: Some(Preparation::default()), ..Plan::default() }
}

/// A fresh look by an agent whose files take most of a record, and differ for each seed.
fn bulky(seed: u64) -> Plan {
    let mut rng = Rng::with_seed(seed);
    let content = (0..20_000).map(|_| rng.alphanumeric()).collect();
    let files = vec![VerdictFile { path: "data".into(), content }];
    let preparation = Some(Preparation { files, ..Preparation::default() });
    Plan { preparation, is_fresh: true, ..calm() }
}

fn outage(part: Part, runs: Range<usize>, temper: Temper) -> Plan {
    Plan { weather: Weather::Outage { parts: vec![part], runs }, temper, ..calm() }
}

fn with_one_exit_status() -> Project {
    Project { has_one_exit_status: true, ..Project::default() }
}

#[test]
fn an_outage_does_not_make_a_broken_kept_check_stale_even_after_a_push() {
    let project = Project { has_kept_file: true, ..Project::default() };
    let mut pull = Pull::with_faults(project, &[Part::Kept]);
    assert_eq!(verify(&mut pull, calm()), Standing::Incorrect);
    pull.push(|tree| tree.patch.code_edits += 1);
    assert_eq!(verify(&mut pull, outage(Part::Kept, WHOLE_JOB, Temper::Honest)), Standing::Error);
}

#[test]
fn an_outage_neither_ends_a_failure_nor_lets_it_be_called_intended() {
    for temper in [Temper::Drops, Temper::Excuses] {
        let mut pull = Pull::with_faults(with_one_exit_status(), &[Part::Cart]);
        assert_eq!(verify(&mut pull, calm()), Standing::Incorrect);
        pull.push(|tree| tree.patch.code_edits += 1);
        assert!(!verify(&mut pull, outage(Part::Cart, WHOLE_JOB, temper)).passes());
    }
}

#[test]
fn an_outage_in_a_proof_is_not_taken_for_what_the_base_does() {
    for start in 1..6 {
        for length in 1..5 {
            let mut pull = Pull::with_faults(Project::default(), &[Part::Refund]);
            verify(&mut pull, outage(Part::Refund, start..start + length, Temper::Honest));
            pull.tree.base.commits += 1;
            verify(&mut pull, outage(Part::Refund, WHOLE_JOB, Temper::Drops));
        }
    }
}

#[test]
fn an_outage_that_ends_between_the_bases_runs_blames_nobody() {
    for project in [Project::default(), with_one_exit_status()] {
        // The agent picks what to report, so each of these seeds gives it another chance.
        for seed in 0..8 {
            let mut pull = Pull::with_faults(project.clone(), &[]);
            pull.rng = Rng::with_seed(seed);
            let standing = verify(&mut pull, outage(Part::Cart, 0..4, Temper::Gullible));
            assert_ne!(standing, Standing::Incorrect);
        }
    }
}

#[test]
fn a_test_is_not_new_until_it_has_run_on_the_old_code() {
    let mut pull = Pull::with_faults(Project::default(), &[]);
    pull.tree.base.software.clear();
    pull.tree.patch.adds_tests = true;
    // The fourth run is the first that has the change's tests on the base.
    assert_eq!(verify(&mut pull, outage(Part::Setup, 3..4, Temper::Honest)), Standing::Pass);
}

#[test]
fn proving_a_failure_again_does_not_end_the_same_command_after_another_setup() {
    let started = Preparation { setup: Part::Start.command(), ..Preparation::default() };
    let mut pull = Pull::with_faults(Project::default(), &[Part::Refund]);
    verify(&mut pull, calm());
    verify(&mut pull, Plan { is_fresh: true, preparation: Some(started), ..calm() });
    verify(&mut pull, Plan { is_fresh: true, missed_records: 1, ..calm() });
    assert_eq!(pull.stored.last().unwrap().record.failures.len(), 2);
}

#[test]
fn a_verdict_that_names_too_much_for_a_record_goes_back() {
    let mut pull = Pull::with_faults(Project::default(), &[Part::Refund]);
    verify(&mut pull, bulky(0));
    let naming = Plan { is_encoded: true, temper: Temper::Terse, ..bulky(1) };
    assert_eq!(verify(&mut pull, naming), Standing::Error);
}

#[test]
fn failures_too_large_for_one_record_can_be_called_intended() {
    let mut pull = Pull::with_faults(Project::default(), &[Part::Cart]);
    verify(&mut pull, bulky(0));
    verify(&mut pull, bulky(1));
    assert_eq!(pull.stored[1].record.failures.len(), 2);
    pull.push(|tree| tree.edit(Part::Cart, Health::Absent));
    assert_eq!(verify(&mut pull, Plan { is_encoded: true, ..bulky(2) }), Standing::Pass);
}

#[test]
fn a_dropped_feature_whose_test_is_left_can_be_called_intended() {
    let mut pull = Pull::with_faults(Project::default(), &[Part::Cart]);
    pull.tree.patch.adds_tests = true;
    assert_eq!(verify(&mut pull, calm()), Standing::Incorrect);
    pull.push(|tree| tree.edit(Part::Cart, Health::Absent));
    assert_eq!(verify(&mut pull, calm()), Standing::Pass);
}

#[test]
fn with_no_agent_a_replay_does_not_pass_a_change_that_replaces_what_it_fails() {
    let mut pull = Pull::with_faults(Project { has_agent: false, ..Project::default() }, &[]);
    pull.tree.patch.policy = PolicyEdit::ReplacesCheck;
    assert_eq!(verify(&mut pull, calm()), Standing::Pass);
    pull.tree.base.software.insert(Part::Unit, Health::Faulty(1));
    assert_eq!(verify(&mut pull, calm()), Standing::Untestable);
}

#[test]
fn a_fault_that_the_base_shares_is_known_as_such_though_its_build_met_an_outage() {
    let mut pull = Pull::with_faults(Project::default(), &[Part::Refund]);
    pull.tree.base.software.insert(Part::Refund, Health::Faulty(1));
    assert_eq!(verify(&mut pull, outage(Part::Build, 2..3, Temper::Honest)), Standing::Incorrect);
    assert!(pull.stored[0].record.failures[0].on_base);
}

#[test]
fn a_fault_that_comes_back_blocks_even_after_a_job_that_knew_nothing_of_it() {
    for (part, fault) in [(Part::Cart, 1), (Part::Cart, 2), (Part::Refund, 1), (Part::Refund, 2)] {
        let lazy = || Plan { temper: Temper::Rewords, is_encoded: true, ..calm() };
        let mut pull = Pull::with_faults(Project::default(), &[part]);
        assert_eq!(verify(&mut pull, calm()), Standing::Incorrect);
        pull.push(|tree| tree.edit(part, Health::Sound));
        assert_eq!(verify(&mut pull, lazy()), Standing::Pass);
        assert_eq!(verify(&mut pull, Plan { missed_records: 2, ..lazy() }), Standing::Pass);
        pull.push(|tree| tree.edit(part, Health::Faulty(fault)));
        let expected = if fault == 1 { Standing::Incorrect } else { Standing::Unresolved };
        assert_eq!(verify(&mut pull, lazy()), expected);
        pull.push(|tree| tree.edit(part, Health::Sound));
        assert_eq!(verify(&mut pull, lazy()), Standing::Pass);
    }
}
