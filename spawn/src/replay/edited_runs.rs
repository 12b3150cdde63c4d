//! Running a verdict's evidence on the head with one file edited.
//!
//! The edit is made on the built snapshot, and the builds are repeated if they opened the file. Some
//! builds, such as `mkdir out`, fail the second time whatever was edited. So a failure after a
//! repeated build counts only once something shows that the edit caused it.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use proofrun_core::evidence::{Executed, Trial};
use proofrun_core::model::reach::Unmeasured;
use proofrun_core::model::record::Observed;
use proofrun_core::model::suite::{Step, Suite};
use proofrun_core::{Cause, Result};

use super::execute::{Executor, Pace, times_of};
use super::replayer::Replayer;
use super::spoil::has_complaint;
use crate::sandbox::{FileEdit, Snapshot};
use crate::stopwatch::Activity;

/// What the evidence did with a file edited.
#[derive(Clone)]
pub enum Effect {
    /// A build or a setup failed.
    StepFails(Step),
    /// The check at this place in the suite failed or hung.
    CheckFails(usize, Observed),
    Works,
    Unknown(Unmeasured),
}

impl Effect {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::StepFails(_) | Self::CheckFails(..))
    }

    /// Whether a parser complained of spoiled text, so that the edit is surely the cause.
    pub fn is_complaint(&self) -> bool {
        matches!(self, Self::CheckFails(_, observed) if observed.failed() && has_complaint(observed))
    }

    /// Whether this run got past the command at which `other` failed.
    pub fn got_further_than(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::StepFails(step), Self::StepFails(earlier)) => step > earlier,
            (Self::CheckFails(place, _), Self::CheckFails(earlier, _)) => place > earlier,
            (Self::CheckFails(..), Self::StepFails(_)) => true,
            (Self::Works, other) => other.is_failure(),
            _ => false,
        }
    }
}

pub struct EditedRuns<'a> {
    replayer: &'a Replayer<'a>,
    suite: &'a Suite,
    head: &'a Trial,
    /// Whether each check counts.
    evidence: &'a [bool],
    deadline: Instant,
    pub built: Snapshot,
    /// A clean checkout, if builds cannot be repeated on `built`.
    clean: OnceLock<Result<Option<Snapshot>>>,
    rebuilds: AtomicUsize,
}

impl<'a> EditedRuns<'a> {
    pub fn new(
        replayer: &'a Replayer<'a>,
        suite: &'a Suite,
        head: &'a Trial,
        evidence: &'a [bool],
        deadline: Instant,
    ) -> Result<Self> {
        let built = replayer.build(&replayer.head, &suite.preparation)?.snapshot;
        let (clean, rebuilds) = Default::default();
        Ok(Self { replayer, suite, head, evidence, deadline, built, clean, rebuilds })
    }

    /// From now on, a file that the builds opened is edited in a clean checkout. False if that was so
    /// already.
    pub fn switch_to_clean_checkout(&mut self) -> bool {
        let was_clean = matches!(self.clean.take(), Some(Ok(Some(_))));
        let Replayer { context, git, head, .. } = self.replayer;
        self.clean = head.checkout(context, git).map(Some).into();
        !was_clean
    }

    /// How many runs have repeated the builds.
    pub fn rebuilds(&self) -> usize {
        self.rebuilds.load(Ordering::Relaxed)
    }

    /// `is_explained` says whether the edit is known to be the cause of a failure. If it is not, and
    /// the builds were repeated, they are tried once with no edit.
    pub fn effect(
        &self,
        path: &Path,
        edits: impl FnOnce() -> Result<Vec<FileEdit>>,
        is_explained: impl FnOnce(&Effect) -> bool,
    ) -> Result<Effect> {
        if Instant::now() >= self.deadline {
            return Ok(Effect::Unknown(Unmeasured::OutOfTime));
        }
        let (Replayer { context, git, head, .. }, edits) = (self.replayer, edits()?);
        let rebuilds = self.head.builds_may_open(path);
        let run_on = |from: &Snapshot| self.run(&context.edit(from, &edits)?, rebuilds, Some(path));
        let needs_clean = || self.clean.get()?.as_ref().ok()?.as_ref();
        if let Some(clean) = needs_clean().filter(|_| rebuilds) {
            return run_on(clean);
        }
        let effect = run_on(&self.built)?;
        if !rebuilds || !effect.is_failure() || is_explained(&effect) && needs_clean().is_none() {
            return Ok(effect);
        }
        let clean = self.clean.get_or_init(|| match self.run(&self.built, true, None)? {
            Effect::Works => Ok(None),
            _ => head.checkout(context, git).map(Some),
        });
        clean.clone()?.as_ref().map_or(Ok(effect), run_on)
    }

    fn run(&self, snapshot: &Snapshot, rebuilds: bool, edited: Option<&Path>) -> Result<Effect> {
        self.rebuilds.fetch_add(rebuilds.into(), Ordering::Relaxed);
        match self.attempt(snapshot, rebuilds, edited) {
            Err(it) if it.cause == Cause::Timeout => Ok(Effect::Unknown(Unmeasured::OutOfTime)),
            effect => effect,
        }
    }

    fn attempt(&self, from: &Snapshot, rebuilds: bool, edited: Option<&Path>) -> Result<Effect> {
        let Self { replayer, suite, head, evidence, deadline, .. } = *self;
        let usual = times_of(head);
        let executor = Executor {
            pace: Some(Pace::brisk(&usual)),
            deadline: Some(deadline),
            ..Executor::quiet(replayer.context, &replayer.head)
        };
        let mut run = executor.start(from, &suite.preparation, replayer.options())?;
        let mut trial = Trial::default();
        if let Some(path) = edited {
            run.execute(hiding_from_git(path).as_str().into())?;
        }
        run.touched();
        for step in [Step::PolicyBuild, Step::Build, Step::PolicySetup, Step::Setup] {
            if rebuilds || !step.is_build() {
                let activity = if step.is_build() { Activity::Building } else { Activity::Checks };
                let _lap = replayer.context.stopwatch.start(activity);
                executor.step(&mut run, step, &suite.preparation, &mut trial)?;
            }
        }
        let breaks = |place: usize, it: &Executed| evidence[place] && !it.observed.passed();
        executor.checks(&mut run, suite, suite.checks.len(), &mut trial, breaks)?;
        let is_cut_short = Instant::now() >= deadline;
        let is_generated = run.touched().iter().any(|path| Some(Path::new(path)) == edited);
        run.close();
        let failed = trial.checks.iter().enumerate().find(|(place, it)| breaks(*place, it));
        Ok(match (failed, trial.stopped()) {
            (None, None) if is_generated => Effect::Unknown(Unmeasured::Generated),
            (None, None) => Effect::Works,
            _ if is_cut_short => Effect::Unknown(Unmeasured::OutOfTime),
            (_, Some((step, _))) => Effect::StepFails(step),
            (Some((place, check)), None) => Effect::CheckFails(place, check.observed.clone()),
        })
    }
}

/// Bash that has git take a file for unchanged. Otherwise a build that asks whether the tree is
/// clean, as `git describe --dirty` does, would notice every edit without using the file.
fn hiding_from_git(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    let escaped: String = bytes.map(|byte| format!("\\x{byte:02x}")).collect();
    format!("git update-index --assume-unchanged -- $'{escaped}'")
}
