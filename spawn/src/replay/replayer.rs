//! Running a plan on the head or on the base of one change.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::git::Git;
use proofrun_core::model::history::{CheckId, History};
use proofrun_core::model::record::{Source, Subject};
use proofrun_core::model::verdict::{CheckResult, Preparation};
use serde_json::json;

use super::builds::{BuildRequest, Builds, Built};
use super::execute::{self, Executor, Pace};
use super::observations::Observations;
use super::side::Side;
use super::trial::{Plan, Step, Trial};
use crate::sandbox::{Run, RunContext, RunOptions};
use crate::sync::lock;

/// A command that passed on the head has hung once it takes this many times as long elsewhere,
const PATIENCE_FACTOR: u32 = 3;
/// and this much more.
const PATIENCE_SLACK: Duration = Duration::from_secs(10);

/// Clones share their history and their observations.
#[derive(Clone)]
pub struct Replayer<'a> {
    pub context: &'a RunContext,
    pub git: &'a Git,
    pub builds: &'a Builds,
    pub subject: Subject,
    pub head: Side,
    pub base: Side,
    /// Why checks are not run on the base, if they are not.
    pub base_skipped: Option<&'static str>,
    /// The change's paths.
    pub paths: &'a [String],
    pub history: Arc<Mutex<History>>,
    /// What each verdict's evidence was seen to do, so that the same evidence is not run twice.
    pub observations: Arc<Mutex<HashMap<String, Observations>>>,
}

