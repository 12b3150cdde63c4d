//! The two sides of one change, and their builds.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::Scope;

use proofrun_core::Result;
use proofrun_core::evidence::{Conditions, NoBase, Trial};
use proofrun_core::git::Git;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::suite::{Step, Suite, Version};
use proofrun_core::model::verdict::Preparation;

use super::builds::{BuildRequest, Builds, Built, Demand};
use super::execute::Executor;
use super::probed_tree::{Probed, ProbedBuild};
use super::seedings::Seedings;
use super::side::Side;
use crate::difference::Recordings;
use crate::sandbox::artifacts::Saved;
use crate::sandbox::{Run, RunContext, RunOptions, Snapshot};
use crate::stopwatch::Activity;

/// Clones share their memory.
#[derive(Clone)]
pub struct Replayer<'a> {
    pub context: &'a RunContext,
    pub git: &'a Git,
    pub builds: &'a Builds,
    pub head: Side,
    pub base: Side,
    pub no_base: Option<NoBase>,
    /// The policy as the change would leave it, if the change edits it.
    pub own_policy: Option<&'a Policy>,
    /// The change's paths, and those of them that are tests.
    pub paths: &'a [String],
    pub test_files: Vec<String>,
    /// Why the head must be built from nothing, if it must.
    pub why_clean: Option<&'static str>,
    /// Whether it builds ahead of need, so that nobody waits for it.
    pub is_ahead: bool,
    pub memory: Arc<Memory>,
}

/// What a replayer keeps from one run to the next, besides its builds.
#[derive(Default)]
pub struct Memory {
    /// What each run that a report may show has saved, and the subfolders in which that is kept already.
    pub(super) saved: Mutex<Vec<(Saved, Vec<String>)>>,
    pub(super) recordings: Recordings,
    /// By the evidence that they are about, so that the same evidence is not run twice.
    pub(super) controls: Mutex<HashMap<String, Vec<Trial>>>,
    pub(super) probed_runs: Mutex<HashMap<String, Trial>>,
    pub(super) probed: OnceLock<Result<Probed>>,
    /// It is locked while one is under way.
    pub(super) probed_builds: Mutex<HashMap<String, ProbedBuild>>,
    pub(super) seedings: Seedings,
    /// The software has done something that works only in a plain copy.
    pub(super) needs_plain_copy: AtomicBool,
    pub(super) spoiled: OnceLock<Result<Snapshot>>,
    /// A build of the head has reached beyond its run, or tried to.
    pub(super) head_used_network: AtomicBool,
    /// A build of the head has been stored, so one of the base could be.
    head_is_stored: AtomicBool,
    /// What the log said of the last run.
    pub(super) announced: Mutex<String>,
}

impl<'a> Replayer<'a> {
    /// The same with this version of the policy on the head, and with these projects built. If
    /// there is only one, its setup runs as well.
    pub fn with(&self, version: Version, projects: &[String]) -> Self {
        let mut replayer = self.clone();
        if version == Version::Own {
            let own = self.own_policy.unwrap_or(&self.context.policy);
            replayer.head = Side::head(&self.head.commit, None, &self.head.scripts.under(own));
            replayer.base.scripts = self.base.scripts.with_seeds_of(&replayer.head.scripts);
        }
        for side in [&mut replayer.head, &mut replayer.base] {
            side.scripts = side.scripts.for_projects(projects);
        }
        replayer
    }

    pub fn conditions(&self) -> Conditions {
        Conditions {
            no_base: self.no_base,
            shares_state: !self.context.is_parallel(),
            changes_tests: !self.test_files.is_empty(),
            changes_only_tests: (self.context.policy.software_among(self.paths))
                .is_ok_and(|paths| paths.iter().all(|path| self.test_files.contains(path))),
        }
    }

