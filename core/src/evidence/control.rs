//! Whether a check needs the software, given what it did where the software cannot work.

use super::runner::Runner;
use super::trial::{RecordingId, Trial};
use crate::Result;
use crate::model::record::Observed;
use crate::model::suite::Suite;
use crate::model::verdict::Check;

/// The words that a spoiled file has, and that a parser's complaint about it may quote.
const SPOILED_MARK: &str = "spoiled by proofrun";

/// Whether a check that is no comparison came out in a control as it did on the head.
pub fn is_vacuous(check: &Check, in_control: &Observed) -> bool {
    if !check.is_finding() {
        return in_control.passed();
    }
    // A file that does not parse gives the same kind of error as a spoiled one.
    let met_spoiled_file = in_control.exit() != Some(0) && in_control.output.contains(SPOILED_MARK);
    in_control.exit().is_some() && in_control.unseen.is_empty() && !met_spoiled_file
}

/// A check that a control did not run has not been seen to need the software.
///
/// A comparison needs none if a control has all that its `peers` printed and saved. The control may
/// have more, since a spoiled file has.
pub fn proves_nothing(
    runner: &dyn Runner,
    suite: &Suite,
    index: usize,
    peers: &[RecordingId],
    controls: &[Trial],
) -> Result<bool> {
    let check = &suite.checks[index];
    for control in controls {
        let Some(executed) = control.checks.get(index) else { return Ok(true) };
        let is_so = match executed.recording.filter(|_| !peers.is_empty()) {
            Some(run) => runner.compare(run, peers)?.loses_nothing,
            None => check.same || is_vacuous(check, &executed.observed),
        };
        if is_so {
            return Ok(true);
        }
    }
    Ok(controls.is_empty())
}
