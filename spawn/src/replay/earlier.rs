//! Running a record's checks on a newer commit, and keeping count of its proven failures.

use proofrun_core::Result;
use proofrun_core::model::Sha;
use proofrun_core::model::record::{
    CommandStatus, Failure, Observed, Record, Replayed, Source, Subject,
};
use proofrun_core::model::verdict::{Check, Verdict};

use super::judge;
use super::trial::{self, Plan, Side};
use crate::sandbox::RunContext;

/// An agent's setup and checks, and what they did just now.
pub struct Rerun {
    pub setup: String,
    pub results: Vec<Replayed>,
}

/// The setup and checks that an agent gave for the record's verdict.
pub fn agents_evidence(record: &Record) -> Option<(&str, Vec<Check>)> {
    let results = record.results.iter().filter(|result| result.source == Source::Agent);
    let checks: Vec<_> = results.map(|result| result.check.clone()).collect();
    Some((record.verdict()?.setup.as_str(), checks)).filter(|(_, checks)| !checks.is_empty())
}

/// Runs the checks of the record's verdict, and of its failures, in as few fresh checkouts as keep
/// each one after the checks that first came before it.
pub fn rerun(context: &RunContext, commit: &Sha, record: &Record) -> Result<Vec<Rerun>> {
    let sequence =
        |failure: &Failure| [&failure.before[..], std::slice::from_ref(&failure.check)].concat();
    let failures =
        record.failures.iter().map(|failure| (failure.setup.as_str(), sequence(failure)));
    let mut plans: Vec<(&str, Vec<Check>)> = Vec::new();
    for (setup, checks) in agents_evidence(record).into_iter().chain(failures) {
        let overlaps = |known: &[Check]| known.starts_with(&checks) || checks.starts_with(known);
        match plans.iter_mut().find(|(known_setup, known)| *known_setup == setup && overlaps(known))
        {
            Some((_, known)) if known.len() < checks.len() => *known = checks,
            Some(_) => {}
            None => plans.push((setup, checks)),
        }
    }
    plans.iter().map(|(setup, checks)| run_one(context, commit, setup, checks)).collect()
}

fn run_one(context: &RunContext, commit: &Sha, setup: &str, checks: &[Check]) -> Result<Rerun> {
    let mut trial =
        trial::fresh(context, commit, Side::Head, Plan { policy_checks: &[], setup, checks })?;
    if !trial.touched.is_empty() {
        trial.checks.clear();
    }
    // A check that could not be run neither passes nor shows its fault.
    let failed_setup = trial.policy_setup.or(trial.setup);
    let why = failed_setup
        .map_or("It wrote to tracked files, or did not get its turn.".into(), |setup| {
            format!("The setup failed:\n{}", setup.output)
        });
    trial.checks.resize(checks.len(), Observed::could_not_run(why));
    Ok(Rerun {
        setup: setup.to_owned(),
        results: judge::results(Source::Agent, checks, &trial.checks, &[], &[]),
    })
}

/// Brings each failure up to date with what its check just did, and drops it if that passed.
pub fn update(failures: &mut Vec<Failure>, reruns: &[Rerun]) {
    for failure in failures.iter_mut() {
        let same_setup = reruns.iter().filter(|rerun| rerun.setup == failure.setup);
        let mut results = same_setup.filter_map(|rerun| rerun.results.get(failure.before.len()));
        if let Some(result) = results.find(|result| result.check == failure.check) {
            failure.now = result.observed.clone();
        }
    }
    failures.retain(|failure| !failure.now.passed());
}

/// Adds the failures that a verdict proved. An earlier one with the same check gives way to it.
pub fn absorb(
    failures: &mut Vec<Failure>,
    verdict: &Verdict,
    results: &[Replayed],
    subject: &Subject,
) {
    for (index, result) in results.iter().enumerate().filter(|(_, result)| !result.vacuous) {
        let check = &result.check;
        // Under a new setup, a pass settles an earlier failure only if its own setup no longer runs.
        let replaced =
            |old: &Failure| check.fails() || old.now.status == CommandStatus::CouldNotRun;
        failures.retain(|old| {
            !((&old.check.run, &old.check.expect) == (&check.run, &check.expect) && replaced(old))
        });
        if check.fails() {
            failures.push(Failure {
                check: check.clone(),
                setup: verdict.setup.clone(),
                before: verdict.checks[..index].to_vec(),
                summary: verdict.summary.clone(),
                subject: subject.clone(),
                now: result.observed.clone(),
            });
        }
    }
}
