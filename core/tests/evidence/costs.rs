//! How many runs and model calls the usual cases take, with a slow suite.

use proofrun_core::Cause;
use proofrun_core::evidence::On;
use proofrun_core::model::record::{Basis, Outcome, Standing};

use crate::pull::{Job, Plan, Pull};
use crate::world::{Health, Part, Project, QUICK, Tree};

fn with_kept_file() -> Project {
    Project { has_kept_file: true, ..Project::default() }
}

/// The side of each of a part's runs.
fn runs(job: &Job, part: Part) -> Vec<On> {
    job.log.entries.iter().filter(|entry| entry.part == part).map(|entry| entry.on).collect()
}

#[test]
fn a_passing_check_of_the_policy_or_a_kept_file_runs_once() {
    for project in [with_kept_file(), Project { run_time: QUICK, ..with_kept_file() }] {
        let mut pull = Pull::with_faults(project, &[]);
        let job = pull.verify(Plan::default());
        assert_eq!(job.made.record.standing(), Standing::Pass);
        for part in [Part::Unit, Part::Lint, Part::Kept] {
            assert_eq!(runs(job, part), [On::Head], "{part:?}");
        }
    }
}

#[test]
fn a_blocked_change_costs_three_runs() {
    for part in [Part::Build, Part::Setup, Part::Unit, Part::KeptSetup, Part::Kept, Part::Refund] {
        let mut pull = Pull::with_faults(with_kept_file(), &[part]);
        // With no new feature, no check needs a second run of the base.
        pull.tree.base.software.clear();
        let job = pull.verify(Plan::default());
        assert_eq!(job.made.record.standing(), Standing::Incorrect);
        assert_eq!(runs(job, part), [On::Head, On::Base, On::Head], "{part:?}");
        assert_eq!(job.asked_model, part == Part::Refund);
    }
}

#[test]
fn a_comparison_costs_three_runs_and_a_difference_five() {
    use On::{Base, Head};

    let project = Project { has_comparison: true, ..Project::default() };
    let (agreeing, differing) = (vec![Base, Head, Base], vec![Base, Head, Base, Head, Base]);
    for (faults, sides) in [(&[][..], agreeing), (&[Part::Pages], differing)] {
        let mut pull = Pull::with_faults(project.clone(), faults);
        assert_eq!(runs(pull.verify(Plan::default()), Part::Pages), sides);
    }
}

#[test]
fn a_red_base_costs_two_runs() {
    for part in [Part::Build, Part::Setup, Part::Unit] {
        let mut pull = Pull::with_faults(Project::default(), &[]);
        pull.tree.base.software.insert(part, Health::Faulty(1));
        let job = pull.verify(Plan::default());
        assert!(
            matches!(&job.made.record.outcome, Outcome::Error(it) if it.cause == Cause::BaseBroken)
        );
        assert_eq!(runs(job, part), [On::Head, On::Base], "{part:?}");
        assert_eq!((job.log.runs, job.asked_model), (2, false));
    }
}

#[test]
fn a_failure_that_still_shows_costs_no_model_and_one_run_of_each_side_that_could_differ() {
    let mut pull = Pull::with_faults(Project::default(), &[Part::Refund]);
    pull.verify(Plan::default());
    for (code_edits, sides) in [(0, vec![On::Head]), (1, vec![On::Head, On::Base])] {
        pull.push(|tree| tree.patch.code_edits += code_edits);
        let job = pull.verify(Plan::default());
        assert_eq!(job.made.record.basis, Basis::StillFailing);
        assert_eq!((runs(job, Part::Refund), job.asked_model), (sides, false));
    }
}

#[test]
fn a_push_that_needs_no_model_asks_for_none() {
    let amend: fn(&mut Tree) = |_| {};
    let rebase: fn(&mut Tree) = |tree| tree.base.commits += 1;
    let edit_changelog: fn(&mut Tree) = |tree| tree.patch.skip_edits += 1;
    let leave_only_docs: fn(&mut Tree) = |tree| {
        tree.patch = Default::default();
        tree.patch.skip_edits = 1;
    };
    // A replay has one run of the policy's checks, and one of the agent's.
    for (push, runs) in [(amend, 0), (rebase, 2), (edit_changelog, 2), (leave_only_docs, 1)] {
        let mut pull = Pull::with_faults(Project::default(), &[]);
        assert!(pull.verify(Plan { is_encoded: true, ..Plan::default() }).asked_model);
        pull.push(push);
        let job = pull.verify(Plan::default());
        assert!(job.made.record.standing().passes());
        assert_eq!((job.log.runs, job.asked_model), (runs, false));
    }
}
