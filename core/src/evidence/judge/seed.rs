//! Where a seed runs, and what is true of it.
//!
//! If there is a base, a seed is the base's own work, so a run on the head lacks its data only if
//! the base could not be seeded. That is never the change's fault, and needs no second look.

use super::command::Need;
use crate::evidence::question::NoBase;
use crate::evidence::refusal::Refusal;
use crate::evidence::runner::On;
use crate::evidence::seeding::SeededOnHead;
use crate::evidence::sighting::{Reading, Sightings};
use crate::evidence::trial::Executed;
use crate::evidence::truth::Truth;
use crate::model::suite::{Origin, Step, Suite};
use crate::model::verdict::Preparation;

/// Only the latest run counts. The others add nothing, since they shared its data or had none.
pub fn latest(sightings: &Sightings) -> Sightings {
    let now = Vec::from_iter(sightings.on(On::Head).next_back().cloned());
    Sightings { now, ..Sightings::default() }
}

pub fn truth(sightings: &Sightings) -> Result<Truth, Need> {
    match sightings.on(On::Head).next_back().map(|(_, reading)| reading) {
        None | Some(Reading::Blocked(_)) => Err(Need::Head),
        Some(Reading::Passed) => Ok(Truth::Passes),
        Some(Reading::Failed) => Ok(Truth::FailsOnBoth { alike: false }),
        Some(Reading::Hindered(hindrance)) => Ok(Truth::Hindered(hindrance.clone())),
    }
}

impl SeededOnHead {
    /// Present if `seed` is not even tried on the base.
    pub fn at_once(seed: Step, no_base: Option<NoBase>) -> Option<Self> {
        no_base.filter(|why| !why.spares(seed)).map(Self::NoBase)
    }

    /// Present if a seed that ran with `preparation` is tried on the head, now that `failed` has
    /// kept the base from being seeded. The change may have mended that step. But an agent's scripts
    /// must work on the base, or they could have the head meet data that suits it.
    pub fn after(
        failed: Step,
        executed: &Executed,
        origin: &Origin,
        preparation: &Preparation,
    ) -> Option<Self> {
        if was_hindered(failed, executed) {
            return None;
        }
        let preparation = Preparation { seed: String::new(), ..preparation.clone() };
        let unseeded = Suite { preparation, ..Suite::default() };
        let is_agents = matches!(origin, Origin::Verdict | Origin::Carried);
        (!is_agents || !unseeded.may_have_broken(failed)).then_some(Self::BaseFails(failed))
    }
}

/// A hindrance does not show that the base cannot be seeded. A setup that never ends does, since
/// that is how a server that crashes usually shows.
fn was_hindered(step: Step, executed: &Executed) -> bool {
    let is_setup = matches!(step, Step::PolicySetup | Step::Setup);
    executed.was_cut_short() && !is_setup || executed.refusals.iter().any(Refusal::is_certain)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::record::Observed;

    fn ended_with(exit: Option<i32>) -> Executed {
        Executed::new(Observed::ran(exit, String::new(), Vec::new(), Vec::new()), Duration::ZERO)
    }

    #[test]
    fn of_the_steps_that_run_out_of_time_only_a_setup_moves_a_seed_to_the_head() {
        for (failed, moves) in
            [(Step::PolicyBuild, false), (Step::PolicySetup, true), (Step::PolicySeed, false)]
        {
            let preparation = Preparation::default();
            let why = SeededOnHead::after(failed, &ended_with(None), &Origin::Policy, &preparation);
            assert_eq!(why.is_some(), moves, "{failed:?}");
        }
    }

    #[test]
    fn only_a_failure_that_is_not_an_agents_doing_moves_a_seed_to_the_head() {
        let kept = Origin::Kept("a.yml".into());
        for (origin, build, failed, moves) in [
            (Origin::Policy, "", Step::PolicySeed, true),
            (kept, "", Step::Seed, true),
            (Origin::Verdict, "make", Step::PolicyBuild, true),
            (Origin::Verdict, "", Step::PolicySetup, true),
            (Origin::Verdict, "make", Step::PolicySetup, false),
            (Origin::Verdict, "", Step::Seed, false),
            (Origin::Carried, "", Step::Setup, false),
        ] {
            let (build, seed) = (build.into(), "./load".into());
            let preparation = Preparation { build, seed, ..Preparation::default() };
            let why = SeededOnHead::after(failed, &ended_with(Some(1)), &origin, &preparation);
            assert_eq!(why.is_some(), moves, "{origin:?} {failed:?}");
        }
    }
}
