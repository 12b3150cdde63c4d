//! One build, on top of what came before it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use proofrun_core::evidence::Trial;
use proofrun_core::model::sha256;
use proofrun_core::model::suite::Step;
use proofrun_core::model::verdict::Preparation;
use serde_json::json;

use super::built::Built;
use super::request::BuildRequest;
use crate::replay::execute::Executor;

#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub request: BuildRequest<'a>,
    pub step: Step,
    pub preparation: &'a Preparation,
    pub before: &'a Built,
}

impl<'a> Layer<'a> {
    pub fn is_empty(self) -> bool {
        self.executor().scripts(self.step, self.preparation).is_empty()
    }

    /// A digest of its scripts and of the very build that it lies on.
    pub fn key(self) -> String {
        sha256(format!("{} {}", self.before.id, self.scripts_key()))
    }

    pub fn scripts_key(self) -> String {
        match self.step {
            Step::PolicyBuild => self.request.side.scripts.build_key(),
            _ => json!([self.preparation, self.request.side.scripts.env()]).to_string(),
        }
    }

    pub fn add_opened(self, trial: &mut Trial, opened: Option<BTreeSet<PathBuf>>) {
        if self.request.side.is_head {
            let both = trial.opened_by_builds.take().zip(opened);
            trial.opened_by_builds = both.map(|(earlier, now)| &earlier | &now);
        }
    }

    /// Whether it starts from a clean checkout.
    pub fn is_first(self) -> bool {
        self.before.trial.steps.is_empty()
    }

    pub fn executor(self) -> Executor<'a> {
        Executor { is_live: true, ..Executor::quiet(self.request.context, self.request.side) }
    }
}
