//! What a comparison needs besides the rules for any command: the base's runs around the head's.

use super::command::Need;
use crate::evidence::question::Question;
use crate::evidence::runner::On;
use crate::evidence::sighting::{Compared, Reading, Sighting, Sightings};
use crate::evidence::truth::{Hindrance, Truth, Unproven};
use crate::model::verdict::Check;

/// How often the base is tried before it is taken to have nothing to compare with.
const BASE_TRIES: usize = 2;
/// How many runs of the head show a difference that may be noise to be none.
const DOUBTFUL_RUNS: usize = 4;

/// What is true of a comparison, or needed for it, before its passes and failures can be weighed.
pub fn before_weighing(sightings: &Sightings, question: Question) -> Option<Result<Truth, Need>> {
    if !question.has_base {
        return Some(Ok(Truth::Unproven(Unproven::NoBase)));
    }
    let on_base = sightings.on(On::Base);
    let has_worked = on_base.clone().any(|(_, reading)| *reading == Reading::Passed);
    let has_counted_run = sightings.on(On::Head).next().is_some();
    if has_worked && !sightings.awaits_base() || !has_worked && has_counted_run {
        return None;
    }
    if let Some(hindrance) = on_base.clone().find_map(hindrance) {
        return Some(Ok(Truth::Hindered(hindrance)));
    }
    let failures = on_base.rev().take_while(|(_, reading)| *reading != Reading::Passed).count();
    Some(match failures {
        BASE_TRIES.. if has_worked => Ok(Truth::Unsteady),
        1.. if !has_worked && sightings.uncounted.is_empty() => Err(Need::Head),
        BASE_TRIES.. => Ok(Truth::Unproven(Unproven::BaseCannotRunIt)),
        _ => Err(Need::Base),
    })
}

/// What stopped a run of the base, or a step before it, and says nothing about the base.
fn hindrance((sighting, reading): &(Sighting, Reading)) -> Option<Hindrance> {
    match reading {
        Reading::Hindered(hindrance) => Some(hindrance.clone()),
        Reading::Blocked(_) => {
            let (_, step) = sighting.trial.stopped()?;
            let refusal = step.refusals.iter().find(|it| it.is_certain());
            let refused = refusal.cloned().map(Hindrance::Refused);
            step.was_cut_short().then_some(Hindrance::OutOfTime).or(refused)
        }
        Reading::Passed | Reading::Failed => None,
    }
}

/// What is true of a comparison, given what would be true of another check that had its runs.
pub fn after_weighing(truth: Truth, sightings: &Sightings, check: &Check) -> Result<Truth, Need> {
    let on_head: Vec<_> =
        sightings.on(On::Head).filter_map(|(it, _)| it.compared.as_ref()).collect();
    match (&truth, on_head.last()) {
        (Truth::Regression, _) if may_be_noise(&on_head) => Err(Need::Head),
        (Truth::Passes, Some(last)) => Ok(unproven(last, check).map_or(truth, Truth::Unproven)),
        _ => Ok(truth),
    }
}

/// A difference that is new each time, or that is close to the limit, may be noise that the base has
/// yet to show.
fn may_be_noise(on_head: &[&Compared]) -> bool {
    let digest =
        |run: &Compared| run.executed.observed.difference.as_ref().map(|it| it.digest.clone());
    let [.., before, last] = on_head else { return false };
    on_head.len() < DOUBTFUL_RUNS && (last.is_close || digest(before) != digest(last))
}

/// Why it shows nothing that the sides agree, if it does not.
fn unproven(run: &Compared, check: &Check) -> Option<Unproven> {
    let observed = &run.executed.observed;
    // In an outage both sides do the same too.
    if let Some(exit) = observed.exit().filter(|exit| *exit != i32::from(check.exit)) {
        return Some(Unproven::BothExit(exit));
    }
    let is_only_measured = check.within.is_some() && observed.output.trim().is_empty();
    let is_blank = run.comparison.as_ref().is_some_and(|it| it.is_blank);
    (is_blank && !is_only_measured).then_some(Unproven::NothingLeft)
}
