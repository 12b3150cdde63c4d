//! What an agent is doing, and what its turns came to.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::request::Settings;
use crate::Error;
use crate::model::Slug;
use crate::model::record::{Record, Spend};
use crate::secrets::redact;

/// Murmur's phases, which local agents share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    TaskComplete,
    Idle,
    Sleeping,
    Completed,
    Failed,
    Canceled,
}

impl Phase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "PHASE_RUNNING",
            Self::TaskComplete => "PHASE_TASK_COMPLETE",
            Self::Idle => "PHASE_IDLE",
            Self::Sleeping => "PHASE_SLEEPING",
            Self::Completed => "PHASE_COMPLETED",
            Self::Failed => "PHASE_FAILED",
            Self::Canceled => "PHASE_CANCELED",
        }
    }
}

/// A turn that ran to its end. Secrets have been redacted from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub response: String,
    /// JSON, as text.
    pub structured: Option<String>,
    pub error: Option<Error>,
    pub record: Option<Record>,
    pub record_file: Option<PathBuf>,
    /// A folder of what the checks saved, if they saved anything.
    pub artifacts: Option<PathBuf>,
    /// The report page.
    pub page: Option<PathBuf>,
}

impl Turn {
    /// The same turn with no secret in it. Its paths are proofrun's own, and stay as they are.
    pub fn redacted(mut self) -> crate::Result<Self> {
        let record = self.record.take().as_ref().map(redact::record).transpose()?;
        let record_file = self.record_file.take();
        let artifacts = self.artifacts.take();
        let page = self.page.take();
        Ok(Self { record, record_file, artifacts, page, ..redact::all(&self)? })
    }
}

impl From<Error> for Turn {
    fn from(error: Error) -> Self {
        Self { response: error.message.clone(), error: Some(error), ..Self::default() }
    }
}

pub struct Finished {
    pub phase: Phase,
    /// `None` if it was preempted or killed first.
    pub turn: Option<Turn>,
}

pub struct Status {
    pub slug: Slug,
    pub phase: Phase,
    /// It has work, but its worker died. The next follow-up or wait starts another.
    pub stalled: bool,
    /// The running turn and those behind it.
    pub pending: usize,
    /// What the running turn has reported so far.
    pub progress: String,
    /// The last turn that ran to its end.
    pub last: Option<Turn>,
    /// The last record, which may be from an earlier turn than `last`.
    pub record: Option<Record>,
    /// Totals for the agent's whole life.
    pub spend: Spend,
    pub settings: Settings,
    /// When it last changed, in milliseconds since 1970.
    pub updated: u64,
}
