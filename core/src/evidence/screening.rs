//! Judging the policy's checks and the kept ones, before any agent is asked.

use super::control;
use super::inquiry::Inquiry;
use super::question::{Depth, Question};
use super::remark::Remark;
use super::rerun::Rerun;
use super::selection::{Replacement, Required, Selection};
use super::table::{Column, Consequence, consequence};
use super::trial::Trial;
use super::truth::{Judged, Truth};
use super::{verdicts, wording};
use crate::model::record::Replayed;
use crate::model::suite::{Origin, Place, Step, Suite, Version};
use crate::model::text;
use crate::model::verdict::{Check, CheckResult};
use crate::{Cause, Error, Result};

/// How many faults a summary describes.
const MAX_SENTENCES: usize = 3;

/// What the suites showed. Anything that is not the change's doing is an error instead.
#[derive(Default)]
pub struct Screening {
    /// Whose scripts the head runs with, in every later run too.
    pub version: Version,
    /// Each check that shows the change to be wrong is marked as failing.
    pub results: Vec<Replayed>,
    /// Something failed, and was set aside because the change has its own version of it.
    pub has_replaced: bool,
    /// Each comparison that was made, with the place of its result. One that differs is marked as a note.
    pub comparisons: Vec<(usize, Rerun)>,
    /// A sentence for each fault.
    faults: Vec<String>,
    first_error: Option<Error>,
    /// The first command that failed under the default branch's scripts, if the change has others.
    trusted_failure: Option<(Suite, Place)>,
    /// That command does not pass under the change's scripts either.
    fails_under_both: bool,
    /// Each stale check, with its file.
    stale: Vec<(Check, String)>,
    /// For each result that passed, its place, the check by itself and what it did.
    passes: Vec<(usize, Suite, Judged)>,
}

pub fn screen(inquiry: &Inquiry<'_>, selection: &Selection) -> Result<Screening> {
    let mut screening = Screening::default();
    if let Some(failure) = failure_under_trusted_scripts(inquiry, selection)? {
        screening.trusted_failure = Some(failure);
        screening.version = Version::Own;
        screening.has_replaced = true;
    } else if selection.edits_scripts && selection.own.iter().all(|it| it.version != Version::Own) {
        inquiry.remark(Remark::UntriedScripts);
    }
    let own = selection.own.iter().map(|suite| (suite, None));
    let required = selection.required.iter().map(|required| (&required.suite, Some(required)));
    let (of_policy, kept): (Vec<_>, Vec<_>) =
        required.chain(own).partition(|(suite, _)| suite.origin == Origin::Policy);
    for stage in [of_policy, kept] {
        if !screening.faults.is_empty() || screening.first_error.is_some() {
            break;
        }
        // An error in one suite is set aside, since another may still prove a fault.
        for (suite, required) in stage {
            let version = suite.version.max(screening.version);
            let mut suite = Suite { version, ..suite.clone() };
            // The change's own checks must pass whatever the base does, so they are not compared.
            if required.is_none() {
                suite.checks = suite.checks.iter().map(Check::without_comparing).collect();
            }
            match screening.add(inquiry, &suite, required) {
                Ok(Some(Step::PolicyBuild)) => break,
                Ok(_) => {}
                Err(error) => {
                    screening.first_error.get_or_insert(error);
                    break;
                }
            }
        }
    }
    if let Some((suite, place)) = &screening.trusted_failure {
        inquiry.remark(if screening.fails_under_both {
            Remark::FailsUnderBothScripts(wording::command(suite, *place))
        } else {
            Remark::OwnScripts
        });
    }
    if screening.has_stale() {
        let named = screening.stale.iter().map(|(check, path)| (check.name.clone(), path.clone()));
        inquiry.remark(Remark::Stale(named.collect()));
    }
    match screening.first_error.take() {
        Some(error) if screening.faults.is_empty() => Err(error),
        _ => Ok(screening),
    }
}

/// The first command to fail under the default branch's scripts that the change has other scripts for.
fn failure_under_trusted_scripts(
    inquiry: &Inquiry<'_>,
    selection: &Selection,
) -> Result<Option<(Suite, Place)>> {
    for required in selection.required.iter().filter(|required| required.has_own_scripts) {
        if let Some(place) = inquiry.judge_to(&required.suite, Depth::Head)?.first_not_passing() {
            return Ok(Some((required.suite.clone(), place)));
        }
    }
    Ok(None)
}

