//! The outputs and exit code that spawn and queue-add give once they have waited for a turn.

use super::status::{Finished, Phase, Turn};
use crate::cli::log::{self, Page};
use crate::cli::{Exit, Output, Outputs, report};
use crate::model::line;
use crate::{Cause, Error, Result};

/// Lists `first`, and then the outputs of a finished turn.
pub const fn outputs_after<const N: usize, const ALL: usize>(first: [Output; N]) -> [Output; ALL] {
    assert!(ALL == N + OUTPUTS.len());
    let (mut all, mut index) = ([OUTPUTS[0]; ALL], 0);
    while index < ALL {
        all[index] = if index < N { first[index] } else { OUTPUTS[index - N] };
        index += 1;
    }
    all
}

pub const OUTPUTS: [Output; 10] = [
    Output { name: "agent-ref", help: "The agent's slug" },
    Output { name: "phase", help: "After a wait: the agent's phase, such as PHASE_SLEEPING" },
    Output { name: "is-error", help: "After a wait: whether the turn broke" },
    Output { name: "response", help: "After a wait: the answer, or the verdict's summary" },
    Output { name: "structured-output", help: "After a wait: the answer as JSON, or the verdict" },
    Output {
        name: "outcome",
        help: "confirmed_correct, confirmed_incorrect, not_locally_testable, stand_down, earlier_failure, broken_policy or error",
    },
    Output { name: "record", help: "The record as one line, for the gate" },
    Output { name: "record-file", help: "Where the whole record was written, if it was asked for" },
    Output { name: "artifacts", help: "The folder of what checks saved, if they saved anything" },
    Output { name: "page", help: "The report page, which is one HTML file" },
];

/// Sets the outputs of a finished turn, and shows its result.
///
/// With `record_is_success`, any record exits 0. The root action uses that, because there the gate
/// decides whether the check fails.
pub fn publish(finished: Finished, record_is_success: bool, outputs: &mut Outputs) -> Result<Exit> {
    let ended_early = finished.turn.is_none();
    let turn = finished.turn.unwrap_or_else(|| {
        let message = "the turn was preempted or killed, so it gives no answer";
        Turn::from(Error::new(Cause::Agent, message, "see the turn that replaced it, if any"))
    });
    if let Some(error) = turn.error.as_ref().filter(|error| error.cause == Cause::Timeout)
        && turn.record.is_none()
    {
        return Err(error.clone());
    }
    outputs.set("phase", finished.phase.as_str())?;
    outputs.set("is-error", turn.error.is_some())?;
    outputs.set("response", turn.response.as_str())?;
    outputs.set("structured-output", turn.structured.unwrap_or_default())?;

    if let Some(record) = &turn.record {
        outputs.set("outcome", record.standing().as_str())?;
        outputs.set("record", line::encode(record)?)?;
        let paths = [
            ("record-file", &turn.record_file),
            ("artifacts", &turn.artifacts),
            ("page", &turn.page),
        ];
        for (name, path) in paths {
            if let Some(path) = path {
                outputs.set(name, path.to_string_lossy())?;
            }
        }
        outputs.show(&report::page(record))?;
        if let Some(path) = &turn.artifacts {
            log::say(&format!("Artifacts are in {}", path.display()));
        }
        if let Some(path) = &turn.page {
            log::say(&format!("The full report is {}", path.display()));
        }
        return Ok(if record_is_success { Exit::Yes } else { record.standing().into() });
    }
    match turn.error {
        Some(error) if ended_early || matches!(error.cause, Cause::Input | Cause::System) => {
            Err(error)
        }
        Some(error) => {
            log::error(&error);
            Ok(Exit::No)
        }
        None => {
            outputs.show(&Page::plain(&turn.response))?;
            let failed = matches!(finished.phase, Phase::Failed | Phase::Canceled);
            Ok(if failed { Exit::No } else { Exit::Yes })
        }
    }
}
