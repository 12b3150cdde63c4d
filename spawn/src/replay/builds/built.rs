//! What a side's builds have left.

use proofrun_core::evidence::{Refusal, Trial};

use crate::sandbox::Snapshot;

#[derive(Clone)]
pub struct Built {
    /// What its steps did. It has no checks.
    pub trial: Trial,
    /// The files that the steps which passed have left.
    pub snapshot: Snapshot,
    /// Whether a step reached beyond its run, or tried to.
    pub used_network: bool,
    pub is_stored: bool,
    /// An earlier job made it, or something under it.
    pub(super) is_earlier: bool,
    /// Tells it from every other build, even one of the same commit by the same scripts.
    pub(super) id: String,
}

impl Built {
    pub(super) fn passed(&self) -> bool {
        self.trial.stopped().is_none()
    }

    pub(super) fn timed_out(&self) -> bool {
        self.trial.stopped().is_some_and(|(_, it)| it.observed.timed_out())
    }

    pub(super) fn reached_limit(&self) -> bool {
        self.trial.stopped().is_some_and(|(_, it)| it.refusals.iter().any(Refusal::is_limit))
    }
}