    /// The options for a run that the judge has not asked for, such as a control.
    pub(super) fn options(&self) -> RunOptions<'static> {
        let plain_copy = self.memory.needs_plain_copy.load(Ordering::Relaxed);
        RunOptions { plain_copy, ..RunOptions::default() }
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
        self.build_as(side, preparation, stop, Demand::default())
    }

    /// The same, but only certain builds will do.
    pub(super) fn build_as(
        &self,
        side: &Side,
        preparation: &Preparation,
        stop: &Arc<AtomicBool>,
        demand: Demand,
    ) -> Result<Built> {
        let _lap = (!self.is_ahead).then(|| self.context.stopwatch.start(Activity::Building));
        let clean = demand.clean.or(self.why_clean.filter(|_| side.is_head));
        let request =
            BuildRequest { demand: Demand { clean, ..demand }, ..self.request(side, stop) };
        let built = self.builds.get(request, preparation)?;
        if side.is_head {
            self.memory.head_used_network.fetch_or(built.used_network, Ordering::Relaxed);
            self.memory.head_is_stored.fetch_or(built.is_stored, Ordering::Relaxed);
        }
        // One project's broken build on the base must not hide what another project does there.
        let broken = built.trial.failed_project.as_ref().filter(|_| !side.is_head);
        match broken.and_then(|project| side.scripts.without(project)) {
            Some(scripts) => {
                self.build_as(&Side { scripts, ..side.clone() }, preparation, stop, demand)
            }
            None => Ok(built),
        }
    }

    fn request<'r>(&'r self, side: &'r Side, stop: &'r Arc<AtomicBool>) -> BuildRequest<'r> {
        let Self { context, git, paths: watched, .. } = *self;
        let (base, demand) = (&self.base.commit, Demand::default());
        BuildRequest { context, git, side, base, watched, stop, yields: false, demand }
    }

    /// Builds the base with what the head leaves of the machine, if the two cannot disturb each
    /// other. What comes of it is learned when that build is asked for.
    pub fn build_base_meanwhile<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let has_build = !self.base.scripts.builds().is_empty();
        if !has_build || self.no_base.is_some() || !self.context.is_parallel() {
            return;
        }
        let stop = self.builds.background.begin();
        scope.spawn(move || {
            let request = BuildRequest { yields: true, ..self.request(&self.base, &stop) };
            let _ = self.builds.get(request, &Preparation::default());
            self.builds.background.end();
        });
    }

    pub fn is_building_base(&self) -> bool {
        self.builds.background.is_running()
    }

    pub fn stop_building_base(&self) {
        self.builds.background.stop();
    }

    /// Whether a clean build of the base would give later changes a `cache` that they lack.
    pub fn would_fill_cache(&self) -> bool {
        let is_built = self.no_base != Some(NoBase::Policy);
        is_built && self.request(&self.base, &Arc::default()).would_fill_cache().unwrap_or(false)
    }

    pub fn has_stored_head(&self) -> bool {
        self.memory.head_is_stored.load(Ordering::Relaxed)
    }

    /// Makes sure that this job has built the base from nothing, which stores it as a clean build.
    pub fn fill_cache(&self) -> Result<Built> {
        let demand = Demand { clean: Some("later builds will start from it"), ..Demand::default() };
        self.build_as(&self.base, &Preparation::default(), &Arc::default(), demand)
    }

    /// A run for an agent to explore: built, seeded and with the policy's setup done, as a replay has it.
    /// The trial says whether those steps worked.
    pub fn explore(
        &self,
        side: &Side,
        preparation: &Preparation,
        options: RunOptions<'_>,
    ) -> Result<(Run<'a>, Trial)> {
        let _lap = self.context.stopwatch.start(Activity::Checks);
        let Built { mut trial, snapshot, .. } = self.build(side, preparation)?;
        let executor = Executor::quiet(self.context, side);
        let seeded = self.seeded(side, &Suite::default())?;
        seeded.add_to(&mut trial);
        let options = RunOptions { plain_copy: true, data: seeded.data(), ..options };
        let mut run = side.start(self.context, &snapshot, preparation, options)?;
        executor.step(&mut run, Step::PolicySetup, preparation, &mut trial)?;
        Ok((run, trial))
    }
}
