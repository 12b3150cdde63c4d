//! Building each tree once.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use proofrun_core::cli::log;
use proofrun_core::evidence::{Refusal, Trial};
use proofrun_core::git::Git;
use proofrun_core::model::suite::Step;
use proofrun_core::model::verdict::Preparation;
use proofrun_core::{Error, Result};
use serde_json::json;

use super::execute::{self, Executor};
use super::scripts::Scripts;
use super::side::Side;
use crate::sandbox::process::out_of_memory_kills;
use crate::sandbox::{RunContext, RunOptions, Snapshot};
use crate::sync::{both, lock};

/// The builds of one job. A task's attempts share those of the base.
#[derive(Default)]
pub struct Builds {
    slots: Mutex<HashMap<String, Slot>>,
}

/// It is locked while its build is under way.
type Slot = Arc<Mutex<Option<Result<Built>>>>;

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
    /// The build to make anew, even if it has been made before.
    pub again: Option<Step>,
}

impl Builds {
    /// The side after the policy's build and then the preparation's.
    pub fn get(&self, request: BuildRequest<'_>, preparation: &Preparation) -> Result<Built> {
        let (mut key, mut by_policy) = (checkout_key(request.side), self.clean(request)?);
        for scripts in request.side.scripts.layers() {
            if by_policy.passed() {
                key = layer_key(&key, &scripts);
                let layer =
                    BuildRequest { side: &Side { scripts, ..request.side.clone() }, ..request };
                if request.again == Some(Step::PolicyBuild) {
                    lock(&self.slots).remove(&key);
                }
                by_policy = self.once(key.clone(), || layer.policy_build(&by_policy))?;
                if by_policy.timed_out() {
                    return Err(request.timed_out());
                }
            }
        }
        if preparation.build.trim().is_empty() || !by_policy.passed() {
            return Ok(by_policy);
        }
        // A verdict that only changes its probes does not have to be built again.
        let uses_files = preparation.build.contains("PROOFRUN_FILES");
        let files = if uses_files { preparation.files.clone() } else { Vec::new() };
        let own = Preparation { build: preparation.build.clone(), setup: String::new(), files };
        let key = json!([key, own]).to_string();
        if request.again == Some(Step::Build) {
            lock(&self.slots).remove(&key);
        }
        self.once(key, || request.build(Step::Build, &own, by_policy))
    }

    /// Gives the policy's build its first try on both sides at once, since a build seldom keeps
    /// every core busy. Each side's scripts must have one layer.
    ///
    /// The base's try is dropped if either side fails, because blame needs a base that was built
    /// alone, and after the head failed. The head's is dropped only if the machine ran short.
    pub fn try_side_by_side(&self, head: BuildRequest<'_>, base: BuildRequest<'_>) {
        let key = |side: &Side| layer_key(&checkout_key(side), &side.scripts);
        let (head_key, base_key) = (key(head.side), key(base.side));
        if [&head_key, &base_key].iter().any(|key| lock(&self.slots).contains_key(*key)) {
            return;
        }
        let first_try = |request: BuildRequest<'_>| request.policy_build(&self.clean(request)?);
        let passed = |tried: &Result<Built>| tried.as_ref().is_ok_and(Built::passed);
        let kills_before = out_of_memory_kills();
        let (on_base, on_head) = both(
            || first_try(base).ok().filter(|it| it.passed() || it.timed_out()),
            || {
                let on_head = first_try(head);
                base.stop.store(!passed(&on_head), Ordering::Relaxed);
                on_head
            },
        );
        if passed(&on_head) {
            *lock(&self.slot(base_key)) = on_base.map(Ok);
        } else if out_of_memory_kills() != kills_before
            || on_head.as_ref().is_ok_and(Built::reached_limit)
        {
            return log::say("The machine is too small for both builds, so they will take turns.");
        }
        *lock(&self.slot(head_key)) = Some(on_head);
    }

    fn clean(&self, request: BuildRequest<'_>) -> Result<Built> {
        self.once(checkout_key(request.side), || {
            let trial = Trial { opened_by_builds: Some(Default::default()), ..Trial::default() };
            Ok(Built { trial, snapshot: request.side.checkout(request.context, request.git)? })
        })
    }

    /// Whoever asks for a build that is under way waits for it. An error is given out only once.
    pub(super) fn once(&self, key: String, make: impl FnOnce() -> Result<Built>) -> Result<Built> {
        let slot = self.slot(key);
        let mut slot = lock(&slot);
        let built = slot.take().unwrap_or_else(make)?;
        *slot = Some(Ok(built.clone()));
        Ok(built)
    }

    fn slot(&self, key: String) -> Slot {
        lock(&self.slots).entry(key).or_default().clone()
    }
}

fn checkout_key(side: &Side) -> String {
    json!([side.is_head, side.commit, side.trusted]).to_string()
}

fn layer_key(below: &str, scripts: &Scripts) -> String {
    let builds = Vec::from_iter(scripts.builds().iter().map(|it| it.bash));
    format!("{below}{}", json!([builds, scripts.env()]))
}

impl Built {
    fn passed(&self) -> bool {
        self.trial.stopped().is_none()
    }

    fn timed_out(&self) -> bool {
        self.trial.stopped().is_some_and(|(_, it)| it.observed.timed_out())
    }

    fn reached_limit(&self) -> bool {
        self.trial.stopped().is_some_and(|(_, it)| it.refusals.iter().any(Refusal::is_limit))
    }
}

impl BuildRequest<'_> {
    fn policy_build(self, before: &Built) -> Result<Built> {
        self.build(Step::PolicyBuild, &Preparation::default(), before.clone())
    }

    fn timed_out(self) -> Error {
        let error =
            self.context.timed_out(&format!("the policy's build on the {}", self.side.name()));
        if self.side.is_head {
            return error;
        }
        let message = format!("{}, and the base may take half of what is left", error.message);
        let help = "if it hangs there and this change mends that, have a person accept the change; \
            otherwise raise `timeout` or the policy's `limits.minutes`";
        Error::new(error.cause, message, help)
    }

    fn build(self, step: Step, preparation: &Preparation, before: Built) -> Result<Built> {
        let executor = Executor { is_live: true, ..Executor::quiet(self.context, self.side) };
        if executor.scripts(step, preparation).is_empty() {
            return Ok(before);
        }
        let Built { mut trial, snapshot } = before.clone();
        let options = RunOptions { plain_copy: true, ..RunOptions::default() };
        let mut run = executor.start(&snapshot, preparation, options)?;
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
            let is_outdated = run.is_outdated();
            run.close();
            return if is_outdated {
                self.build(step, preparation, before)
            } else {
                Ok(Built { trial, snapshot })
            };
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
