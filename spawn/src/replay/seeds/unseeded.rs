//! Trying the head's setups without a seed's data, as the base's were when they made it.
//!
//! A new installation has no data, and every other run hides that case. It is tried once. If it
//! fails, it becomes part of each later run of those setups on both sides, and is judged with them.

use std::time::Duration;

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::evidence::{Executed, Times, Trial};
use proofrun_core::model::suite::Place;

use super::chain::Seeded;
use super::seed::{SETUPS, Seed};
use crate::replay::execute::{self, Executor, Pace};
use crate::replay::side::Side;
use crate::sandbox::{Data, RunOptions};
use crate::sync::lock;

impl Seeded<'_> {
    /// Completes the trial of a run that had this data. A setup that failed says which data it met.
    pub(in crate::replay) fn try_without(&self, side: &Side, trial: &mut Trial) -> Result<()> {
        if trial.stopped().is_some() {
            if let Some((_, failed)) = trial.steps.last_mut().filter(|_| self.data().is_some()) {
                add_line(failed, "This setup started with the seed's data in $PROOFRUN_DATA.");
            }
            return Ok(());
        }
        let mut before = None;
        for (seed, seeding) in &self.done {
            let memory = &seed.replayer.memory.seedings.works_unseeded;
            let is_due = match lock(memory).get(&seed.key()) {
                None => side.is_head && seeding.on_head.is_none(),
                Some(works) => !works,
            };
            if is_due
                && let Some(without) = seed.try_setups(side, before, seeding.setups_took, trial)?
            {
                if side.is_head {
                    lock(memory).entry(seed.key()).or_insert(without.stopped().is_none());
                }
                if let Some((step, failed)) = without.stopped() {
                    trial.steps.retain(|(other, _)| *other < step);
                    trial.steps.push((step, failed.clone()));
                    trial.checks.clear();
                    trial.failed_project = without.failed_project;
                    return Ok(());
                }
            }
            before = Some(&seeding.data);
        }
        Ok(())
    }
}

impl Seed<'_> {
    /// Runs the setups that come before this seed, if `seeded` has run them all with its data.
    /// `usual` is how long they took when the data was made.
    fn try_setups(
        &self,
        side: &Side,
        data: Option<&Data>,
        usual: Duration,
        seeded: &Trial,
    ) -> Result<Option<Trial>> {
        let Self { replayer, preparation, .. } = self;
        let side = if side.is_head { &replayer.head } else { &replayer.base };
        let quiet = Executor::quiet(replayer.context, side);
        let steps = SETUPS.into_iter().filter(|step| !quiet.scripts(*step, preparation).is_empty());
        let times: Option<Times> = steps
            .map(Place::Step)
            .map(|place| Some((place, usual + seeded.get(place)?.took)))
            .collect();
        let Some(times) = times.filter(|times| !times.is_empty()) else { return Ok(None) };

        log::say(&format!("Trying the setup on the {} without the seed's data.", side.name()));
        let executor = Executor { pace: Some(Pace::patient(&times)), ..quiet };
        let built = replayer.build(side, preparation)?;
        let options = RunOptions { plain_copy: true, data, ..RunOptions::default() };
        let mut run = executor.start(&built.snapshot, preparation, options)?;
        let mut trial = Trial::default();
        for step in SETUPS {
            executor.step(&mut run, step, preparation, &mut trial)?;
        }
        execute::add_logs_of_failed_setup(&mut run, &mut trial);
        run.close();
        if let Some((_, last)) = trial.steps.last_mut() {
            add_line(last, "This setup started without the seed's data in $PROOFRUN_DATA.");
        }
        Ok(Some(trial))
    }
}

fn add_line(executed: &mut Executed, sentence: &str) {
    let output = &mut executed.observed.output;
    if !output.is_empty() && !output.ends_with('\n') {
        output.push('\n');
    }
    *output += &format!("[{sentence}]\n");
}
