//! Whether the head does what a verdict claims. Each problem is written for the agent, and says what to do.

use super::inquiry::Inquiry;
use super::question::{Depth, Question};
use super::remark::Remark;
use super::table::{Column, Consequence, consequence};
use super::truth::{Hindrance, Judged, Judgement, Truth};
use super::wording::{self, BACKGROUND_HINT, SHARED_STATE, UNSTEADY_BASE, with_output};
use crate::Result;
use crate::model::suite::{Origin, Place, Step, Suite};
use crate::model::text;
use crate::model::verdict::{Check, CheckResult};

const SEED_ADVICE: &str = "It runs on the base, after `build` and `setup`, so all three must work \
    there. It must change what is in $PROOFRUN_DATA, since nothing else of it is kept.";

const UPGRADE_ADVICE: &str = "It works on the base with your seed's data, so this may be a fault. \
    To show it, move the step that fails into a check. If that step is the policy's, have your seed \
    set the data aside within $PROOFRUN_DATA, as with a dump, and have a check start the software on it.";

pub fn column(check: &Check, alters_behaviour: bool) -> Column {
    if check.is_claimed_to_pass() {
        Column::SaysPasses
    } else {
        Column::SaysFails { alters_behaviour }
    }
}

/// Whether a verdict's passing checks are compared with the base.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Labels {
    Without,
    With { alters_behaviour: bool },
}

/// Judges a verdict's suite.
pub fn judge(inquiry: &Inquiry<'_>, suite: &Suite, labels: Labels) -> Result<Judgement> {
    let alters_behaviour = labels == Labels::With { alters_behaviour: true };
    let tests_are_software = inquiry.conditions.tests_are_software(alters_behaviour);
    let copies_tests = inquiry.conditions.changes_tests && !tests_are_software;
    let mut judgement = inquiry.judge(suite, |place| match place {
        // A build that fails goes back whatever the base does, and it has no other kind of run.
        Place::Step(Step::Build) => inquiry.question(place, Depth::Head),
        Place::Step(Step::PolicyBuild) => inquiry.question(place, Column::Policy.depth()),
        Place::Step(_) => inquiry.question(place, Column::SaysPasses.depth()),
        Place::Check(index) => {
            let check = &suite.checks[index];
            let question = inquiry.question(place, column(check, true).depth());
            let is_new = labels != Labels::Without && check.is_claimed_to_pass() && !check.same;
            // Only an `intended` check has to show that the old code does the same.
            let must_be_alike = check.result == CheckResult::Intended
                && labels == Labels::With { alters_behaviour: false };
            Question { is_new, copies_tests: copies_tests && (is_new || must_be_alike), ..question }
        }
    })?;
    // The agent cannot mend a pipe in a check of the project's.
    if suite.origin != Origin::Verdict {
        judgement.checks.iter_mut().for_each(|(_, judged)| judged.hidden = None);
    }
    Ok(judgement)
}

/// Whether a check that is claimed to fail does so, and in the way that it says.
pub fn replays(check: &Check, judged: &Judged) -> bool {
    let fails = consequence(column(check, true), &judged.truth) != Consequence::GoesBack;
    if check.same {
        // Only an earlier job may have seen its difference, and then there is none to hold to.
        let can_be_shown = !check.fails() || judged.head.observed.difference.is_some();
        let differs = judged.truth == Truth::Regression && can_be_shown;
        return fails
            && judged.hidden.is_none()
            && (differs || check.result == CheckResult::Intended);
    }
    let shows_fault = !check.saw.is_empty() && judged.head.observed.unseen.is_empty();
    fails && judged.hidden.is_none() && shows_fault == (check.result != CheckResult::Intended)
}

/// What is wrong with the claims of one suite. The error is for what the agent cannot mend.
pub fn problems(
    inquiry: &Inquiry<'_>,
    suite: &Suite,
    judgement: &Judgement,
) -> Result<Vec<String>> {
    if let Some((step, judged)) = judgement.stopped() {
        if !suite.may_have_broken(step) {
            return Err(inquiry.no_verdict(suite, Place::Step(step), judged));
        }
        if breaks_on_data(suite, step, judged) {
            let account = wording::account(&judged.head.observed);
            inquiry.remark(Remark::BreaksOnDraftsData { step, account });
        }
        return Ok(vec![step_problem(suite, step, judged)]);
    }
    let mut problems = Vec::new();
    for (index, judged) in &judgement.checks {
        if let Truth::Hindered(Hindrance::Overwrote { files, advice }) = &judged.truth {
            return Ok(vec![format!(
                "`build`, `setup` or a check wrote to tracked files: {}. Evidence must run the change as it is.{}",
                text::some_of(files),
                advice.as_ref().map(|advice| format!(" {advice}.")).unwrap_or_default()
            )]);
        }
        // The check that ended the run has been named already.
        if judged.truth == Truth::Hindered(Hindrance::NotReached) && !problems.is_empty() {
            continue;
        }
        let check = &suite.checks[*index];
        if let Some(how) = unmet(check, judged, inquiry.conditions.shares_state) {
            problems
                .push(with_output(&format!("Check {:?} {how}", check.name), &judged.head.observed));
            problems.extend(judged.head.refusals.iter().map(|refusal| refusal.sentence.clone()));
        }
    }
    Ok(problems)
}

