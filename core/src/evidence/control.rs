//! Whether a check needs the software, given what it did where the software cannot work.

use super::trial::Trial;
use crate::model::record::Observed;
use crate::model::suite::Suite;
use crate::model::verdict::Check;

/// The words that a spoiled file has, and that a parser's complaint about it may quote.
const SPOILED_MARK: &str = "spoiled by proofrun";

/// Whether a check came out in a control as it did on the head.
pub fn is_vacuous(check: &Check, in_control: &Observed) -> bool {
    if !check.is_finding() {
        return in_control.passed();
    }
    // A file that does not parse gives the same kind of error as a spoiled one.
    let met_spoiled_file = in_control.exit() != Some(0) && in_control.output.contains(SPOILED_MARK);
    in_control.exit().is_some() && in_control.unseen.is_empty() && !met_spoiled_file
}

/// A check that a control did not run has not been seen to need the software.
pub fn proves_nothing(suite: &Suite, index: usize, controls: &[Trial]) -> bool {
    let is_so = |control: &Trial| {
        control.checks.get(index).is_none_or(|it| is_vacuous(&suite.checks[index], &it.observed))
    };
    controls.is_empty() || controls.iter().any(is_so)
}
