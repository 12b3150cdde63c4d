//! The control: running checks with the head's files spoiled, and nothing built or started.

use std::path::Path;
use std::time::Duration;

use proofrun_core::Result;
use proofrun_core::model::kept;
use proofrun_core::model::record::Replayed;
use proofrun_core::model::verdict::Preparation;

use super::builds::Built;
use super::execute::{Executor, Pace};
use super::judge::is_vacuous;
use super::replayer::Replayer;
use super::spoil::{Placement, spoil};
use super::trial::{Plan, Trial};
use crate::sandbox::{FileContent, FileEdit, RunOptions, Snapshot};

/// A check gets twice as long as it took on the head, and this much more.
const SLACK: Duration = Duration::from_secs(2);

impl Replayer<'_> {
    /// The head's checkout with every tracked file spoiled, and without the policy's `cache`.
    pub fn spoiled(&self) -> Result<Snapshot> {
        let make = || {
            let checkout = self.context.checkout(&self.head.commit)?;
            // Kept checks are no software, and removing hundreds is quicker than spoiling them.
            let cached = checkout.cached_paths().chain([Path::new(kept::FOLDER)]);
            let cached =
                cached.map(|path| FileEdit { path: path.into(), content: FileContent::Removed });
            let files = checkout.tracked_files().filter(|path| !path.starts_with(kept::FOLDER));
            let spoiled = files.filter_map(|path| spoil(&checkout, &path, Placement::OwnLine));
            let snapshot = self.context.edit(&checkout, cached.chain(spoiled.map(|it| it.edit)))?;
            Ok(Built { trial: Trial::default(), snapshot })
        };
        Ok(self.builds.once(format!("spoiled {}", self.head.commit), make)?.snapshot)
    }

    /// One run for each way of spoiling the changed files. The second is left out if the first has
    /// shown every check to prove nothing, or if a check hung in it, which takes time and shows
    /// that the check needs the software.
    pub(super) fn controls(&self, plan: Plan<'_>, head: &Trial) -> Result<Vec<Trial>> {
        let spoiled = self.spoiled()?;
        let first = self.control(&spoiled, plan, head)?;
        let is_settled = |(check, executed): (_, &super::trial::Executed)| {
            is_vacuous(check, &executed.observed) || executed.observed.timed_out()
        };
        if plan.checks.iter().zip(&first.checks).all(is_settled) {
            return Ok(vec![first]);
        }
        let changed = self.paths.iter().map(Path::new);
        let edits = changed.filter_map(|path| spoil(&spoiled, path, Placement::FirstLine));
        let second = self.context.edit(&spoiled, edits.map(|it| it.edit))?;
        Ok(vec![first, self.control(&second, plan, head)?])
    }

    fn control(&self, snapshot: &Snapshot, plan: Plan<'_>, head: &Trial) -> Result<Trial> {
        let pace = Some(Pace { like: head, factor: 2, slack: SLACK });
        let executor = Executor { pace, ..Executor::quiet(self.context, &self.head) };
        let options = RunOptions { control: true, ..RunOptions::default() };
        let (mut run, mut trial) =
            (executor.start(snapshot, plan.preparation, options)?, Trial::default());
        executor.checks(&mut run, plan, &mut trial, |_, _| false)?;
        run.close();
        // A check that the job's own limit cut short has not been seen to need the software.
        self.context.remaining().map(|_| trial)
    }
}

/// Marks the policy's checks that prove nothing, as far as the first that needs the software. One
/// is enough for a pass, so a slow check after it need not be run again.
/// Kept checks have a preparation of their own.
pub fn mark_vacuous(
    replayer: &Replayer<'_>,
    results: &mut [Replayed],
    head: &Trial,
    kept: Option<&Preparation>,
) -> Result<()> {
    for (result, executed) in results.iter_mut().zip(&head.checks) {
        let alone = Trial { checks: vec![executed.clone()], ..Trial::default() };
        let check = std::slice::from_ref(&result.check);
        let plan = kept.map_or(Plan::of_policy(check), |it| Plan::of_agent(it, check));
        let controls = replayer.controls(plan, &alone)?;
        result.vacuous =
            controls.iter().any(|it| is_vacuous(&result.check, &it.checks[0].observed));
        if !result.vacuous {
            break;
        }
    }
    Ok(())
}
