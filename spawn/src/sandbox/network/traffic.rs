//! Whether a run has depended on anything outside itself.

use std::sync::atomic::{AtomicBool, Ordering};

use proofrun_core::model::network::Endpoint;

use super::rules::Rules;

/// How far a run has reached, or tried to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reached {
    Nothing,
    Network,
    /// A service or the preview, whose state no snapshot holds.
    Service,
}

#[derive(Default)]
pub(super) struct Traffic {
    network: AtomicBool,
    service: AtomicBool,
}

impl Traffic {
    pub fn note_any(&self) {
        self.network.store(true, Ordering::Relaxed);
    }

    pub fn note(&self, to: &Endpoint, rules: &Rules) {
        self.note_any();
        self.service.fetch_or(rules.is_service(to), Ordering::Relaxed);
    }

    pub fn reached(&self) -> Reached {
        match (self.service.load(Ordering::Relaxed), self.network.load(Ordering::Relaxed)) {
            (true, _) => Reached::Service,
            (false, true) => Reached::Network,
            (false, false) => Reached::Nothing,
        }
    }
}
