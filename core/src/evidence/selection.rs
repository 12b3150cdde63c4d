//! The suites that a change must pass before any agent is asked.

use std::collections::BTreeMap;

use crate::model::suite::Suite;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The policy's own checks, each selected project's, and then each kept file that guards the change.
    pub required: Vec<Required>,
    /// The checks and the kept files that the change adds or edits. They must pass, whatever the base does.
    pub own: Vec<Suite>,
    /// The projects that the change touches.
    pub projects: Vec<String>,
    /// Every project of the default branch's policy, and of the policy as the change would leave it.
    pub trusted_projects: Vec<String>,
    pub own_projects: Vec<String>,
    /// The change edits the build, the setup or `env`.
    pub edits_scripts: bool,
}

/// A suite of the default branch's, and what of it the change has its own version of.
///
/// A change that raises a price must also change the check of that price. The default branch's
/// check then fails, and rightly, so the change's version takes its place. That is safe only because
/// a person has to accept such a change, so nothing is listed here unless one does.
#[derive(Clone, Debug, Default)]
pub struct Required {
    pub suite: Suite,
    /// By the place of the check.
    pub replaced: BTreeMap<usize, Replacement>,
    /// The change has another build, setup or `env` for this suite.
    pub has_own_scripts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    Edited,
    Removed,
    /// The change edits the check's kept file, but not the check or the file's scripts.
    Untouched,
}

impl Selection {
    pub fn has_checks(&self) -> bool {
        let required = self.required.iter().map(|required| &required.suite);
        required.chain(&self.own).any(|suite| !suite.checks.is_empty())
    }
}
