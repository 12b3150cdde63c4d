//! The commit status, which is what users require.

use proofrun_core::cli::Exit;

use super::view::Report;
use crate::decide::accept::ACCEPTED_BY;
use crate::decide::stamp::Stamp;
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
        let words = match &self.decision.acceptance {
            Some(accepted) => format!("{ACCEPTED_BY}{}", accepted.by),
            None => self.advice(&self.decision.finding).title.to_owned(),
        };
        let stamp = self
            .decision
            .record
            .as_ref()
            .map(|encoded| Stamp::of(encoded).to_string())
            .unwrap_or_default();
        words.chars().take(MAX_DESCRIPTION - stamp.chars().count()).chain(stamp.chars()).collect()
    }
}
