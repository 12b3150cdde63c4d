//! Weighing one verdict: a draft that is tried, or an answer.

use super::coverage::{self, Covered};
use super::hearing::{Carried, Hearing};
use super::inquiry::lock;
use super::naming::{self, Part};
use super::proof::{self, Weighed};
use super::remark::{self, Remark};
use super::table::{Consequence, consequence};
use super::truth::Judgement;
use super::wording::with_output;
use super::{claims, control, explanation, verdicts, withdrawal};
use crate::Result;
use crate::model::coverage::Coverage;
use crate::model::record::{Ending, Failure, Label, Replayed, Withdrawn};
use crate::model::suite::{Origin, Place, Suite};
use crate::model::text;
use crate::model::verdict::{CheckResult, Conclusion, Verdict};

const OBSCURED: &str = "is marked `intended`, but the base does not do what it did when this \
    failure was proven, though it is the same commit. Something may be down, so nothing shows that \
    the fault has gone. Leave the check out. The failure stays until the job is run again.";

const NOTHING_REACHED: &str = "A check that reaches the change. These pass, but none of them is \
    `new`, and none runs or opens anything that changed.";

/// What a review has to show in order to pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standard {
    Usual,
    /// A check that fails before the change and passes after it.
    Fix,
    /// Only documents changed, so a pass needs no check.
    Reading,
}

/// A verdict whose evidence held. Only [`Hearing::weigh`] makes one.
#[derive(Debug)]
pub struct Accepted {
    /// The agent's verdict with each named check filled in, and without the notes that did not replay.
    pub(super) verdict: Verdict,
    pub results: Vec<Replayed>,
    pub coverage: Option<Coverage>,
    /// The names of the agent's notes that did not replay.
    pub dropped: Vec<String>,
    /// The checks that the change has broken, and that this verdict does not report.
    pub withdrawn: Vec<Withdrawn>,
    /// The earlier failures that it leaves standing.
    pub standing: Vec<Failure>,
    /// The earlier failures that it ends.
    pub(super) endings: Vec<(Failure, Ending)>,
    /// The failures that it proves.
    pub(super) proofs: Vec<Failure>,
    pub(super) remark: Option<Remark>,
    /// Each of its suites, with what is true of it.
    pub(super) runs: Vec<(Suite, Judgement)>,
}

/// Either an outcome, or what the agent must change.
type OrGoesBack<T> = Result<Result<T, String>>;

impl Accepted {
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// What the report will say of it, besides its results.
    pub fn remarks(&self) -> Vec<String> {
        let ended = |(failure, how): &(Failure, Ending)| Remark::Ended {
            name: failure.check.name.clone(),
            how: *how,
        };
        let unproven =
            self.runs.iter().flat_map(|(suite, judgement)| remark::unproven(suite, judgement));
        let all = self.endings.iter().map(ended).chain(self.remark.clone()).chain(unproven);
        all.map(|it| it.to_string()).collect()
    }

    pub(super) fn suites(&self) -> Vec<Suite> {
        self.runs.iter().map(|(suite, _)| suite.clone()).collect()
    }
}

