//! Running a drafted policy with one commit on both sides, where any failure is the draft's fault.

use super::inquiry::Inquiry;
use super::question::{Conditions, Depth};
use super::runner::Runner;
use super::truth::{Judged, Judgement, Truth, Unproven};
use super::{control, wording};
use crate::Result;
use crate::model::history::History;
use crate::model::record::Subject;
use crate::model::suite::{Place, Suite};

/// How many times running a draft must pass, each time from fresh setups and a fresh seed.
const ROUNDS: usize = 3;

/// What is wrong with a draft, in sentences for the agent that wrote it. `fresh` gives a runner that
/// has seeded nothing yet.
pub fn rehearse<R: Runner>(
    fresh: impl Fn() -> R,
    conditions: Conditions,
    subject: &Subject,
    suite: &Suite,
) -> Result<Vec<String>> {
    for round in 1..=ROUNDS {
        let runner = fresh();
        let inquiry = Inquiry::new(&runner, conditions, subject, History::default());
        let judgement = inquiry.judge_to(suite, Depth::Head)?;
        let mut problems = failures(&inquiry, suite, &judgement);
        if round == 1 && problems.is_empty() {
            problems = vacuous_checks(&runner, suite, &judgement)?;
        } else if round > 1 && !problems.is_empty() {
            let unsteady = "The policy is not steady. It worked at first, but not when it was run \
                again from a fresh setup and seed.";
            problems.insert(0, unsteady.into());
        }
        if !problems.is_empty() {
            return Ok(problems);
        }
    }
    Ok(Vec::new())
}

fn failures(inquiry: &Inquiry<'_>, suite: &Suite, judgement: &Judgement) -> Vec<String> {
    let steps = judgement.steps.iter().map(|(step, judged)| (Place::Step(*step), judged));
    let checks = judgement.checks.iter().map(|(index, judged)| (Place::Check(*index), judged));
    let reached = steps.chain(checks.filter(|_| judgement.stopped().is_none()));
    reached.filter_map(|(place, judged)| failure(inquiry, suite, place, judged)).collect()
}

fn failure(inquiry: &Inquiry<'_>, suite: &Suite, place: Place, judged: &Judged) -> Option<String> {
    let what = wording::capitalised(&wording::command(suite, place));
    let observed = &judged.head.observed;
    let sentence = match (&judged.truth, &judged.tally) {
        (Truth::Passes | Truth::New, None) | (Truth::Unproven(Unproven::NoBase), _) => return None,
        (Truth::Hindered(_), _) => {
            let error = inquiry.no_verdict(suite, place, judged);
            let advice = inquiry.remarks().into_iter().map(|remark| format!("\n{remark}"));
            return Some(wording::capitalised(&error.message) + &String::from_iter(advice));
        }
        (Truth::Unproven(why), _) => format!("{what} {}.", wording::unproven(*why)),
        (_, Some(tally)) => format!("{what} {}.", wording::unsteady(tally)),
        _ if observed.difference.is_some() => format!("{what} differs between runs of one commit."),
        _ => format!("{what} {}.", observed.describe()),
    };
    let refusals = judged.head.refusals.iter().map(|it| format!("\n{}", it.sentence));
    Some(wording::with_output(&sentence, observed) + &String::from_iter(refusals))
}

fn vacuous_checks(
    runner: &dyn Runner,
    suite: &Suite,
    judgement: &Judgement,
) -> Result<Vec<String>> {
    let controls = runner.controls(suite, &judgement.head)?;
    let mut problems = Vec::new();
    for (index, judged) in judgement.checks.iter().filter(|(_, it)| it.truth.passes()) {
        if control::proves_nothing(runner, suite, *index, &judged.peers, &controls)? {
            problems.push(format!(
                "{} proves nothing: it also passes with the source spoiled and nothing built or \
                 started. Have it run the software.",
                wording::capitalised(&wording::command(suite, Place::Check(*index)))
            ));
        }
    }
    Ok(problems)
}
