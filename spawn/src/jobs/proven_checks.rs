//! The checks of a record that are worth keeping, grouped as they must be run.

use proofrun_core::model::policy::PolicyCheck;
use proofrun_core::model::record::{Evidence, Record, Subject};
use proofrun_core::model::suite::Suite;
use proofrun_core::model::verdict::{Check, CheckResult, Preparation};
use proofrun_core::{Error, Result};

/// Checks that ran one after another, with what they needed. The last one is proven.
pub struct Sequence<'a> {
    record: &'a Record,
    pub subject: &'a Subject,
    pub projects: Vec<String>,
    pub preparation: Preparation,
    checks: Vec<Check>,
    /// The places of the checks that were only run for what they leave.
    unjudged: Vec<usize>,
}

impl Sequence<'_> {
    /// The name of its first failing check, or else of its first proven one.
    pub fn name(&self) -> &str {
        let proven = || self.proven().map(|(_, check)| check);
        proven().find(|check| check.fails()).or(proven().next()).map_or("", |check| &check.name)
    }

    /// Each proven check, as the right behaviour. Any other is still run, since it may leave
    /// something that a later check needs, but it can no longer fail.
    pub fn kept_checks(&self) -> Vec<PolicyCheck> {
        let kept = |(place, check): (usize, &Check)| {
            let Check { name, run, expect, exit, same, within, .. } = check.clone();
            if self.proven().any(|(proven, _)| proven == place) {
                PolicyCheck { name, run, expect, exit, same, within, ..PolicyCheck::default() }
            } else {
                let name = format!("{name} (run only for what it leaves)");
                PolicyCheck { name, run: format!("(\n{run}\n) || true"), ..PolicyCheck::default() }
            }
        };
        self.checks.iter().enumerate().map(kept).collect()
    }

    fn proven(&self) -> impl DoubleEndedIterator<Item = (usize, &Check)> {
        let judged =
            self.checks.iter().enumerate().filter(|(place, _)| !self.unjudged.contains(place));
        judged.filter(|(_, check)| is_proven(self.record, check))
    }

    fn includes(&self, other: &Self) -> bool {
        self.preparation == other.preparation
            && self.projects == other.projects
            && other.checks.iter().all(|check| self.checks.contains(check))
    }
}

pub fn is_proven(record: &Record, check: &Check) -> bool {
    matches!(check.result, CheckResult::Pass | CheckResult::Fail)
        && !record.results.iter().any(|result| result.vacuous && result.check == *check)
}

/// The verdict's checks, and each earlier failure that they do not include.
pub fn of(record: &Record) -> Result<Vec<Sequence<'_>>> {
    if record.evidence != Evidence::Replayed {
        return Err(Error::input(
            "the record is a claim, whose checks proofrun has not replayed",
            "verify the change with `proofrun-spawn`, and keep that record",
        ));
    }
    let of_verdict = record.last_suites().into_iter().filter(|_| record.has_agents_checks());
    let of_verdict = of_verdict.map(|suite| (suite, &record.subject));
    // The checks before a failure were proven with it.
    let of_failures = record.failures.iter().filter_map(|failure| {
        Some((Suite { unjudged: Vec::new(), ..failure.suite()? }, &failure.subject))
    });
    let mut sequences: Vec<Sequence<'_>> = Vec::new();
    for (suite, subject) in of_verdict.chain(of_failures) {
        let Suite { projects, preparation, checks, unjudged, .. } = suite;
        let mut next = Sequence { record, subject, projects, preparation, checks, unjudged };
        let Some((last, _)) = next.proven().next_back() else { continue };
        next.checks.truncate(last + 1);
        if next.subject.preview.is_some() {
            return Err(Error::input(
                "these checks ran against a preview, which a later change may not have",
                "copy those that you want into the policy's `checks`",
            ));
        }
        if sequences.iter().any(|known| known.includes(&next)) {
            continue;
        }
        match sequences.iter_mut().find(|known| next.includes(known)) {
            Some(known) => *known = next,
            None => sequences.push(next),
        }
    }
    if sequences.is_empty() {
        return Err(Error::input(
            "the record has no check that an agent proved",
            "keep the record of a verification in which an agent gave a verdict",
        ));
    }
    Ok(sequences)
}
