//! Building each tree once.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use proofrun_core::cli::log;
use proofrun_core::git::Git;
use proofrun_core::model::verdict::Preparation;
use proofrun_core::{Cause, Error, Result};
use serde_json::json;

use super::execute::{self, Executor};
use super::side::Side;
use super::trial::{Step, Trial, account};
use crate::sandbox::{RunContext, RunOptions, Snapshot};

/// The builds of one job. A task's attempts share those of the base.
#[derive(Default)]
pub struct Builds(Mutex<HashMap<String, Arc<Mutex<Option<Built>>>>>);

#[derive(Clone)]
pub struct Built {
    /// What its steps did. It has no checks.
    pub trial: Trial,
    /// The files that the steps which passed have left.
    pub snapshot: Snapshot,
}

/// What to build.
#[derive(Clone, Copy)]
pub struct BuildRequest<'a> {
    pub context: &'a RunContext,
    pub git: &'a Git,
    pub side: &'a Side,
    /// The files whose being opened is noted.
    pub watched: &'a [String],
    /// Set from another thread, this abandons the build.
    pub stop: &'a Arc<AtomicBool>,
    /// Called when the policy's build has failed, before it is tried again.
    pub before_retry: &'a dyn Fn(),
}

impl Builds {
    /// The side after the policy's build and then the preparation's.
    pub fn get(&self, request: BuildRequest<'_>, preparation: &Preparation) -> Result<Built> {
        let Side { is_head, commit, trusted, scripts } = request.side;
        let mut key = json!([is_head, commit, trusted]);
        let mut by_policy = self.once(key.to_string(), || request.clean())?;
        for scripts in scripts.layers() {
            if by_policy.trial.stopped().is_none() {
                key = json!([key, Vec::from_iter(scripts.builds().iter().map(|it| it.bash))]);
                let layer =
                    BuildRequest { side: &Side { scripts, ..request.side.clone() }, ..request };
                by_policy = self.once(key.to_string(), || layer.policy_build(&by_policy))?;
            }
        }
        if preparation.build.trim().is_empty() || by_policy.trial.stopped().is_some() {
            return Ok(by_policy);
        }
        // A verdict that only changes its probes does not have to be built again.
        let uses_files = preparation.build.contains("PROOFRUN_FILES");
        let files = if uses_files { preparation.files.clone() } else { Vec::new() };
        let own = Preparation { build: preparation.build.clone(), setup: String::new(), files };
        self.once(json!([key, own]).to_string(), || request.build(Step::Build, &own, by_policy))
    }

    /// Whoever asks for a build that is under way waits for it. An error is not remembered.
    pub(super) fn once(&self, key: String, make: impl FnOnce() -> Result<Built>) -> Result<Built> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.entry(key).or_default().clone();
        drop(slots);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some(built) => Ok(built.clone()),
            None => Ok(slot.insert(make()?).clone()),
        }
    }
}

impl BuildRequest<'_> {
    fn clean(self) -> Result<Built> {
        let trial = Trial { opened_by_builds: Some(Default::default()), ..Trial::default() };
        Ok(Built { trial, snapshot: self.side.checkout(self.context, self.git)? })
    }

    /// A build that fails is tried once more, so that a registry's bad moment blames nobody.
    fn policy_build(self, before: &Built) -> Result<Built> {
        let attempt = || self.build(Step::PolicyBuild, &Preparation::default(), before.clone());
        let first = attempt()?;
        let Some((step, failure)) = first.trial.stopped() else { return Ok(first) };
        if failure.observed.timed_out() {
            return Err(self.context.timed_out(&format!(
                "{} on the {}",
                step.name(),
                self.side.name()
            )));
        }
        (self.before_retry)();
        log::say("Building again, in case that was a flake.");
        let second = attempt()?;
        if self.side.is_head && second.trial.stopped().is_none() {
            let account = account(&failure.observed);
            let message =
                format!("the policy's build is flaky: it failed in one of two runs. {account}");
            return Err(Error::new(
                Cause::Flaky,
                message,
                "run the job again, and make it dependable",
            ));
        }
        Ok(second)
    }

    fn build(self, step: Step, preparation: &Preparation, before: Built) -> Result<Built> {
        let executor = Executor { is_live: true, ..Executor::quiet(self.context, self.side) };
        if executor.scripts(step, preparation).is_empty() {
            return Ok(before);
        }
        let Built { mut trial, snapshot } = before;
        let mut run = executor.start(&snapshot, preparation, RunOptions::default())?;
        run.stop = self.stop.clone();
        if self.side.is_head {
            run.touched();
            run.watch_opens(self.watched);
        }
        executor.step(&mut run, step, preparation, &mut trial)?;
        if self.stop.load(Ordering::Relaxed) {
            return Err(Error::system("the build was no longer needed"));
        }
        if trial.stopped().is_some() {
            run.close();
            return Ok(Built { trial, snapshot });
        }
        if self.side.is_head {
            let opened = trial.opened_by_builds.take().zip(run.opened());
            trial.opened_by_builds = opened.map(|(earlier, now)| &earlier | &now);
            match step {
                Step::PolicyBuild => execute::refuse_altered(&mut run)?,
                _ => trial.touched = run.touched(),
            }
        }
        Ok(Built { trial, snapshot: run.into_snapshot()? })
    }
}
