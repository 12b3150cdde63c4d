//! What is true of one command, by the first row that fits.

use std::time::Duration;

use crate::evidence::alike::alike;
use crate::evidence::question::{Conditions, Depth, Question};
use crate::evidence::runner::On;
use crate::evidence::sighting::{Reading, Sighting, Sightings};
use crate::evidence::steadiness;
use crate::evidence::truth::{Hindrance, Tally, Truth};

/// For how long a failure on the head is repeated before it is called a regression.
const REPEAT_TIME: Duration = Duration::from_secs(2);
/// The head may fail in one way before an outage, in another during it, and as at first after it.
const MAX_WAYS: usize = 3;

/// The run that is needed next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Head,
    Base,
    BaseWithHeadTests,
}

impl Need {
    pub fn side(self) -> On {
        if self == Self::Head { On::Head } else { On::Base }
    }
}

pub fn truth(
    sightings: &Sightings,
    question: Question,
    conditions: Conditions,
) -> Result<Truth, Need> {
    if sightings.on(On::Head).next().is_none() || sightings.is_in_doubt {
        return Err(Need::Head);
    }
    if let Some(hindrance) = sightings.hindrance(On::Head) {
        return hindered(hindrance, sightings, question);
    }
    let now = Tally::of(&sightings.seen_now());
    let ever = Tally::of(&sightings.seen());
    if now.head_failures == now.head_runs {
        let truth = failing(sightings, question)?;
        let has_passed_before = ever.head_failures < ever.head_runs;
        let blames_nobody = question.depth <= Depth::Blame && truth != Truth::Regression;
        if !has_passed_before || blames_nobody || matches!(truth, Truth::Hindered(_)) {
            return Ok(truth);
        }
    }
    if ever.head_failures > 0 {
        match steadiness::weigh(sightings, question.has_base) {
            Ok(Truth::Passes) => {}
            Ok(truth) => return Ok(truth),
            Err(On::Head) => return Err(Need::Head),
            Err(On::Base) => return Err(Need::Base),
        }
    } else if sightings.was_proven_unsteady && ever.passes_running < steadiness::RUNS {
        return Err(Need::Head);
    }
    if question.is_new && question.has_base {
        return passing(sightings, question, conditions);
    }
    Ok(Truth::Passes)
}

/// The base may show that the command survives what the head was refused.
fn hindered(
    hindrance: &Hindrance,
    sightings: &Sightings,
    question: Question,
) -> Result<Truth, Need> {
    let may_be_survived =
        matches!(hindrance, Hindrance::Refused(it) if it.is_connection() || it.is_hint());
    if may_be_survived && question.has_base && sightings.on(On::Base).next().is_none() {
        return Err(Need::Base);
    }
    Ok(Truth::Hindered(hindrance.clone()))
}

/// For a command that has failed in each of this job's runs on the head.
fn failing(
    sightings: &Sightings,
    Question { depth, has_base, copies_tests, .. }: Question,
) -> Result<Truth, Need> {
    // Nothing is called broken until it has failed with no cache. Blame takes a second run anyway.
    let only_from_cache = sightings.on(On::Head).all(|(it, _)| it.trial.is_from_cache);
    if only_from_cache && depth < Depth::Blame {
        return Err(Need::Head);
    }
    if depth == Depth::Head {
        return Ok(Truth::Fails);
    }
    if !has_base {
        return match sightings.on(On::Head).count() {
            1 if depth < Depth::Blame => Ok(Truth::Fails),
            1 => Err(Need::Head),
            _ => regression(sightings, depth),
        };
    }

    // Only a base that was run after the head failed can show that there was no outage.
    let is_failure =
        |(it, reading): &&(Sighting, Reading)| it.on == On::Head && *reading == Reading::Failed;
    let since_failure = sightings.now.iter().skip_while(|it| !is_failure(it));
    let runs: Vec<_> = since_failure.filter(|(it, _)| !it.with_head_tests).collect();
    let on_base: Vec<_> = runs.iter().copied().filter(|(it, _)| it.on == On::Base).collect();
    let failed_again_after = |wanted: &dyn Fn(&Reading) -> bool| {
        let mut later =
            runs.iter().skip_while(|(it, reading)| it.on == On::Head || !wanted(reading));
        later.any(is_failure)
    };
    let base_has = |wanted: Reading| on_base.iter().any(|(_, reading)| *reading == wanted);
    let base_is_unsteady = base_has(Reading::Passed) && base_has(Reading::Failed);

    match on_base.last().map(|(_, reading)| reading) {
        None => Err(Need::Base),
        Some(Reading::Hindered(hindrance)) => Ok(Truth::Hindered(hindrance.clone())),
        Some(Reading::Passed) if depth < Depth::Blame => Ok(Truth::Fails),
        Some(Reading::Passed) if !failed_again_after(&|it| *it == Reading::Passed) => {
            Err(Need::Head)
        }
        Some(Reading::Passed) if base_is_unsteady => Ok(Truth::Unsteady),
        Some(Reading::Passed) => regression(sightings, depth),
        Some(_) if depth < Depth::HeadAgain => Ok(Truth::FailsOnBoth { alike: false }),
        Some(_) if !failed_again_after(&|_| true) => Err(Need::Head),
        Some(_) if base_has(Reading::Passed) => Ok(Truth::Unsteady),
        Some(_) if depth < Depth::Whole => Ok(Truth::FailsOnBoth { alike: false }),
        // A base that has not moved, and fails where it passed, has met something from outside.
        Some(_) if sightings.base_passed_earlier => Ok(Truth::Unsteady),
        Some(_) => match failing_on_both(sightings, &runs)? {
            Truth::FailsOnBoth { alike: false } if copies_tests => {
                Ok(Truth::FailsOnBoth { alike: fail_alike_with_head_tests(sightings)? })
            }
            truth => Ok(truth),
        },
    }
}