impl<'a> Replayer<'a> {
    pub fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.history)
    }

    /// The same, with these projects built. If there is only one, its setup runs as well.
    pub fn for_projects(&self, projects: &[String]) -> Self {
        let mut replayer = self.clone();
        for side in [&mut replayer.head, &mut replayer.base] {
            side.scripts = side.scripts.for_projects(projects);
        }
        replayer
    }

    /// The policy's hash already covers the order of its own checks.
    pub(super) fn check_ids(&self, plan: Plan<'_>) -> Vec<CheckId> {
        // The same command is another check when another project has been started.
        let mut preparation = plan.preparation.clone();
        preparation.setup += self.head.scripts.started().unwrap_or_default();
        let mut conditions = json!([self.subject.tree, self.subject.policy, self.subject.preview]);
        // It is no flake if a check passes once a file that the change adds has been fetched.
        let is_checked_out = self.context.checkout(&self.head.commit).is_ok();
        if is_checked_out && self.context.require_blamable().is_err() {
            conditions = json!([conditions, "not fetched"]);
        }
        let id = |(index, check)| {
            let before = if plan.source == Source::Policy { 0 } else { index };
            CheckId::new(&conditions, &preparation, &plan.checks[..before], check)
        };
        plan.checks.iter().enumerate().map(id).collect()
    }

    pub fn build(&self, side: &Side, preparation: &Preparation) -> Result<Built> {
        self.build_until(side, preparation, &Arc::default())
    }

    /// The same, but abandoned once `stop` is set.
    pub fn build_until(
        &self,
        side: &Side,
        preparation: &Preparation,
        stop: &Arc<AtomicBool>,
    ) -> Result<Built> {
        // The base is built between the head's two tries, so that an outage which ends meanwhile
        // is not taken for a regression. An error here comes again when the base is needed.
        let before_retry = &|| {
            if side.is_head && self.context.policy.base {
                let _ = self.build_until(&self.base, &Preparation::default(), stop);
            }
        };
        let Self { context, git, paths: watched, .. } = *self;
        let request = BuildRequest { context, git, side, watched, stop, before_retry };
        let built = self.builds.get(request, preparation)?;
        // One project's broken build on the base must not hide what another project does there.
        let broken = built.trial.failed_project.as_ref().filter(|_| !side.is_head);
        match broken.and_then(|project| side.scripts.without(project)) {
            Some(scripts) => self.build_until(&Side { scripts, ..side.clone() }, preparation, stop),
            None => Ok(built),
        }
    }

    /// Starts on both sides' builds at once, if they cannot disturb each other. What comes of it is
    /// learned when a build is asked for.
    pub fn build_side_by_side(&self) {
        let has_build = !self.head.scripts.builds().is_empty();
        if !has_build || self.base_skipped.is_some() || !self.context.is_parallel() {
            return;
        }
        let Self { context, git, paths: watched, .. } = *self;
        let (side, stop, before_retry) = (&self.head, &Arc::default(), &|| ());
        let head = BuildRequest { context, git, side, watched, stop, before_retry };
        let base = BuildRequest { side: &self.base, stop: &Arc::default(), ..head };
        self.builds.try_side_by_side(head, base);
    }

    /// A run for an agent to explore: built, and with the policy's setup done, as a replay has it.
    /// The trial says whether those steps worked.
    pub fn explore(
        &self,
        side: &Side,
        preparation: &Preparation,
        options: RunOptions<'_>,
    ) -> Result<(Run<'a>, Trial)> {
        let Built { mut trial, snapshot } = self.build(side, preparation)?;
        let executor = Executor::quiet(self.context, side);
        let options = RunOptions { plain_copy: true, ..options };
        let mut run = side.start(self.context, &snapshot, preparation, options)?;
        executor.step(&mut run, Step::PolicySetup, preparation, &mut trial)?;
        Ok((run, trial))
    }

    /// The run whose results are reported. It shows its output, watches files and saves artifacts.
    pub fn first_on_head(&self, plan: Plan<'_>) -> Result<Trial> {
        let executor = Executor { is_live: true, ..Executor::quiet(self.context, &self.head) };
        let Built { mut trial, snapshot } = self.build(&self.head, plan.preparation)?;
        if trial.stopped().is_some() {
            execute::mark_rest_not_run(plan, &mut trial);
            return Ok(trial);
        }
        let mut run = executor.start(&snapshot, plan.preparation, RunOptions::default())?;
        run.touched();
        run.watch_opens(self.paths);
        executor.step(&mut run, Step::PolicySetup, plan.preparation, &mut trial)?;
        if trial.stopped().is_none() {
            execute::refuse_altered(&mut run)?;
        }
        executor.step(&mut run, Step::Setup, plan.preparation, &mut trial)?;
        executor
            .checks(&mut run, plan, &mut trial, |at, it| execute::hangs(&plan.checks[at], it))?;
        trial.opened = run.opened();
        match plan.source {
            Source::Policy if trial.stopped().is_none() => execute::refuse_altered(&mut run)?,
            Source::Policy => {}
            Source::Agent => trial.touched.extend(run.touched()),
        }
        trial.saved = run.save_artifacts()?;
        run.close();
        self.keep_policy_artifacts(&self.head, plan, &trial)?;
        for (check, executed) in plan.checks.iter().zip(&trial.checks).filter(|(_, it)| it.ran()) {
            let result = match check.result {
                _ if executed.observed.passed() => "pass",
                CheckResult::Note => "note",
                CheckResult::Pass | CheckResult::Fail => "FAIL",
            };
            log::say(&format!("  {result} {}", check.name));
        }
        Ok(trial)
    }

    /// Any other run of a plan that has run on the head as `first`.
    pub(super) fn again(&self, side: &Side, plan: Plan<'_>, first: &Trial) -> Result<Trial> {
        // On the head, a command that failed early may pass this time, and take any time to do so.
        let is_paced = !side.is_head || first.all_passed();
        let pace = Pace { like: first, factor: PATIENCE_FACTOR, slack: PATIENCE_SLACK };
        let executor =
            Executor { pace: is_paced.then_some(pace), ..Executor::quiet(self.context, side) };
        let Built { mut trial, snapshot } = self.build(side, plan.preparation)?;
        if trial.stopped().is_some() {
            execute::mark_rest_not_run(plan, &mut trial);
            return Ok(trial);
        }
        let mut run = executor.start(&snapshot, plan.preparation, RunOptions::default())?;
        for step in [Step::PolicySetup, Step::Setup] {
            executor.step(&mut run, step, plan.preparation, &mut trial)?;
        }
        executor.checks(&mut run, plan, &mut trial, |_, _| false)?;
        if !side.is_head {
            trial.saved = run.save_artifacts()?;
        }
        run.close();
        // A command that the job's own limit cut short has not been seen to hang.
        self.context.remaining().map(|_| trial)
    }

    /// Runs a plan on the base. Much follows from the policy's setup failing there, so that is
    /// believed only if it happens twice.
    pub(super) fn on_base(&self, plan: Plan<'_>, head: &Trial) -> Result<Trial> {
        let mut trial = self.again(&self.base, plan, head)?;
        if matches!(trial.stopped(), Some((Step::PolicySetup, setup)) if setup.observed.failed()) {
            trial = self.again(&self.base, plan, head)?;
        }
        self.keep_policy_artifacts(&self.base, plan, &trial)?;
        Ok(trial)
    }

    /// An agent's artifacts are not kept here, because its verdict may yet be refused.
    fn keep_policy_artifacts(&self, side: &Side, plan: Plan<'_>, trial: &Trial) -> Result<()> {
        match plan.source {
            Source::Policy => {
                self.context.keep_artifacts(&trial.saved, &format!("{}/policy", side.name()))
            }
            Source::Agent => Ok(()),
        }
    }
}
