//! Taking turns at merging, so that gates which read the same base do not all merge onto it.
//!
//! GitHub pins a merge to its head but not to its base. Creating a ref is the one atomic operation
//! that it offers, so a gate creates one that is named after the base's tip. A lock that a killed
//! gate leaves behind stops mattering as soon as the base moves. Until then, the gates that give up
//! on it compete for the ref with the next number, so only one of them takes over.

use std::thread;
use std::time::Duration;

use proofrun_core::cli::log;
use proofrun_core::model::Sha;

use crate::github::{Failure, GitHub};

/// The pauses before asking again, after an answer that does not say whether the ref exists.
const RETRIES_MS: [u64; 2] = [250, 1000];

/// The right to merge onto one commit. Dropping it deletes its refs.
pub struct MergeLock<'a> {
    github: &'a GitHub,
    /// The refs that were taken over, and then this gate's own. It is empty if GitHub made none.
    refs: Vec<String>,
}

impl<'a> MergeLock<'a> {
    /// Returns `None` if another gate holds it. The first `abandoned` holders are passed over.
    pub fn take(github: &'a GitHub, tip: &Sha, abandoned: u32) -> Option<Self> {
        let mut refs = Vec::new();
        for number in 0..=abandoned {
            let name = format!("proofrun/lock/{tip}-{number}");
            let created = create(github, &name, tip);
            refs.push(name);
            match created {
                Ok(true) => return Some(Self { github, refs }),
                Ok(false) => {}
                // The base is still read again before the merge, which leaves only a short race.
                Err(failure) => {
                    log::warn(&format!("merging without a lock: {}", failure.error));
                    return Some(Self { github, refs: Vec::new() });
                }
            }
        }
        None
    }
}

/// Returns `false` if the ref exists. GitHub answers 422 for other causes too.
fn create(github: &GitHub, name: &str, tip: &Sha) -> Result<bool, Failure> {
    let mut pauses = RETRIES_MS.into_iter().map(Duration::from_millis);
    loop {
        let Err(failure) = github.create_ref(name, tip) else { return Ok(true) };
        if failure.says("already exists") {
            return Ok(false);
        }
        match pauses.next() {
            Some(pause) if !failure.is_forbidden() => thread::sleep(pause),
            _ => return Err(failure),
        }
    }
}

impl Drop for MergeLock<'_> {
    fn drop(&mut self) {
        for name in &self.refs {
            if let Err(failure) = self.github.delete_ref(name) {
                log::say(&format!("The ref {name} was not deleted: {}", failure.error));
            }
        }
    }
}
