//! The commit status, which is what users require.

use proofrun_core::cli::Exit;

use super::view::Report;
use crate::decide::accept::ACCEPTED_BY;
use crate::github::types::StatusState;

const MAX_DESCRIPTION: usize = 140;

impl Report<'_> {
    pub fn state(&self) -> StatusState {
        match self.decision.finding.reason.exit() {
            Exit::Yes => StatusState::Success,
            Exit::No => StatusState::Failure,
            Exit::CouldNotTell => StatusState::Error,
        }
    }

    pub fn description(&self) -> String {
        if let Some(accepted) = &self.decision.acceptance {
            return format!("{ACCEPTED_BY}{}.", accepted.by);
        }
        let finding = &self.decision.finding;
        let meaning = match finding.reason.exit() {
            Exit::Yes => "This commit passes.",
            Exit::No => "The report says why this commit is blocked, and what to do.",
            Exit::CouldNotTell => "This says nothing about the change. The report says what to do.",
        };
        format!("{}. {meaning}", self.advice(finding).title).chars().take(MAX_DESCRIPTION).collect()
    }
}
