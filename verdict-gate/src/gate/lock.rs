//! Taking turns at merging, so that gates which read the same base do not all merge onto it.
//!
//! GitHub pins a merge to its head but not to its base. Creating a ref is the one atomic operation
//! that it offers, so a gate creates one that is named after the base's tip. A lock that a killed
//! gate leaves behind stops mattering as soon as the base moves.

use proofrun_core::cli::log;
use proofrun_core::model::Sha;

use crate::github::GitHub;

/// The right to merge onto one commit. Dropping it deletes the ref.
pub struct MergeLock<'a> {
    github: &'a GitHub,
    name: String,
}

impl<'a> MergeLock<'a> {
    /// Returns `None` if another gate holds it, unless `take_over` says that it has been abandoned.
    pub fn take(github: &'a GitHub, tip: &Sha, take_over: bool) -> Option<Self> {
        let name = format!("proofrun/lock/{tip}");
        match github.create_ref(&name, tip) {
            Err(failure) if matches!(failure.status, Some(409 | 422)) && !take_over => return None,
            // The base is still read again before the merge, which leaves only a short race.
            Err(failure) => {
                log::say(&format!("Merging without a lock of its own: {}", failure.error))
            }
            Ok(()) => {}
        }
        Some(Self { github, name })
    }
}

impl Drop for MergeLock<'_> {
    fn drop(&mut self) {
        if let Err(failure) = self.github.delete_ref(&self.name) {
            log::say(&format!("The ref {} was not deleted: {}", self.name, failure.error));
        }
    }
}
