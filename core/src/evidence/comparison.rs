//! Reading a comparison's runs as passes and failures, which the judge then treats as any check's.
//!
//! A run of the head fails if it differs from the base. Each run of the base may show more of what
//! varies there, so the head's runs are all read again after it.

use super::excess;
use super::runner::{On, Runner};
use super::sighting::{Compared, Reading, Sighting};
use super::trial::{Executed, RecordingId};
use crate::Result;
use crate::model::record::CommandStatus;
use crate::model::usage::Usage;
use crate::model::verdict::Check;

/// How a shell exits when it cannot start a program, or cannot find it.
const NOT_STARTED: [i32; 2] = [126, 127];

/// One run of the base that the head's runs are compared with.
struct Reference {
    /// Its place among the check's runs.
    at: usize,
    seeding_round: usize,
    recording: RecordingId,
    run: Executed,
}

/// Reads `all`, which has every run of this check in one job.
pub fn read(all: &mut [Sighting], check: &Check, runner: &dyn Runner) -> Result<()> {
    let earlier: Vec<_> = all.iter_mut().map(|sighting| sighting.compared.take()).collect();
    let references = references(all, check);
    let on_base: Vec<_> = references.iter().map(|it| it.run.clone()).collect();
    let exit = on_base.first().and_then(|it| it.observed.exit());
    let on_head = all.iter().filter(|it| it.on == On::Head).filter_map(Sighting::executed);
    let on_head: Vec<_> = on_head.filter(|it| it.observed.exit() == exit).cloned().collect();
    let excess =
        check.within.map(|within| excess::of(within, &usages(&on_base), &usages(&on_head)));

    for (at, (sighting, earlier)) in all.iter_mut().zip(earlier).enumerate() {
        let Some(run) = sighting.executed().filter(|it| !it.was_cut_short()) else { continue };
        let Some(recording) = run.recording else { continue };
        if sighting.on == On::Base {
            let passes = references.iter().any(|it| it.at == at);
            sighting.compared = Some(Compared::new(judged_as(passes, run)));
            continue;
        }
        // With nothing to compare it with, it can only be seen to fail as the base does.
        if references.is_empty() {
            let counts = !ended(run);
            sighting.compared = Some(Compared { counts, ..Compared::new(judged_as(false, run)) });
            continue;
        }
        // With other data, every line that has an id would seem to vary, and be left out.
        let has_same_data = |it: &&Reference| it.seeding_round == sighting.trial.seeding_round;
        let bases: Vec<_> = references.iter().filter(has_same_data).collect();
        let awaits_base = bases.iter().all(|base| base.at < at);
        if bases.len() < 2 {
            let waiting = Compared { counts: false, awaits_base, ..Compared::new(run.clone()) };
            sighting.compared = Some(waiting);
            continue;
        }
        let known = earlier.and_then(|it| it.comparison).filter(|it| it.difference.is_none());
        let comparison = match known {
            Some(same) => same,
            None => {
                runner.compare(recording, &Vec::from_iter(bases.iter().map(|it| it.recording)))?
            }
        };
        let mut difference = comparison.difference.clone();
        if let Some(excess) = excess.as_ref().filter(|_| run.observed.exit() == exit) {
            difference = excess.added_to(difference);
        }
        // Something that moves with the clock differs from any base that was not run on both sides of it.
        let is_between = bases[0].at < at && !awaits_base;
        let counts = difference.is_none() || is_between;
        let mut executed = judged_as(difference.is_none(), run);
        executed.observed.difference = difference.map(Box::new);
        sighting.compared = Some(Compared {
            executed,
            counts,
            awaits_base: !counts && awaits_base,
            is_close: excess.as_ref().is_some_and(|it| it.is_close),
            comparison: Some(comparison),
        });
    }
    Ok(())
}

fn usages(runs: &[Executed]) -> Vec<&Usage> {
    runs.iter().filter_map(|run| run.usage.as_ref()).collect()
}

/// They all ended in one way, which is the way that the check names if any run of the base did.
/// Another ending is an outage or a flake, not noise.
fn references(all: &[Sighting], check: &Check) -> Vec<Reference> {
    let reference = |(at, sighting): (usize, &Sighting)| {
        let is_usable = sighting.on == On::Base
            && !sighting.with_head_tests
            && !matches!(sighting.read(all), Reading::Hindered(_));
        let run = sighting.executed().filter(|it| is_usable && ended(it))?.clone();
        let seeding_round = sighting.trial.seeding_round;
        Some(Reference { at, seeding_round, recording: run.recording?, run })
    };
    let mut references: Vec<_> = all.iter().enumerate().filter_map(reference).collect();
    let exit = |it: &Reference| it.run.observed.exit();
    let named = references.iter().find(|it| exit(it) == Some(check.exit.into()));
    let usual = named.or(references.first()).and_then(exit);
    references.retain(|it| exit(it) == usual);
    references
}

/// Whether its program was started, and ran to its end.
fn ended(run: &Executed) -> bool {
    run.observed.exit().is_some_and(|exit| !NOT_STARTED.contains(&exit))
}

fn judged_as(passes: bool, run: &Executed) -> Executed {
    let mut run = run.clone();
    run.observed.unseen.clear();
    run.observed.status = match run.observed.exit() {
        Some(exit) if passes => CommandStatus::Passed { exit },
        Some(exit) => CommandStatus::Failed { exit },
        None => run.observed.status,
    };
    run
}

/// The recordings of some runs, as far as they ended as the last one did.
pub fn recordings<'a>(runs: impl Iterator<Item = &'a Executed>) -> Vec<RecordingId> {
    let runs: Vec<_> = runs.collect();
    let exit = runs.last().map(|last| last.observed.exit());
    let alike = runs.iter().filter(|it| Some(it.observed.exit()) == exit);
    alike.filter_map(|it| it.recording).collect()
}
