//! Remembering the checks that an agent has seen the change break, in case its verdict leaves them out.
//!
//! The change may be meant to break such a check, so it is reported and never blocks.

use super::rerun::Rerun;
use super::truth::{Judged, Truth};
use super::verdicts;
use crate::model::record::{Prerequisites, Withdrawn};
use crate::model::suite::Suite;
use crate::model::text;
use crate::model::verdict::{Check, CheckResult, MAX_CHECKS};

const REGRESSION: &str = "The agent saw this check fail on the head, and it passes on the base";
const PASSED_EARLIER: &str = "This check passed on an earlier commit, and fails now";
const LEFT_OUT: &str = "but the agent left it out of its verdict. That is fine only if the change is \
    meant to alter this.";

/// Adds to `all`, which keeps the latest. A check that is there already is brought up to date.
pub fn add(all: &mut Vec<Withdrawn>, found: &[Withdrawn]) {
    for new in found {
        all.retain(|known| !known.result.check.has_same_command(&new.result.check));
        all.push(new.clone());
    }
    all.drain(..all.len().saturating_sub(MAX_CHECKS));
}

/// The check at `index` of a draft, if it is a regression. A draft's check is often simply wrong, and
/// then it fails on the base too.
pub fn of_draft(suite: &Suite, index: usize, judged: &Judged) -> Option<Withdrawn> {
    let is_regression = judged.truth == Truth::Regression && judged.base.is_some();
    is_regression.then(|| withdrawn(suite, index, judged, REGRESSION))
}

/// The same for a check of the last verdict. One that passed then counts whatever the base does.
pub fn of_rerun(rerun: &Rerun) -> Option<Withdrawn> {
    let (suite, index, judged) = (&rerun.suite, rerun.index(), &rerun.judged);
    let has_broken = rerun.check().is_claimed_to_pass() && judged.truth.fails();
    of_draft(suite, index, judged)
        .or_else(|| has_broken.then(|| withdrawn(suite, index, judged, PASSED_EARLIER)))
}

fn withdrawn(suite: &Suite, index: usize, judged: &Judged, why: &str) -> Withdrawn {
    let detail = format!("{why}, {LEFT_OUT}");
    let check = Check { result: CheckResult::Note, detail, ..suite.checks[index].clone() };
    let before = suite.checks[..index].to_vec();
    Withdrawn {
        result: verdicts::result(suite, &check, judged),
        needs: Some(Prerequisites { preparation: suite.preparation.clone(), before }),
    }
}

/// Whether a verdict's suites report the check, or have it pass.
///
/// This only decides whether a reader is told twice, so it is looser than a check's identity: an
/// agent may reorder its checks, or add a build that it had forgotten. But a command that passes
/// because the file which it names was edited is another check.
pub fn is_in(suites: &[Suite], Withdrawn { result, needs }: &Withdrawn) -> bool {
    let files = needs.iter().flat_map(|needs| &needs.preparation.files);
    let named: Vec<_> = files.filter(|it| text::names_path(&result.check.run, &it.path)).collect();
    suites.iter().any(|suite| {
        let has_same_files = named.iter().all(|file| suite.preparation.files.contains(file));
        let mut same = suite.judged().filter(|(_, given)| given.has_same_command(&result.check));
        same.any(|(_, given)| !given.is_claimed_to_pass() || has_same_files)
    })
}
