//! Running a suite on the probed tree.

use std::sync::Arc;

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::evidence::Trial;
use proofrun_core::model::suite::{Step, Suite};

use super::building::hide_from_git;
use crate::replay::execute::{Executor, Pace, times_of};
use crate::replay::replayer::Replayer;
use crate::sandbox::RunOptions;

impl Replayer<'_> {
    /// `head` is a run of the same suite with no probes.
    pub(in crate::replay) fn run_with_probes(&self, suite: &Suite, head: &Trial) -> Result<Trial> {
        let snapshot = match self.build_probed(&suite.preparation, &Arc::default())? {
            Ok(snapshot) => snapshot,
            Err(failure) => return Ok(Trial { steps: vec![*failure], ..Trial::default() }),
        };
        log::say("Running that with probes, to see which changed lines it runs.");
        let usual = times_of(head);
        let executor = Executor { pace: Some(Pace::patient(&usual)), ..self.probed_executor()? };
        let seeded = self.seeded(&self.head, suite)?;
        let options = RunOptions { takes_hits: true, data: seeded.data(), ..self.options() };
        let mut run = executor.start(&snapshot, &suite.preparation, options)?;
        hide_from_git(&mut run, self.probed()?)?;
        let mut trial = Trial::default();
        for step in [Step::PolicySetup, Step::Setup] {
            executor.step(&mut run, step, &suite.preparation, &mut trial)?;
        }
        executor.checks(&mut run, suite, suite.checks.len(), &mut trial, |_, _| false)?;
        run.close();
        Ok(trial)
    }
}
