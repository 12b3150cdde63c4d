//! Taking a suite's seeds in order, each on the base if it can be.

use std::time::Duration;

use proofrun_core::Result;
use proofrun_core::evidence::{SeededOnHead, Trial};
use proofrun_core::model::suite::{Origin, Step, Suite};
use serde_json::json;

use super::seed::{Failure, Outcome, SecondLook, Seed};
use crate::replay::replayer::Replayer;
use crate::replay::seedings::{Seeding, Sides};
use crate::replay::side::Side;
use crate::sandbox::Data;
use crate::sync::lock;

/// What a suite's seeds have left for one side's runs.
#[derive(Default)]
pub struct Seeded<'a> {
    pub(super) done: Vec<(Seed<'a>, Seeding)>,
    failure: Option<Failure>,
    round: usize,
}

impl Seeded<'_> {
    /// Absent if there is no seed, or one has failed.
    pub fn data(&self) -> Option<&Data> {
        self.done.last().filter(|_| self.failure.is_none()).map(|(_, seeding)| &seeding.data)
    }

    /// Adds what came of the seeds to the trial of a side's builds. A seed is a step of it only if
    /// it failed, since one that worked ran elsewhere.
    pub fn add_to(&self, trial: &mut Trial) {
        if trial.stopped().is_none() {
            trial.steps.extend(self.failure.as_deref().cloned());
        }
        trial.seeding_round = self.round;
        trial.seeded_on_head = self.done.iter().find_map(|(_, seeding)| seeding.on_head);
    }

    /// How long the seed of this project took, or else the policy's own.
    pub fn time_of(&self, project: Option<&String>) -> Option<Duration> {
        let is_wanted = |seed: &Seed<'_>| seed.project().as_ref() == project;
        self.done.iter().find(|(seed, _)| is_wanted(seed)).map(|(_, seeding)| seeding.took)
    }
}

impl<'a> Replayer<'a> {
    pub fn has_seed(&self, suite: &Suite) -> bool {
        !Seed::all_of(&self.with(suite.version, &suite.projects), suite).is_empty()
    }

    /// Makes whatever data has not been made yet. Call it before this thread starts a run, since
    /// runs may have to take turns.
    pub fn seeded(&self, side: &Side, suite: &Suite) -> Result<Seeded<'a>> {
        self.seeded_again(side, suite, None)
    }

    /// The same, but the step `again` is in question, so it is run even if it has worked.
    pub(in crate::replay) fn seeded_again(
        &self,
        side: &Side,
        suite: &Suite,
        again: Option<Step>,
    ) -> Result<Seeded<'a>> {
        let (seeds, mut seeded) = (Seed::all_of(self, suite), Seeded::default());
        if seeds.is_empty() {
            return Ok(seeded);
        }
        let round = lock(&self.memory.seedings.rounds).of(suite);
        seeded.round = round;
        for seed in seeds {
            let before = seeded.done.last().map(|(_, seeding)| seeding);
            let key = json!([seed.key(), before.map(|it| it.data.id().to_string_lossy())]);
            let slot = self.memory.seedings.slot(round, key.to_string());
            let sides = &mut *lock(&slot);
            if again == Some(seed.step) {
                *sides = Sides::default();
            }
            let attempt = Attempt { seed: &seed, before, origin: &suite.origin };
            let outcome =
                if side.is_head { attempt.for_head(sides)? } else { attempt.for_base(sides)? };
            match outcome {
                Ok(seeding) => seeded.done.push((seed, seeding)),
                Err(failure) => return Ok(Seeded { failure: Some(failure), ..seeded }),
            }
        }
        Ok(seeded)
    }
}

/// One seed that is due.
struct Attempt<'s, 'a> {
    seed: &'s Seed<'a>,
    before: Option<&'s Seeding>,
    origin: &'s Origin,
}

impl Attempt<'_, '_> {
    /// The base only ever has data of its own.
    fn for_base(&self, sides: &mut Sides) -> Result<Outcome> {
        let outcome = self.on_base(sides, None)?;
        Ok(outcome.map_err(|failure| self.reported(&self.seed.replayer.base, failure)))
    }

    fn for_head(&self, sides: &mut Sides) -> Result<Outcome> {
        if let Some(seeding) = sides.base.as_ref().or(sides.head.as_ref()) {
            return Ok(Ok(seeding.clone()));
        }
        let Seed { replayer, preparation, step } = self.seed;
        let follows_head = self.before.and_then(|before| before.on_head);
        if let Some(why) = follows_head.or(SeededOnHead::at_once(*step, replayer.no_base)) {
            return self.on_head(sides, why);
        }
        let failure = match self.on_base(sides, None)? {
            Ok(seeding) => return Ok(Ok(seeding)),
            Err(failure) => failure,
        };
        let (failed, executed) = &*failure;
        let Some(why) = SeededOnHead::after(*failed, executed, self.origin, preparation) else {
            return Ok(Err(self.seed.as_own(&replayer.base, failure)));
        };
        let on_head = self.on_head(sides, why)?;
        let Ok(Seeding { setups_took, .. }) = on_head else { return Ok(on_head) };
        // The base may only have met an outage that has ended since, or a stale cache.
        let second_look = SecondLook { failed: *failed, setups_take: setups_took };
        Ok(self.on_base(sides, Some(second_look))?.or(on_head))
    }

    fn on_base(&self, sides: &mut Sides, second_look: Option<SecondLook>) -> Result<Outcome> {
        if let Some(seeding) = &sides.base {
            return Ok(Ok(seeding.clone()));
        }
        let outcome = self.seed.run(&self.seed.replayer.base, self.data(), second_look)?;
        sides.base = outcome.as_ref().ok().cloned();
        Ok(outcome)
    }

    fn on_head(&self, sides: &mut Sides, why: SeededOnHead) -> Result<Outcome> {
        let head = &self.seed.replayer.head;
        Ok(match self.seed.run(head, self.data(), None)? {
            Ok(seeding) => Ok(sides.head.insert(Seeding { on_head: Some(why), ..seeding }).clone()),
            Err(failure) => Err(self.reported(head, failure)),
        })
    }

    fn data(&self) -> Option<&Data> {
        self.before.map(|before| &before.data)
    }

    /// A side's failure, as a run of the same side shows it. A suite's own setup comes after the
    /// policy's in a trial, and reporting it there would say that the policy's had worked.
    fn reported(&self, side: &Side, failure: Failure) -> Failure {
        if failure.0 == Step::Setup { self.seed.as_own(side, failure) } else { failure }
    }
}
