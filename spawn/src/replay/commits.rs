//! The two commits that evidence is run on.

use proofrun_core::model::Sha;

#[derive(Clone)]
pub struct Commits {
    /// The head, merged into the base.
    pub tested: Sha,
    pub base: Sha,
}
