//! Building the probed tree.
//!
//! Probes are put into the head's built snapshot, and a build is repeated there only if it opened
//! a probed file. Some builds fail over their own output, and some keep that output without looking
//! at its source. Those are made again from where they first started.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use proofrun_core::cli::log;
use proofrun_core::evidence::{Executed, Trial};
use proofrun_core::model::suite::Step;
use proofrun_core::model::verdict::Preparation;
use proofrun_core::{Error, Result};
use serde_json::json;

use crate::replay::builds::Built;
use crate::replay::execute::Executor;
use crate::replay::probed_tree::{Probed, ProbedBuild};
use crate::replay::replayer::Replayer;
use crate::sandbox::{Run, RunOptions, Snapshot};
use crate::stopwatch::Activity;
use crate::sync::lock;

/// One build that has to be made with probes.
struct Repeat<'a> {
    step: Step,
    preparation: &'a Preparation,
    probed: &'a Probed,
    stop: &'a Arc<AtomicBool>,
}

impl Replayer<'_> {
    /// Builds the probed tree as far as the policy's build, unless `stop` is set first.
    pub fn build_probed_ahead(&self, stop: &Arc<AtomicBool>) -> Result<()> {
        if self.context.preview.is_none() && self.context.is_parallel() {
            self.build_probed(&Preparation::default(), stop).map(drop)?;
        }
        Ok(())
    }

    /// How the policy's build fails with probes in some of the head's files, if it does.
    pub fn try_probes(&self) -> Result<Option<Executed>> {
        let (probed, preparation) = (&self.probed_sample()?, &Preparation::default());
        if probed.edits.is_empty() {
            return Ok(None);
        }
        let repeat = Repeat { step: Step::PolicyBuild, preparation, probed, stop: &Arc::default() };
        let built = self.build(&self.head, preparation)?;
        let outcome =
            self.repeat(&repeat, &built, || self.head.checkout(self.context, self.git))?;
        Ok(outcome.err().map(|failure| failure.1))
    }

    pub(super) fn build_probed(
        &self,
        preparation: &Preparation,
        stop: &Arc<AtomicBool>,
    ) -> Result<ProbedBuild> {
        let (probed, policys) = (self.probed()?, &Preparation::default());
        let (first, whole) =
            (self.build(&self.head, policys)?, self.build(&self.head, preparation)?);
        if !has_opened(&whole, probed) {
            return self.context.edit(&whole.snapshot, &probed.edits).map(Ok);
        }
        let own = Repeat { step: Step::Build, preparation, probed, stop };
        if !has_opened(&first, probed) {
            return self.once(&own, || self.repeat(&own, &whole, || Ok(first.snapshot.clone())));
        }
        let policy = Repeat { step: Step::PolicyBuild, preparation: policys, probed, stop };
        let clean = || self.head.checkout(self.context, self.git);
        match self.once(&policy, || self.repeat(&policy, &first, clean))? {
            Ok(snapshot) if !preparation.build.trim().is_empty() => {
                self.once(&own, || Ok(self.make(&own, &snapshot)?.0))
            }
            outcome => Ok(outcome),
        }
    }

    /// Whoever asks for a build that is under way waits for it.
    fn once(
        &self,
        repeat: &Repeat<'_>,
        make: impl FnOnce() -> Result<ProbedBuild>,
    ) -> Result<ProbedBuild> {
        let _lap = (!self.is_ahead).then(|| self.context.stopwatch.start(Activity::Building));
        let own = repeat.preparation.as_built();
        let key = json!([self.head.trusted, self.head.scripts.build_key(), own]).to_string();
        let mut all = lock(&self.memory.probed_builds);
        if let Some(known) = all.get(&key) {
            return Ok(known.clone());
        }
        let outcome = make()?;
        Ok(all.entry(key).or_insert(outcome).clone())
    }

    /// Repeats a build on what it has `built`, or failing that on what it started from.
    fn repeat(
        &self,
        repeat: &Repeat<'_>,
        built: &Built,
        start: impl FnOnce() -> Result<Snapshot>,
    ) -> Result<ProbedBuild> {
        let with_probes = |snapshot: &Snapshot| self.context.edit(snapshot, &repeat.probed.edits);
        let (outcome, opened) = self.make(repeat, &with_probes(&built.snapshot)?)?;
        let is_missed = |path: &Path| {
            let opened_at_first = built.trial.opened_by_builds.as_ref();
            opened_at_first.is_some_and(|it| it.contains(path)) && !opened.contains(path)
        };
        let why = match &outcome {
            Ok(_) if repeat.probed.paths().any(is_missed) => "did not read every probed file",
            Err(failure) if !failure.1.observed.timed_out() => "failed",
            _ => return Ok(outcome),
        };
        log::say(&format!(
            "The build {why} when it started from its own output, so it will start afresh."
        ));
        Ok(self.make(repeat, &with_probes(&start()?)?)?.0)
    }

    /// Also returns the probed files that the build opened.
    fn make(
        &self,
        repeat: &Repeat<'_>,
        from: &Snapshot,
    ) -> Result<(ProbedBuild, BTreeSet<PathBuf>)> {
        let Repeat { step, preparation, probed, stop } = *repeat;
        log::say(&format!("Running {} on the head with probes.", step.name()));
        let executor = self.probed_executor()?;
        let options =
            RunOptions { plain_copy: true, yields: self.is_ahead, ..RunOptions::default() };
        let mut run = executor.start(from, preparation, options)?;
        run.stop = stop.clone();
        hide_from_git(&mut run, probed)?;
        run.watch_opens(&Vec::from_iter(probed.paths()));
        let mut trial = Trial::default();
        executor.step(&mut run, step, preparation, &mut trial)?;
        if stop.load(Ordering::Relaxed) {
            return Err(Error::system("the build was no longer needed"));
        }
        let opened = run.opened().unwrap_or_default();
        if let Some((step, failed)) = trial.stopped() {
            run.close();
            return Ok((Err(Box::new((step, failed.clone()))), opened));
        }
        Ok((Ok(run.into_snapshot()?), opened))
    }

    /// A command that hangs on the probed tree leaves the job time to say so.
    pub(super) fn probed_executor(&self) -> Result<Executor<'_>> {
        let deadline = Some(std::time::Instant::now() + self.context.remaining()? / 2);
        Ok(Executor { deadline, ..Executor::quiet(self.context, &self.head) })
    }
}

/// Whether a build opened a probed file, or may have.
fn has_opened(built: &Built, probed: &Probed) -> bool {
    let opened = built.trial.opened_by_builds.as_ref();
    probed.paths().any(|path| opened.is_none_or(|opened| opened.contains(path)))
}

/// Has git take the probed files for unchanged, since a build or a check may want a clean tree.
pub(super) fn hide_from_git(run: &mut Run<'_>, probed: &Probed) -> Result<()> {
    run.execute_with_paths("git update-index --assume-unchanged -z --stdin", probed.paths())
}
