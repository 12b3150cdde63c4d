//! The control: running checks with the head's files spoiled, and nothing built or started.

use std::path::Path;

use proofrun_core::Result;
use proofrun_core::evidence::{Executed, Trial, is_vacuous};
use proofrun_core::model::kept;
use proofrun_core::model::suite::Suite;
use proofrun_core::model::verdict::Check;

use super::execute::{Executor, Pace, times_of};
use super::replayer::Replayer;
use super::spoil::{Placement, spoil};
use crate::sandbox::{FileContent, FileEdit, RunOptions, Snapshot};

impl Replayer<'_> {
    /// The head's checkout with every tracked file spoiled.
    pub fn spoiled(&self) -> Result<Snapshot> {
        let make = || {
            let checkout = self.context.checkout(&self.head.commit)?;
            // Kept checks are no software, and removing hundreds is quicker than spoiling them.
            let removal = FileEdit { path: kept::FOLDER.into(), content: FileContent::Removed };
            let files = checkout.tracked_files().filter(|path| !path.starts_with(kept::FOLDER));
            let spoiled = files.filter_map(|path| spoil(&checkout, &path, Placement::OwnLine));
            self.context.edit(&checkout, [removal].into_iter().chain(spoiled))
        };
        self.memory.spoiled.get_or_init(make).clone()
    }

    /// One run for each way of spoiling the changed files. The second is left out if the first has
    /// shown every check to prove nothing, or if a check hung in it, which takes time and shows
    /// that the check needs the software.
    pub(super) fn run_controls(&self, suite: &Suite, head: &Trial) -> Result<Vec<Trial>> {
        let spoiled = self.spoiled()?;
        let first = self.control(&spoiled, suite, head)?;
        let is_settled = |(check, executed): (&Check, &Executed)| {
            !check.same && is_vacuous(check, &executed.observed) || executed.observed.timed_out()
        };
        if suite.checks.iter().zip(&first.checks).all(is_settled) {
            return Ok(vec![first]);
        }
        let changed = self.paths.iter().map(Path::new);
        let edits = changed.filter_map(|path| spoil(&spoiled, path, Placement::FirstLine));
        let second = self.context.edit(&spoiled, edits)?;
        Ok(vec![first, self.control(&second, suite, head)?])
    }

    fn control(&self, snapshot: &Snapshot, suite: &Suite, head: &Trial) -> Result<Trial> {
        let usual = times_of(head);
        let pace = Some(Pace::brisk(&usual));
        let recordings = Some(&self.memory.recordings);
        let executor = Executor { pace, recordings, ..Executor::quiet(self.context, &self.head) };
        // A check that only reads the seed's data needs no software either.
        let seeded = self.seeded(&self.head, suite)?;
        let options = RunOptions { control: true, data: seeded.data(), ..self.options() };
        let mut run = executor.start(snapshot, &suite.preparation, options)?;
        let mut trial = Trial::default();
        executor.checks(&mut run, suite, suite.checks.len(), &mut trial, |_, _| false)?;
        run.close();
        // A check that the job's own limit cut short has not been seen to need the software.
        self.context.remaining().map(|_| trial)
    }
}