fn column(suite: &Suite, place: Place) -> Column {
    match (&suite.origin, place) {
        (Origin::Kept(_), Place::Check(_)) => Column::Kept,
        _ => Column::Policy,
    }
}

/// The remark for a command that the change has its own version of, in case it fails.
fn replacement(required: Option<&Required>, place: Place) -> Option<Remark> {
    let Required { suite, replaced, .. } = required?;
    match (&suite.origin, place) {
        (_, Place::Step(step)) if step.is_policys() => None,
        (Origin::Kept(path), _) => {
            (!replaced.is_empty()).then(|| Remark::ReplacedFile(path.clone()))
        }
        (_, Place::Step(_)) => None,
        (_, Place::Check(index)) => {
            let name = suite.checks[index].name.clone();
            replaced.get(&index).map(|&how| Remark::ReplacedCheck { name, how })
        }
    }
}

fn is_untouched(required: Option<&Required>, place: Place) -> bool {
    let Place::Check(index) = place else { return false };
    required.is_some_and(|it| it.replaced.get(&index) == Some(&Replacement::Untouched))
}

/// Both sides would fail alike without a file that nobody fetched, so nothing is stale then.
fn is_stale(inquiry: &Inquiry<'_>, suite: &Suite, place: Place, judged: &Judged) -> bool {
    consequence(column(suite, place), &judged.truth) == Consequence::Stale
        && inquiry.runner.gap().is_none()
}

fn is_copy((check, path): &(Check, String), suite: &Suite, place: Place) -> bool {
    matches!(&suite.origin, Origin::Kept(it) if it == path)
        && matches!(place, Place::Check(index) if suite.checks[index] == check.without_comparing())
}

fn is_comparison(suite: &Suite, place: Place) -> bool {
    matches!(place, Place::Check(index) if suite.checks[index].same)
}

impl Screening {
    /// Whether this is the change's own copy of a check that is stale in the default branch's file.
    fn repeats_stale(&self, suite: &Suite, required: Option<&Required>, place: Place) -> bool {
        required.is_none() && self.stale.iter().any(|stale| is_copy(stale, suite, place))
    }

    /// Judges one suite, which is the change's own unless it is `required`. Returns the step that
    /// kept its checks from running.
    fn add(
        &mut self,
        inquiry: &Inquiry<'_>,
        suite: &Suite,
        required: Option<&Required>,
    ) -> Result<Option<Step>> {
        let judgement = inquiry.judge(suite, |place| {
            let is_replaced = replacement(required, place).is_some()
                && !is_untouched(required, place)
                && !is_comparison(suite, place);
            let blames_nobody = is_replaced || self.repeats_stale(suite, required, place);
            let depth = if blames_nobody { Depth::Head } else { column(suite, place).depth() };
            let question = inquiry.question(place, depth);
            let is_own = required.is_none() && !matches!(place, Place::Step(it) if it.is_policys());
            Question { has_base: question.has_base && !is_own, ..question }
        })?;
        inquiry.keep_artifacts(suite, &judgement);

        if let Some((failed, place)) = &self.trusted_failure
            && required.is_some_and(|it| it.suite == *failed)
        {
            self.fails_under_both = judgement.first_not_passing() == Some(*place);
        }

        let stopped = judgement.stopped();
        let checks = judgement.checks.iter().map(|(index, judged)| (Place::Check(*index), judged));
        let commands: Vec<_> = match stopped {
            Some((step, judged)) => vec![(Place::Step(step), judged)],
            None => checks.collect(),
        };
        let mut failed_twice = Vec::new();
        for (place, judged) in commands {
            if self.repeats_stale(suite, required, place) {
                if judged.truth.fails() {
                    continue;
                }
                // Another edit of the file may have mended it.
                self.stale.retain(|stale| !is_copy(stale, suite, place));
            }
            let differs = is_comparison(suite, place) && judged.truth == Truth::Regression;
            let stands = judged.truth.passes()
                || consequence(column(suite, place), &judged.truth) == Consequence::ProvesNothing
                || differs
                || is_stale(inquiry, suite, place, judged);
            if let Some(remark) = replacement(required, place).filter(|_| !stands) {
                inquiry.remark(remark);
                self.has_replaced = true;
            } else if let Some(result) = self.weigh(inquiry, suite, place, judged) {
                match fault(suite, place, judged).filter(|_| result.check.fails()) {
                    Some(sentence) => self.faults.push(sentence),
                    None if result.check.fails() => failed_twice.push(result.check.name.clone()),
                    None => {}
                }
                if let Place::Check(index) = place
                    && result.check.same
                {
                    let rerun =
                        Rerun { stands: differs, ..Rerun::of(suite, index, judged.clone()) };
                    self.comparisons.push((self.results.len(), rerun));
                }
                self.results.push(result);
            }
        }
        if !failed_twice.is_empty() {
            self.faults.push(checks_failed(suite, &failed_twice));
            if let Some(why) = inquiry.conditions.no_base {
                inquiry.remark(Remark::NoLabels(why));
            }
        }
        Ok(stopped.map(|(step, _)| step))
    }

