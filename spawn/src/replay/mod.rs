//! Running evidence again with no model, and judging what happened.

pub mod earlier;
pub mod judge;
pub mod runs;
pub mod screen;
pub mod trial;

use proofrun_core::model::Sha;

/// The two commits that evidence is run on.
#[derive(Clone)]
pub struct Commits {
    /// The head, merged into the base.
    pub tested: Sha,
    pub base: Sha,
}
