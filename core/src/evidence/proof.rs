//! Whether checks that came out as claimed prove anything, given the controls and the base.

use super::inquiry::Inquiry;
use super::naming::Part;
use super::remark::{self, Remark};
use super::seeding::SeededOnHead;
use super::truth::{Judgement, Truth};
use super::wording::with_output;
use crate::model::record::{Label, Replayed};
use crate::model::text;
use crate::model::verdict::{CheckResult, Verdict};
use crate::{Cause, Error, Result};

/// One part of a verdict, with all that was found about it.
pub struct Weighed {
    pub part: Part,
    pub judgement: Judgement,
    /// One for each of the judgement's checks.
    pub results: Vec<Replayed>,
}

fn results(all: &[Weighed]) -> impl Iterator<Item = &Replayed> + Clone {
    all.iter().flat_map(|weighed| &weighed.results)
}

fn is_evidence(result: &Replayed) -> bool {
    result.check.is_claimed_to_pass() && !result.vacuous
}

/// Why the checks have no labels, if they have none. The inner error is for the agent.
pub fn lack_of_labels(
    inquiry: &Inquiry<'_>,
    all: &[Weighed],
) -> Result<Result<Option<Remark>, String>> {
    if let Some(why) = inquiry.conditions.no_base {
        return Ok(Ok(Some(Remark::NoLabels(why))));
    }
    for Weighed { part, judgement, .. } in all {
        let mut stops = judgement.checks.iter().filter_map(|(_, it)| it.base_stopped.as_ref());
        let Some((step, failure)) = stops.next() else { continue };
        let is_bases_own = judgement.head.seeded_on_head == Some(SeededOnHead::BaseFails(*step));
        if part.suite.may_have_broken(*step) && !is_bases_own {
            let sentence = format!(
                "On the base, {} {}, so no check could be compared there. Your `build` and `setup` \
                 must work on the base too. Guard a step that needs the change, as in `[ ! -e new.sh \
                 ] || ./new.sh`, or move it into a check.",
                step.name(),
                failure.observed.describe()
            );
            return Ok(Err(with_output(&sentence, &failure.observed)));
        }
        let what = format!("{} on the base", step.name());
        if failure.was_cut_short() {
            return Err(inquiry.runner.timed_out(&what));
        }
        if let Some(refusal) = failure.refusals.iter().find(|it| it.is_certain()) {
            return Err(Error::new(
                Cause::Sandbox,
                format!("the sandbox stopped {what}"),
                &refusal.sentence,
            ));
        }
        return Ok(Ok(Some(Remark::Fixes(*step))));
    }
    Ok(Ok(None))
}

/// One check that blocks must need the software. `demoted` has the names of those that are only notes.
pub fn check_fault(all: &[Weighed], demoted: &[String]) -> Result<(), String> {
    let mut failing = results(all).filter(|result| result.check.fails());
    if failing.clone().any(|result| !result.vacuous) {
        return Ok(());
    }
    Err(match failing.next() {
        Some(_) => "Every failing check also prints its `saw` with the files spoiled, which means \
            broken on purpose, and nothing built or started. So none shows a fault in this software. \
            Run the software, and make `saw` something that only it prints. To show that something \
            is missing, put in `saw` what the software answered instead."
            .into(),
        None => format!(
            "These checks fail alike on the base, and `alters_behaviour` is false, so each is only \
             a note and does not block: {}. If they lack an install or a setup, add it. Then give \
             the verdict that your other checks support.",
            text::quoted(demoted)
        ),
    })
}

/// A pass must run the software, and show what the change alters.
pub fn check_pass(
    inquiry: &Inquiry<'_>,
    verdict: &Verdict,
    all: &[Weighed],
    has_labels: bool,
) -> Result<(), String> {
    if !results(all).any(|result| result.check.is_claimed_to_pass()) {
        return Err("Notes alone prove nothing. Give a `pass` check that runs the software.".into());
    }
    if !results(all).any(is_evidence) {
        let unproven = all.iter().flat_map(|it| remark::unproven(&it.part.suite, &it.judgement));
        let unproven: Vec<_> = unproven.map(|remark| remark.to_string()).collect();
        if !unproven.is_empty() {
            return Err(format!("No check that passes is evidence. {}", unproven.join(" ")));
        }
        return Err("Every check also passes with the files spoiled and nothing built or started, so \
            none proves anything. Reading or listing source files is not evidence. Give a check that \
            runs the software. If yours does, another installed copy may be answering, so give the \
            path of the one that you built."
            .into());
    }
    match results(all).find(|result| is_new(result)) {
        None if verdict.alters_behaviour && has_labels => Err(nothing_is_new(inquiry, all)),
        Some(new) if !verdict.alters_behaviour => Err(format!(
            "`alters_behaviour` is false, but check {:?} is `new`: it fails on the base. If the \
             change is meant to alter that, set `alters_behaviour` to true. If it is not, the \
             difference is a fault, or the check is wrong and must go.",
            new.check.name
        )),
        _ => Ok(()),
    }
}

/// An `intended` check shows altered behaviour, unless the base fails it alike, as it does once a
/// feature has been dropped.
pub fn check_intended(verdict: &Verdict, all: &[Weighed]) -> Result<(), String> {
    let judged = all.iter().flat_map(|weighed| &weighed.judgement.checks);
    let alters = judged.zip(results(all)).any(|((_, judged), result)| {
        result.check.result == CheckResult::Intended
            && judged.truth != Truth::FailsOnBoth { alike: true }
    });
    if alters && !verdict.alters_behaviour {
        return Err(
            "A check that is `intended` needs `alters_behaviour`, unless the base fails it \
            alike."
                .into(),
        );
    }
    Ok(())
}

fn nothing_is_new(inquiry: &Inquiry<'_>, all: &[Weighed]) -> String {
    let problem = "No check is `new`: none that runs the software fails on the old code, so none \
        shows the behaviour that this change alters. Give a check that fails before the change and \
        passes after it.";
    match needs_copied_tests(inquiry, all) {
        Some(remark) => format!(
            "{problem}\n\n{remark} If what the change alters is all in those files, because they \
             are part of the software, answer `not_locally_testable`. Say in `missing` that they \
             need a change of their own, or a person to accept this one."
        ),
        None => problem.into(),
    }
}

/// The remark for the checks that are neither `new` nor `unchanged`, if there are any.
pub fn needs_copied_tests(inquiry: &Inquiry<'_>, all: &[Weighed]) -> Option<Remark> {
    let judged = all.iter().flat_map(|it| it.judgement.checks.iter().zip(&it.results));
    let needing =
        judged.filter(|((_, judged), result)| judged.needs_copied_tests && is_evidence(result));
    let checks: Vec<_> = needing.map(|(_, result)| format!("{:?}", result.check.name)).collect();
    let files = inquiry.runner.test_files().to_vec();
    (!checks.is_empty()).then_some(Remark::NeedsCopiedTests { checks, files })
}

fn is_new(result: &Replayed) -> bool {
    is_evidence(result) && result.label == Some(Label::New)
}

/// Whether the checks, or the policy's scripts, show something that the base cannot do.
pub fn shows_something_new(all: &[Weighed], lack_of_labels: Option<&Remark>) -> bool {
    results(all).any(is_new) || matches!(lack_of_labels, Some(Remark::Fixes(_)))
}