impl Hearing<'_> {
    /// The inner error is for the agent, and says what to change. Any regression that a check shows
    /// is remembered, whether or not the verdict is accepted.
    pub fn weigh(&self, verdict: &Verdict, standard: Standard) -> OrGoesBack<Accepted> {
        let mut verdict = verdict.clone();
        verdict.alters_behaviour |= standard == Standard::Fix;
        let is_correct = verdict.verdict == Conclusion::ConfirmedCorrect;
        if is_correct && verdict.checks.is_empty() && standard != Standard::Reading {
            return Ok(Err("`confirmed_correct` needs at least one check.".into()));
        }
        // Checks share a run, so one may depend on what an earlier note left. If that note is dropped,
        // the verdict is weighed again as it will be stored.
        let mut dropped = Vec::new();
        loop {
            let (accepted, places) = match self.weigh_once(&verdict)? {
                Ok(weighed) => weighed,
                Err(problems) if dropped.is_empty() => return Ok(Err(problems)),
                Err(problems) => {
                    return Ok(Err(format!(
                        "These notes did not replay, and the other checks do not hold without them: {}.\n\n{problems}",
                        text::quoted(&dropped)
                    )));
                }
            };
            if places.is_empty() {
                return Ok(Ok(Accepted { dropped, ..accepted }));
            }
            for place in places.into_iter().rev() {
                dropped.insert(0, verdict.checks.remove(place).name);
            }
        }
    }

    /// Also returns the places of the notes that do not replay. If there are any, it is not final.
    fn weigh_once(&self, verdict: &Verdict) -> OrGoesBack<(Accepted, Vec<usize>)> {
        let inquiry = self.setting.inquiry;
        let carried = self.carried(Some(&verdict.preparation()))?;
        let nameable = [&carried.reruns, self.comparisons].concat();
        let parts = match naming::parts(self.setting, verdict, &nameable) {
            Ok(parts) => parts,
            Err(problem) => return Ok(Err(problem)),
        };
        if let Err(problem) = explanation::require(&self.differences()?, &parts) {
            return Ok(Err(problem));
        }
        let mut all = match self.replay(verdict, parts)? {
            Ok(all) => all,
            Err(problems) => return Ok(Err(problems)),
        };
        let remark = match proof::lack_of_labels(inquiry, &all)? {
            Ok(remark) => remark.filter(|_| !all.is_empty()),
            Err(problem) => return Ok(Err(problem)),
        };
        let dropped = notes_that_do_not_replay(&all);
        let demoted = apply_table(verdict, &mut all);

        let is_final = dropped.is_empty() && !all.is_empty();
        let proven = match verdict.verdict {
            Conclusion::ConfirmedIncorrect => proof::check_fault(&all, &demoted),
            Conclusion::ConfirmedCorrect if !verdict.checks.is_empty() => {
                proof::check_pass(inquiry, verdict, &all, remark.is_none())
            }
            Conclusion::ConfirmedCorrect | Conclusion::NotLocallyTestable => Ok(()),
        };
        let proven = proven.and_then(|()| proof::check_intended(verdict, &all));
        let endings = match proven.and_then(|()| endings(&carried, &all)) {
            Ok(endings) => endings,
            Err(problem) => return Ok(Err(problem)),
        };
        let mut verdict = verdict.clone();
        let mut coverage = None;
        if is_final && verdict.verdict == Conclusion::ConfirmedCorrect {
            match coverage::cover(inquiry, &verdict, &all)? {
                Covered::Exempt => {}
                Covered::InDoubt => return self.weigh_once(&verdict),
                Covered::Known(known) => {
                    if let Err(problem) = coverage::require_reasons(&verdict, &known) {
                        return Ok(Err(problem));
                    }
                    let is_new = proof::shows_something_new(&all, remark.as_ref());
                    if !is_new && coverage::reaches_nothing(&known) {
                        verdict.verdict = Conclusion::NotLocallyTestable;
                        verdict.missing = NOTHING_REACHED.into();
                    }
                    coverage = Some(known.ordered());
                }
            }
        }
        let remark = remark.or_else(|| proof::needs_copied_tests(inquiry, &all));
        let accepted =
            Accepted { coverage, remark, ..self.accept(&verdict, carried, endings, all) };
        Ok(Ok((accepted, dropped)))
    }

    /// Judges each part, and runs its controls once its claims are seen to hold.
    fn replay(&self, verdict: &Verdict, parts: Vec<Part>) -> OrGoesBack<Vec<Weighed>> {
        let inquiry = self.setting.inquiry;
        let mut all = Vec::new();
        let mut problems = Vec::new();
        let labels = claims::Labels::With { alters_behaviour: verdict.alters_behaviour };
        for mut part in parts {
            let suite = &part.suite;
            // A failing check needs the base anyway, so the others get their labels in the same runs.
            let is_incorrect = verdict.verdict == Conclusion::ConfirmedIncorrect;
            let at_first = if is_incorrect { labels } else { claims::Labels::Without };
            let first = claims::judge(inquiry, suite, at_first)?;
            problems.extend(self.problems(suite, &first)?);
            if !problems.is_empty() {
                continue;
            }
            let mut controls = Ok(Vec::new());
            let mut labelled = Ok(first.clone());
            inquiry.runner.overlap(
                &mut || controls = inquiry.runner.controls(suite, &first.head),
                &mut || labelled = claims::judge(inquiry, suite, labels),
            );
            let (judgement, controls) = (labelled?, controls?);
            problems.extend(self.problems(suite, &judgement)?);
            let mut results = Vec::new();
            for (index, judged) in &judgement.checks {
                let check = &mut part.suite.checks[*index];
                if let Some(it) =
                    judged.head.observed.difference.as_ref().filter(|_| check.is_finding())
                {
                    check.saw = vec![it.digest.clone()];
                }
                let (suite, check) = (&part.suite, &part.suite.checks[*index]);
                // That a comparison of the project's differs is no claim of the agent's.
                let is_claimed = suite.origin == Origin::Verdict || check.is_claimed_to_pass();
                let vacuous = is_claimed
                    && control::proves_nothing(
                        inquiry.runner,
                        suite,
                        *index,
                        &judged.peers,
                        &controls,
                    )?;
                results.push(Replayed { vacuous, ..verdicts::result(suite, check, judged) });
            }
            all.push(Weighed { part, judgement, results });
        }
        Ok(if problems.is_empty() { Ok(all) } else { Err(problems.join("\n\n")) })
    }

    fn problems(&self, suite: &Suite, judgement: &Judgement) -> Result<Vec<String>> {
        let regressions = self.note_regressions(suite, judgement);
        let mut problems = claims::problems(self.setting.inquiry, suite, judgement)?;
        if !regressions.is_empty() {
            problems.push(format!(
                "These checks pass on the base, so the change is why they fail: {}. Mark each one \
                 `fail` or `note`, or `intended` if the change is meant to alter that. The report \
                 shows any that you leave out.",
                text::quoted(&regressions)
            ));
        }
        Ok(problems)
    }

    fn accept(
        &self,
        given: &Verdict,
        carried: Carried,
        endings: Vec<(Failure, Ending)>,
        all: Vec<Weighed>,
    ) -> Accepted {
        let mut placed = Vec::new();
        let mut proofs = Vec::new();
        let mut runs = Vec::new();
        for Weighed { part, judgement, results } in all {
            for ((index, judged), result) in judgement.checks.iter().zip(results) {
                if result.check.fails() && !result.vacuous {
                    let mut subject = self.setting.subject.clone();
                    subject.scope.projects = part.suite.projects.clone();
                    let failed_on_base = result.base.as_ref().filter(|base| !base.passed());
                    proofs.push(Failure {
                        check: result.check.clone(),
                        preparation: part.suite.preparation.clone(),
                        before: part.suite.checks[..*index].to_vec(),
                        summary: given.summary.clone(),
                        subject,
                        now: result.observed.clone(),
                        on_base: result.label == Some(Label::NotFixed),
                        base_exit: failed_on_base.and_then(|base| base.exit()),
                        base_digest: failed_on_base.and(judged.base_digest.clone()),
                        intermittent: judged.tally.is_some(),
                        abridged: None,
                    });
                }
                placed.push((part.places[index], result));
            }
            runs.push((part.suite, judgement));
        }
        placed.sort_by_key(|(place, _)| *place);
        let results: Vec<_> = placed.into_iter().map(|(_, result)| result).collect();
        let checks = results.iter().map(|result| result.check.clone()).collect();
        let mut verdict = Verdict { checks, ..given.clone() };
        if let [(only, _)] = &runs[..] {
            verdict = verdict.with_preparation(only.preparation.clone());
        }

        let failures = carried.fates.into_iter().map(|fate| fate.failure);
        let has_ended = |it: &Failure| endings.iter().any(|(ended, _)| ended.is_of_same_check(it));
        let mut accepted = Accepted {
            verdict,
            results,
            coverage: None,
            dropped: Vec::new(),
            withdrawn: carried.broken,
            standing: failures.filter(|failure| !has_ended(failure)).collect(),
            endings,
            proofs,
            remark: None,
            runs,
        };
        withdrawal::add(&mut accepted.withdrawn, &lock(&self.drafted));
        let suites = accepted.suites();
        accepted.withdrawn.retain(|withdrawn| !withdrawal::is_in(&suites, withdrawn));
        accepted
    }
}