    /// Applies the table to one command, and returns its result if the report shows one.
    fn weigh(
        &mut self,
        inquiry: &Inquiry<'_>,
        suite: &Suite,
        place: Place,
        judged: &Judged,
    ) -> Option<Replayed> {
        let check = match place {
            Place::Check(index) => suite.checks[index].clone(),
            Place::Step(_) => {
                let name = format!("{} works", wording::command(suite, place));
                Check::passing(&name, &judged.head.scripts, &[])
            }
        };
        if let Some(limit) = check.timeout.filter(|_| judged.head.overran) {
            inquiry.remark(Remark::ReachedTimeout { name: check.name.clone(), limit });
        }
        let mut result = verdicts::result(suite, &check, judged);
        match (consequence(column(suite, place), &judged.truth), &suite.origin) {
            (Consequence::Stands, _) => {
                let alone = Suite { checks: vec![check], unjudged: Vec::new(), ..suite.clone() };
                self.passes.push((self.results.len(), alone, judged.clone()));
            }
            (Consequence::ProvesNothing, _) => {}
            (Consequence::Incorrect(_), _) if check.same => result.check.result = CheckResult::Note,
            (Consequence::Incorrect(_), _) => result.check.result = CheckResult::Fail,
            (_, Origin::Kept(path)) if is_stale(inquiry, suite, place, judged) => {
                self.stale.push((check, path.clone()));
                return None;
            }
            (Consequence::BaseBroken | Consequence::Stale, _) => {
                self.first_error.get_or_insert_with(|| inquiry.base_broken(suite, place, judged));
            }
            _ => {
                // What the sandbox stopped has a known cure, so it is named before a red base.
                let error = inquiry.no_verdict(suite, place, judged);
                if self.first_error.as_ref().is_none_or(|it| it.cause == Cause::BaseBroken) {
                    self.first_error = Some(error);
                }
                return None;
            }
        }
        Some(result)
    }

    pub fn has_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    /// Why the change is wrong, if it is.
    pub fn summary(&self) -> Option<String> {
        self.faults.iter().take(MAX_SENTENCES).cloned().reduce(|all, next| format!("{all} {next}"))
    }

    /// Marks the checks that prove nothing, as far as the first that needs the software. One is
    /// enough for a pass, so a slow check after it need not be run again.
    pub fn mark_vacuous(&mut self, inquiry: &Inquiry<'_>) -> Result<()> {
        for (place, alone, judged) in &self.passes {
            let head = Trial { checks: vec![judged.head.clone()], ..Trial::default() };
            let controls = inquiry.runner.controls(alone, &head)?;
            self.results[*place].vacuous =
                control::proves_nothing(inquiry.runner, alone, 0, &judged.peers, &controls)?;
            if !self.results[*place].vacuous {
                break;
            }
        }
        Ok(())
    }
}

/// The sentence for a regression, unless it is a check that failed in every run.
fn fault(suite: &Suite, place: Place, judged: &Judged) -> Option<String> {
    let what = wording::command(suite, place);
    match (judged.tally, place) {
        (Some(tally), _) => {
            Some(format!("{} {}.", wording::capitalised(&what), wording::unsteady(&tally)))
        }
        (None, Place::Step(_)) if judged.base.is_some() => {
            Some(format!("This change breaks {what}, which works on the base."))
        }
        (None, Place::Step(_)) => Some(format!("{} failed twice.", wording::capitalised(&what))),
        (None, Place::Check(_)) => None,
    }
}

fn checks_failed(suite: &Suite, names: &[String]) -> String {
    let noun = if names.len() == 1 { "check" } else { "checks" };
    let names = text::some_of(&Vec::from_iter(names.iter().map(|name| format!("{name:?}"))));
    match &suite.origin {
        Origin::Kept(path) => {
            format!("The {noun} {names} in {path} failed twice, from fresh setups.")
        }
        _ => format!("The policy's {noun} {names} failed twice, from fresh setups."),
    }
}
