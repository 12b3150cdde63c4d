//! One check, and what it did when proofrun ran it.

use serde::{Deserialize, Serialize};

use crate::model::observed::Observed;
use crate::model::verdict::Check;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replayed {
    pub source: Source,
    /// The file that holds it, if it is a kept check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_in: Option<String>,
    pub check: Check,
    /// What it did on the head.
    pub observed: Observed,
    /// What it did on the base. Absent if that is not known, or if it passed on both sides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Observed>,
    /// Absent if it was not compared with the base.
    pub label: Option<Label>,
    /// It came out the same with the files spoiled and nothing built, so it proves nothing.
    #[serde(rename = "hollow")]
    pub vacuous: bool,
}

/// A kept check counts as the policy's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Policy,
    Agent,
}

/// A check's result on the head, beside its result on the base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    New,
    Regression,
    Unchanged,
    /// It fails on both sides, and that is not held against the change.
    AlreadyFailing,
    /// It fails alike on both sides, and the change was meant to alter that.
    NotFixed,
    /// It fails on both sides, and on the head in a way of its own.
    FailsItsClaim,
}

impl Label {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Regression => "regression",
            Self::Unchanged => "unchanged",
            Self::AlreadyFailing => "fails on the base too",
            Self::NotFixed => "not fixed",
            Self::FailsItsClaim => "fails its claim",
        }
    }
}