fn notes_that_do_not_replay(all: &[Weighed]) -> Vec<usize> {
    let mut places = Vec::new();
    for Weighed { part, judgement, results } in all {
        for ((index, judged), result) in judgement.checks.iter().zip(results) {
            let replays = claims::replays(&result.check, judged) && !result.vacuous;
            if result.check.result == CheckResult::Note && !replays {
                places.push(part.places[index]);
            }
        }
    }
    places.sort();
    places.dedup();
    places
}

/// Labels each finding, and returns the names of those that are marked `fail` and are only notes.
fn apply_table(verdict: &Verdict, all: &mut [Weighed]) -> Vec<String> {
    let mut demoted = Vec::new();
    for Weighed { part, judgement, results } in all {
        for ((index, judged), result) in judgement.checks.iter().zip(results) {
            let blocks = result.check.fails();
            let column = claims::column(&result.check, blocks && verdict.alters_behaviour);
            match consequence(column, &judged.truth) {
                Consequence::Incorrect(label) if result.check.is_finding() => {
                    result.label = result.label.and(Some(label));
                }
                Consequence::Note if blocks => {
                    result.check.result = CheckResult::Note;
                    part.suite.checks[*index].result = CheckResult::Note;
                    demoted.push(result.check.name.clone());
                }
                _ => {}
            }
        }
    }
    demoted
}

/// The earlier failures that a verdict ends. The error is for the agent.
fn endings(carried: &Carried, all: &[Weighed]) -> Result<Vec<(Failure, Ending)>, String> {
    let mut intended = Vec::new();
    for suite in all.iter().map(|weighed| &weighed.part.suite) {
        let checks = suite.judged().filter(|(_, check)| check.result == CheckResult::Intended);
        intended.extend(checks.map(|(index, _)| suite.carried_id(Place::Check(index))));
    }
    let mut endings = Vec::new();
    for fate in &carried.fates {
        let Failure { check, now, .. } = &fate.failure;
        let is_intended = fate.rerun.as_ref().is_some_and(|rerun| intended.contains(&rerun.id()));
        if is_intended && now.shows_fault() {
            let sentence = format!("Check {:?} {}", check.name, claims::still_shows(check));
            return Err(with_output(&sentence, now));
        }
        if is_intended && fate.is_obscured {
            return Err(with_output(&format!("Check {:?} {OBSCURED}", check.name), now));
        }
        let ending = fate.ending.or(is_intended.then_some(Ending::Intended));
        endings.extend(ending.map(|how| (fate.failure.clone(), how)));
    }
    Ok(endings)
}
