//! Choosing the runs that show what is true of a command.

use crate::evidence::alike::lasting_digest;
use crate::evidence::comparison::recordings;
use crate::evidence::runner::On;
use crate::evidence::sighting::{Reading, Sighting, Sightings};
use crate::evidence::trial::Executed;
use crate::evidence::truth::{Judged, Tally, Truth, Unproven};
use crate::evidence::wording;
use crate::model::record::Observed;

const FAILED_EARLIER: &str = "It failed on this same tree in an earlier job, and the base does not \
    fail it. Passing now does not clear that.";

pub fn judged(truth: Truth, sightings: &Sightings, saw: &[String]) -> Judged {
    let last_on_base = sightings.on(On::Base).next_back();
    let base_stopped = last_on_base.and_then(|(sighting, reading)| match reading {
        Reading::Blocked(_) => sighting.trial.stopped().map(|(step, it)| (step, it.clone())),
        _ => None,
    });
    let mut on_head = sightings.on(On::Head).filter_map(|(sighting, _)| sighting.executed());
    // An outage that the base once met does not make a plain regression unsteady.
    let is_plain = |it: &Tally| truth == Truth::Regression && it.head_failures == it.head_runs;
    let tally = Some(Tally::of(&sightings.seen())).filter(|it| it.is_unsteady() && !is_plain(it));
    let passes_with_tests =
        sightings.now.iter().any(|(it, reading)| it.with_head_tests && *reading == Reading::Passed);
    let base = on_base_showing(&truth, sightings, saw);
    let (side, wanted) =
        if truth.passes() { (On::Base, Reading::Passed) } else { (On::Head, Reading::Failed) };
    let peers = sightings.on(side).filter(|(_, it)| *it == wanted && !truth.is_unproven());
    let compared = sightings.on(On::Head).filter_map(|(it, _)| it.compared.as_ref());
    let comparison = compared.filter_map(|it| it.comparison.as_ref()).next_back();
    Judged {
        left_out: comparison.map(|it| it.left_out.clone()).unwrap_or_default(),
        needs_copied_tests: truth == Truth::Passes && base.is_none() && passes_with_tests,
        head: on_head_showing(&truth, sightings, saw),
        base,
        base_digest: sightings.last_two_failures(On::Base).and_then(lasting_digest),
        peers: recordings(peers.filter_map(|(sighting, _)| sighting.executed())),
        base_stopped,
        tally,
        hidden: on_head.find_map(|executed| executed.hidden.clone()),
        truth,
    }
}

fn on_head_showing(truth: &Truth, sightings: &Sightings, saw: &[String]) -> Executed {
    if let Truth::Unproven(why @ (Unproven::NoBase | Unproven::BaseCannotRunIt)) = truth {
        return Executed::not_run(format!("It {}.", wording::unproven(*why)));
    }
    let has_counted_run = sightings.on(On::Head).next().is_some();
    if let Some(run) = sightings.uncounted.last().filter(|_| !has_counted_run) {
        let printed = run.executed().map_or("", |it| &it.observed.output);
        return Executed::not_run(format!(
            "It could not be compared. The head printed:\n{printed}"
        ));
    }
    let passes = truth.passes() || truth.is_unproven();
    let shows_truth = |(_, reading): &&(Sighting, Reading)| match reading {
        Reading::Passed => passes,
        Reading::Hindered(_) => true,
        Reading::Failed | Reading::Blocked(_) => !passes,
    };
    let rank = |(sighting, reading): &&(Sighting, Reading)| {
        (matches!(reading, Reading::Hindered(_)), sighting.has_looked_for(saw))
    };
    match sightings.on(On::Head).filter(shows_truth).max_by_key(rank) {
        Some((sighting, reading)) => sighting.shown(reading, saw).unwrap_or_else(|| {
            match reading {
                // A step that has no script.
                Reading::Passed => {
                    let nothing = Observed::ran(Some(0), String::new(), Vec::new(), Vec::new());
                    Executed::new(nothing, Default::default())
                }
                _ => Executed::not_run("An earlier check ended the run.".into()),
            }
        }),
        None => {
            let passed = sightings.on(On::Head).find_map(|(sighting, _)| sighting.executed());
            let scripts = passed.map(|it| it.scripts.clone()).unwrap_or_default();
            let mut executed = Executed { scripts, ..Executed::not_run(FAILED_EARLIER.into()) };
            executed.observed.unseen = saw.to_vec();
            executed
        }
    }
}

fn on_base_showing(truth: &Truth, sightings: &Sightings, saw: &[String]) -> Option<Executed> {
    let shows_truth = |(_, reading): &&(Sighting, Reading)| {
        *truth != Truth::Passes || *reading == Reading::Passed
    };
    let (sighting, reading) = sightings.on(On::Base).rfind(shows_truth)?;
    sighting.shown(reading, saw)
}