/// Whether a setup works on the base with the data of a suite's own seed, and not on the head.
fn breaks_on_data(suite: &Suite, step: Step, judged: &Judged) -> bool {
    matches!(step, Step::PolicySetup | Step::Setup)
        && !suite.preparation.seed.trim().is_empty()
        && judged.truth == Truth::Regression
        && judged.base.is_some()
}

fn step_problem(suite: &Suite, step: Step, judged: &Judged) -> String {
    let observed = &judged.head.observed;
    let is_seeded = !suite.preparation.seed.trim().is_empty();
    let advice = match step {
        _ if judged.tally.is_some() => "It worked in another run. Make it dependable.",
        Step::Setup if observed.timed_out() => BACKGROUND_HINT,
        Step::Seed => SEED_ADVICE,
        _ if breaks_on_data(suite, step, judged) => UPGRADE_ADVICE,
        Step::PolicySetup if is_seeded => {
            "It works without your scripts, so take out whatever breaks it."
        }
        Step::PolicySetup => {
            "It works without your `build`, so take out of that whatever breaks it."
        }
        _ => {
            "Make it work. If the fault is that the software does not build or start, show that in a check."
        }
    };
    let what = match step {
        Step::Seed => "The verdict's seed".into(),
        _ => format!("On the head, {}", step.name()),
    };
    let sentence = format!("{what} {}. {advice}", observed.describe());
    let refusals = judged.head.refusals.iter().map(|refusal| format!("\n{}", refusal.sentence));
    with_output(&sentence, observed) + &refusals.collect::<String>()
}

/// Completes "Check NAME ...", if the check does not come out as it is claimed to.
fn unmet(check: &Check, judged: &Judged, shares_state: bool) -> Option<String> {
    if let Some(hidden) = &judged.hidden {
        return Some(format!("{}. {}", hidden.describe(), hidden.advice()));
    }
    let holds = match check.result {
        CheckResult::Pass => {
            consequence(Column::SaysPasses, &judged.truth) != Consequence::GoesBack
        }
        CheckResult::Fail | CheckResult::Intended => replays(check, judged),
        // A note that does not replay is dropped.
        CheckResult::Note => true,
    };
    if holds {
        return None;
    }
    let observed = &judged.head.observed;
    let word = if check.fails() { "fail" } else { "intended" };
    Some(match (&judged.truth, judged.tally) {
        (Truth::Hindered(Hindrance::OutOfTime), _) => {
            let side = if observed.timed_out() { "" } else { " on the base" };
            format!("ran out of time{side}. Put `timeout` in front of a command that may hang.")
        }
        (Truth::Hindered(Hindrance::Refused(_) | Hindrance::Unfetched(_)), _) => {
            hindered(check, judged)
        }
        (truth, Some(tally)) if !truth.fails() || check.is_claimed_to_pass() => {
            let advice = if shares_state && *truth == Truth::Unsteady { SHARED_STATE } else { "" };
            format!(
                "{}. If the check is at fault, replace it with one that is steady. If the software \
                 is, show that with a check that repeats the operation until it fails. {advice}",
                wording::unsteady(&tally)
            )
        }
        (Truth::Unproven(why), _) => format!("{}.", wording::unproven(*why)),
        (Truth::Unsteady, None) if check.same => format!("{}.", wording::UNSTEADY_REFERENCE),
        (Truth::Unsteady, None) => format!("{UNSTEADY_BASE}."),
        _ if check.is_claimed_to_pass() && check.exit != 0 && !check.same => {
            format!("is marked `pass` with `exit` {}, but it {}.", check.exit, observed.describe())
        }
        _ if check.is_claimed_to_pass() => {
            format!("is marked `pass`, but it {}.", observed.describe())
        }
        _ if check.same => format!("is marked `{word}`, but no difference from the base was seen."),
        (truth, _) if truth.passes() => {
            format!(
                "is marked `{word}`, but it {} and printed every `expect`.",
                observed.describe()
            )
        }
        (truth, _) if !truth.fails() => format!("{}.", observed.describe()),
        _ if check.fails() => {
            format!("did not print its `saw`: {}.", text::quoted(&observed.unseen))
        }
        _ => still_shows(check),
    })
}

fn hindered(check: &Check, judged: &Judged) -> String {
    let cure = match &judged.truth {
        Truth::Hindered(Hindrance::Unfetched(error)) => {
            format!(" {}.", wording::capitalised(&error.message))
        }
        _ => String::new(),
    };
    if check.is_claimed_to_pass() {
        return format!("is marked `pass`, but it {}.{cure}", judged.head.observed.describe());
    }
    format!(
        "was stopped by the sandbox or the machine, which is never the change's fault. Show the \
         fault another way, or answer `not_locally_testable`.{cure}"
    )
}

/// Completes "Check NAME ...".
pub fn still_shows(check: &Check) -> String {
    if check.same {
        return "is marked `intended`, but it differs just as it did when that was proven to be a \
            fault. Only a fix, or a person who accepts the change, ends it."
            .into();
    }
    format!(
        "is marked `intended`, but it still prints its `saw`, which shows a fault: {}. Only a fix, \
         or a person who accepts the change, ends a proven failure that still shows. Any other \
         `intended` check needs no `saw`.",
        text::quoted(&check.saw)
    )
}