/// Compares the sides once each has failed twice in turns, with no outage beginning or ending in
/// between. `runs` are those since the head first failed.
fn failing_on_both(sightings: &Sightings, runs: &[&(Sighting, Reading)]) -> Result<Truth, Need> {
    let failures = |on| {
        let failed = sightings.on(on).filter(|(_, reading)| *reading == Reading::Failed);
        failed.map(|(sighting, _)| sighting).collect::<Vec<_>>()
    };
    let (on_head, on_base) = (failures(On::Head), failures(On::Base));
    let ways: Vec<_> = on_head.chunk_by(|one, next| one.ends_like(next)).collect();
    let Some(latest_way) = ways.last().filter(|_| ways.len() <= MAX_WAYS) else {
        return Ok(Truth::Unsteady);
    };
    let since = runs.iter().skip_while(|(it, _)| !std::ptr::eq(it, latest_way[0]));
    let mut turns: Vec<_> = since.map(|(it, _)| it.on).collect();
    turns.dedup();
    if turns.len() < 4 {
        return Err(if turns.last() == Some(&On::Head) { Need::Base } else { Need::Head });
    }
    let base_ran = sightings.on(On::Base).next_back().is_some_and(|(_, it)| *it == Reading::Failed);
    match on_base[..] {
        // A step stopped the base's other run, so there is nothing to compare yet.
        [_] if base_ran => Err(Need::Base),
        [.., before, last] if !last.ends_like(before) => Ok(Truth::Unsteady),
        _ => Ok(Truth::FailsOnBoth { alike: fail_alike(sightings) }),
    }
}

/// A flake that fails twice looks like a regression, so a quick command is repeated before anyone
/// is blamed for it.
fn regression(sightings: &Sightings, depth: Depth) -> Result<Truth, Need> {
    let times: Vec<_> = sightings.on(On::Head).map(|(sighting, _)| sighting.trial.took).collect();
    let is_quick = times.iter().sum::<Duration>() < REPEAT_TIME && times.len() < steadiness::RUNS;
    let leads_to_blame = depth != Depth::HeadAgain;
    if is_quick && leads_to_blame { Err(Need::Head) } else { Ok(Truth::Regression) }
}

/// Compares the last two runs of each side.
fn fail_alike(sightings: &Sightings) -> bool {
    let [head, base] = [On::Head, On::Base].map(|on| sightings.last_two_failures(on));
    head.zip(base).is_some_and(|(head, base)| alike(head, base))
}

/// A test that the base merely lacks says nothing about the old code, so this compares the head
/// with two runs of the base that have the change's test files.
fn fail_alike_with_head_tests(sightings: &Sightings) -> Result<bool, Need> {
    let mut failures = Vec::new();
    for (sighting, reading) in sightings.now.iter().filter(|(it, _)| it.with_head_tests) {
        match sighting.executed() {
            Some(executed) if *reading == Reading::Failed => failures.push(&executed.observed),
            _ => return Ok(false),
        }
    }
    let [.., before, last] = failures[..] else { return Err(Need::BaseWithHeadTests) };
    Ok(sightings.last_two_failures(On::Head).is_some_and(|head| alike(head, [last, before])))
}

/// For a command that passes on the head, and may be `new`.
fn passing(
    sightings: &Sightings,
    question: Question,
    conditions: Conditions,
) -> Result<Truth, Need> {
    let counts =
        |it: &Sighting| it.on == On::Base && (question.copies_tests || !it.with_head_tests);
    let on_base = || sightings.now.iter().filter(|(it, _)| counts(it));
    let count = |wanted: fn(&Reading) -> bool| on_base().filter(|(_, it)| wanted(it)).count();
    let failures = count(|it| *it == Reading::Failed);
    let cannot_be_new = count(|it| matches!(it, Reading::Passed | Reading::Hindered(_))) > 0
        || count(|it| matches!(it, Reading::Blocked(_))) >= 2;
    // A test that the base merely lacks says nothing about the old code.
    let failed_with_tests =
        on_base().any(|(it, read)| it.with_head_tests && *read == Reading::Failed);
    let lacks_tests = question.copies_tests && !failed_with_tests;

    let truth = match failures {
        _ if cannot_be_new => Truth::Passes,
        1.. if lacks_tests => return Err(Need::BaseWithHeadTests),
        2.. => Truth::New,
        _ => return Err(Need::Base),
    };
    // The base may have failed only because of what the head's run left behind.
    let base_ran_last = sightings.now.last().is_some_and(|(it, _)| it.on == On::Base);
    if conditions.shares_state && base_ran_last {
        return Err(Need::Head);
    }
    Ok(truth)
}
