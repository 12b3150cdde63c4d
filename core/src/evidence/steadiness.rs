//! What is true of a check that has both passed and failed on one tree.

use std::time::Duration;

use super::runner::On;
use super::sighting::{Reading, Sightings};
use super::truth::{Tally, Truth};
use crate::model::history::Seen;

/// The passes running that make up for one failure, and the runs that show the base to be steady.
pub const RUNS: usize = 10;
/// This many failures in that many runs on the head are the change's fault, if the base has none.
/// One job also stops repeating a check once it has failed this often.
const FAILURES: usize = 3;
/// The passes that make up for failures need take no longer than this,
const TIME: Duration = Duration::from_secs(120);
/// but there are never fewer of them than this.
const MIN_PASSES: usize = 2;

/// The error is the side to run next.
pub fn weigh(sightings: &Sightings, has_base: bool) -> Result<Truth, On> {
    let runs = sightings.seen();
    let tally = Tally::of(&runs);
    if tally.base_failures == 0 {
        let is_suspect = sightings.is_proven_unsteady
            || fails_often(&runs)
            || was_proven_regression(&runs, has_base);
        // The base is run after each failure, so that it meets any outage that the head did.
        let is_bases_turn = is_suspect || runs.last() == Some(&Seen::HeadFailed);
        let last = sightings.on(On::Base).next_back().map(|(_, reading)| reading);
        if has_base && is_bases_turn && (tally.base_runs < RUNS || last.is_none()) {
            let can_run = last.is_none_or(|reading| *reading == Reading::Passed);
            return if can_run { Err(On::Base) } else { Ok(Truth::Unsteady) };
        }
        if is_suspect {
            return Ok(Truth::Regression);
        }
    }
    if tally.passes_running >= passes_needed(sightings, &tally) {
        return Ok(Truth::Passes);
    }
    if Tally::of(&sightings.seen_now()).head_failures >= FAILURES {
        return Ok(Truth::Unsteady);
    }
    Err(On::Head)
}

fn passes_needed(sightings: &Sightings, tally: &Tally) -> usize {
    let latest = sightings.on(On::Head).next_back();
    let run_time = latest.map_or(Duration::ZERO, |(sighting, _)| sighting.trial.took);
    let that_fit = (TIME.as_millis() / run_time.as_millis().max(1)) as usize;
    let needed = (RUNS * tally.head_failures).min(that_fit).max(MIN_PASSES);
    if sightings.was_proven_unsteady { needed.max(RUNS) } else { needed }
}

fn fails_often(runs: &[Seen]) -> bool {
    let on_head = runs.iter().filter(|it| matches!(it, Seen::HeadPassed | Seen::HeadFailed));
    let failures = on_head.enumerate().filter(|(_, seen)| **seen == Seen::HeadFailed);
    let places: Vec<_> = failures.map(|(place, _)| place).collect();
    places.windows(FAILURES).any(|window| window[FAILURES - 1] - window[0] < RUNS)
}

/// Whether it was a regression before it first passed.
fn was_proven_regression(runs: &[Seen], has_base: bool) -> bool {
    let mut before_any_pass = runs.iter().take_while(|seen| **seen != Seen::HeadPassed);
    let mut next_is = |wanted| before_any_pass.any(|seen| *seen == wanted);
    next_is(Seen::HeadFailed)
        && (!has_base || next_is(Seen::BasePassed))
        && next_is(Seen::HeadFailed)
}

impl Tally {
    pub(super) fn of(runs: &[Seen]) -> Self {
        let mut tally = Self::default();
        for seen in runs {
            match seen {
                Seen::HeadPassed => {
                    tally.head_runs += 1;
                    tally.passes_running += 1;
                }
                Seen::HeadFailed => {
                    tally.head_runs += 1;
                    tally.head_failures += 1;
                    tally.passes_running = 0;
                }
                Seen::BasePassed => tally.base_runs += 1,
                Seen::BaseFailed => {
                    tally.base_runs += 1;
                    tally.base_failures += 1;
                }
            }
        }
        tally
    }

    /// Whether either side has both passed and failed.
    pub(super) fn is_unsteady(&self) -> bool {
        let is_mixed = |failures, runs| 0 < failures && failures < runs;
        is_mixed(self.head_failures, self.head_runs)
            || self.head_failures > 0 && is_mixed(self.base_failures, self.base_runs)
    }
}
