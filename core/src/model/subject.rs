//! The change that a record is about.

use serde::{Deserialize, Serialize};

use crate::model::Sha;
use crate::model::scope::Scope;

/// What was tested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// `owner/name`. Absent in a terminal, as are `pull` and `base_branch`.
    pub repository: Option<String>,
    pub pull: Option<u64>,
    pub base_branch: Option<String>,
    /// The head is a merge queue's commit, not the pull request's.
    pub merge_queue: bool,
    pub head: Sha,
    pub base: Sha,
    /// The head merged into the base. Absent if that failed, or proofrun did not run it.
    pub tree: Option<Sha>,
    /// `git patch-id --verbatim` of the change from its merge base.
    pub patch_id: Option<Sha>,
    /// A hash of the changed files outside the policy's `skip`, before and after the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub software: Option<String>,
    /// [`Policy::hash`](crate::model::policy::Policy::hash).
    pub policy: String,
    /// A hash of the contract's files, both the trusted and the tested ones.
    pub contract: String,
    pub preview: Option<String>,
    #[serde(default, skip_serializing_if = "Scope::is_empty")]
    pub scope: Scope,
    /// The findings whose line in `tree` has another number in `head`, or is not there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub head_lines: Vec<HeadLine>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeadLine {
    /// The `at` of a check or a concern.
    pub at: String,
    /// Absent if only the base has that line.
    pub line: Option<u32>,
}
