//! Taking a change from its previous record to its next: every way to an outcome that needs no model,
//! and then the reviews.

use std::sync::Mutex;

use super::answer::Accepted;
use super::carrying::{Acceptances, carry, end};
use super::conclusion::conclude;
use super::fate::Fate;
use super::hearing::Hearing;
use super::inquiry::{Inquiry, lock};
use super::question::{Conditions, Depth};
use super::remark::{self, Remark};
use super::rerun::{Rerun, Setting};
use super::runner::Runner;
use super::screening::{Screening, screen};
use super::selection::Selection;
use super::{explanation, verdicts, withdrawal};
use crate::model::record::{Basis, Ending, Outcome, Record, Replayed, Source, Subject};
use crate::model::reuse::{self, NO_AGENT, Now, Route};
use crate::model::verdict::{CheckResult, Conclusion, Verdict};
use crate::{Error, Result};

/// A change that is to be evaluated.
pub struct Case<'a> {
    /// When the job started, in milliseconds since 1970.
    pub started: u64,
    pub subject: &'a Subject,
    pub selection: &'a Selection,
    pub conditions: Conditions,
    pub previous: Option<&'a Record>,
    pub accepted: Acceptances<'a>,
    pub reuse: Reuse,
    /// Its paths hold nothing that an agent could run.
    pub needs_no_agent: bool,
    /// It changes no file at all.
    pub is_empty: bool,
    /// The name of the agent to ask. [`NO_AGENT`] makes the policy's checks all the evidence.
    pub agent: &'a str,
    /// A person has written to the agent, perhaps to object to a failure.
    pub has_message: bool,
}

/// What may settle a change without its reviewers being asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// The policy's `skip`, an earlier pass, or an earlier failure that still reproduces.
    Anything,
    /// Only the last of those, as in a task. A failure from before the task changed ends with a pass.
    FailuresOnly,
    Nothing,
}

/// Asks every reviewer, and returns what came of each.
pub type Ask<'a> = &'a mut dyn FnMut(&Hearing<'_>) -> Result<Vec<Result<Accepted>>>;

/// Why a change is refused without anything being run. Neither can be a pass.
pub enum Unjudged {
    Error(Error),
    /// The sentence says what is wrong with the change itself, as with a task that left its bounds.
    Incorrect(String),
}

/// The record of a change that was not run. It carries all that `previous` does.
pub fn unjudged(
    started: u64,
    subject: &Subject,
    why: Unjudged,
    previous: Option<&Record>,
) -> Record {
    let outcome = match why {
        Unjudged::Error(error) => Outcome::Error(error),
        Unjudged::Incorrect(why) => Outcome::Verdict(verdicts::incorrect(&subject.head, why, &[])),
    };
    let follows = previous.map(|record| record.created);
    // A record is later than the one that it follows, whatever that machine's clock said.
    let created = started.max(follows.map_or(0, |earlier| earlier + 1));
    let mut record = Record::new(created, subject.clone(), NO_AGENT, outcome);
    if let Some(previous) = previous {
        carry(previous, &mut record, &[]);
        record.ended = previous.ended.clone();
        record.explained = previous.explained.clone();
        record.earlier_verdict = previous.last_verdict();
    }
    Record { follows, ..record }
}

/// Returns the change's record, which has all but the facts about the job itself.
pub fn evaluate(runner: &dyn Runner, case: &Case<'_>, ask: Ask<'_>) -> Record {
    let (record, ended) = case.opening();
    let inquiry = Inquiry::new(runner, case.conditions, case.subject, record.history.clone());
    ended.into_iter().for_each(|remark| inquiry.remark(remark));
    let route = case.route_from(&record);
    let mut evaluation = Evaluation { inquiry: &inquiry, case, record };
    let outcome = evaluation.outcome(route, ask).unwrap_or_else(Outcome::Error);

    let mut record = evaluation.record;
    record.outcome = outcome;
    record.history = inquiry.log().history();
    record.notes.splice(..0, remark::sentences(&inquiry.remarks()));
    let suites = std::mem::take(&mut record.suites);
    record.set_last_suites(suites);
    if record.agents_verdict().is_some() {
        record.earlier_verdict = None;
    }
    record
}

impl Case<'_> {
    /// The first row of the reuse table that fits.
    pub fn route(&self) -> Route {
        self.route_from(&self.opening().0)
    }

    /// The record before anything is run, and a remark for each failure that a person has accepted.
    fn opening(&self) -> (Record, Vec<Remark>) {
        let so_far = Unjudged::Error(Error::system("the change has not been evaluated"));
        let mut record = unjudged(self.started, self.subject, so_far, self.previous);
        record.agent = self.agent.to_owned();
        // An acceptance follows its patch, whose failures can then be replayed with no model.
        let is_same_patch =
            self.previous.is_some_and(|it| reuse::same_patch(&it.subject, self.subject));
        let accepted =
            if is_same_patch && self.reuse != Reuse::Nothing { &[] } else { self.accepted };
        let ended = end(&mut record, |it| accepted.contains(&it.id()).then_some(Ending::Accepted));
        (record, ended)
    }

    fn route_from(&self, opening: &Record) -> Route {
        let now = Now {
            subject: self.subject,
            fresh: self.reuse == Reuse::Nothing,
            skipped: self.is_skipped(),
            has_agent: self.agent != NO_AGENT,
        };
        let with_standing_failures =
            |previous: &Record| Record { failures: opening.failures.clone(), ..previous.clone() };
        match reuse::route(&now, self.previous.map(with_standing_failures).as_ref()) {
            Route::CarryOver | Route::ReplayPass if self.reuse != Reuse::Anything => Route::Ask,
            route => route,
        }
    }

    /// Whether an agent judges the change anew, with nobody's word to sway it. Only then may a
    /// failure end that still shows on both sides.
    fn is_fresh_look(&self) -> bool {
        self.reuse == Reuse::Nothing && self.agent != NO_AGENT && !self.has_message
    }

    fn is_skipped(&self) -> bool {
        self.needs_no_agent && self.reuse == Reuse::Anything
    }
}

struct Evaluation<'a> {
    inquiry: &'a Inquiry<'a>,
    case: &'a Case<'a>,
    /// What has been found so far. An error keeps it.
    record: Record,
}

impl Evaluation<'_> {
    fn outcome(&mut self, mut route: Route, ask: Ask<'_>) -> Result<Outcome> {
        let Self { inquiry, case, .. } = *self;
        let head = &case.subject.head;
        if let (Route::CarryOver, Some(pass)) = (route, case.previous) {
            self.record.results = pass.results.clone();
            self.record.notes = pass.notes.clone();
            self.record.notes.retain(|note| *note != Remark::Unaware.to_string());
            self.record.sandbox = pass.sandbox;
            self.record.artifacts = pass.artifacts.clone();
            return Ok(self.carry_over(pass, Basis::SameTree));
        }
        if route == Route::StandDown && (case.is_empty || !case.selection.has_checks()) {
            return Ok(Outcome::StandDown);
        }

        let mut screening = screen(inquiry, case.selection)?;
        let unexplained = self.carry_explanations(&mut screening);
        self.record.results = screening.results.clone();
        self.record.has_stale = screening.has_stale();
        if let Some(summary) = screening.summary() {
            return Ok(Outcome::Verdict(verdicts::incorrect(head, summary, &screening.results)));
        }
        let setting = Setting::new(inquiry, case.subject, case.selection, screening.version);
        setting.recall(&self.record.failures);
        let mut last_verdict = Vec::new();
        if route != Route::StandDown || !unexplained.is_empty() {
            last_verdict = self.rerun_last_verdict(&setting)?;
            if setting.restore_relapses(&mut self.record, case.accepted)? {
                setting.recall(&self.record.failures);
                route = case.route_from(&self.record);
            }
        }
        let fates = self.update_failures(&setting)?;

        if route == Route::ReplayFailures
            && let Some(verdict) = self.still_failing(&fates)
        {
            return Ok(Outcome::Verdict(verdict));
        }
        if let Some(error) = fates.iter().find_map(|fate| fate.error.clone()) {
            return Err(error);
        }
        if case.is_skipped() && self.record.failures.is_empty() && unexplained.is_empty() {
            return Ok(Outcome::StandDown);
        }
        // Only an agent can have confirmed that a change is right to replace what it fails.
        let is_unconfirmed = screening.has_replaced && case.agent == NO_AGENT;
        if let (Route::ReplayPass, Some(pass)) = (route, case.previous)
            && !is_unconfirmed
            && unexplained.is_empty()
            && let Some(results) = self.still_passing(&setting, pass, &last_verdict)?
        {
            self.record.results = results;
            return Ok(self.carry_over(pass, Basis::SamePatch));
        }
        if case.agent == NO_AGENT {
            return self.without_agent(&mut screening, &unexplained).map(Outcome::Verdict);
        }
        let comparisons: Vec<_> = screening.comparisons.into_iter().map(|(_, it)| it).collect();
        self.review(&setting, &fates, &comparisons, &unexplained, ask).map(Outcome::Verdict)
    }

    /// Gives each difference what an earlier verdict said of it, and returns those that are left.
    fn carry_explanations(&self, screening: &mut Screening) -> Vec<Rerun> {
        let known =
            if self.case.reuse == Reuse::Anything { &self.record.explained[..] } else { &[] };
        let mut unexplained = Vec::new();
        for (place, rerun) in screening.comparisons.iter().filter(|(_, rerun)| rerun.stands) {
            let check = &mut screening.results[*place].check;
            match explanation::of(known, self.case.subject, rerun) {
                Some(earlier) if earlier.is_intended => {
                    (check.result, check.detail) = (CheckResult::Intended, earlier.detail.clone());
                }
                Some(earlier) => check.detail = earlier.detail.clone(),
                None => unexplained.push(rerun.clone()),
            }
        }
        unexplained
    }

    /// One run of each suite. It also serves the failures that the same verdict proved.
    fn rerun_last_verdict(&self, setting: &Setting<'_>) -> Result<Vec<Rerun>> {
        let mut reruns = Vec::new();
        for suite in &self.record.suites {
            reruns.extend(setting.rerun(suite, Depth::Head, None, None)?);
        }
        Ok(reruns)
    }

    /// Brings each failure up to date with what its check does now, and ends those that have ended.
    fn update_failures(&mut self, setting: &Setting<'_>) -> Result<Vec<Fate>> {
        let mut fates = Vec::new();
        for failure in &self.record.failures {
            fates.push(setting.fate(failure, self.case.is_fresh_look(), None)?);
        }
        self.record.failures = fates.iter().map(|fate| fate.failure.clone()).collect();
        let ending = |failure: &_| fates.iter().find(|it| it.failure == *failure)?.ending;
        for remark in end(&mut self.record, ending) {
            self.inquiry.remark(remark);
        }
        Ok(fates)
    }

    /// The verdict that follows from earlier failures which still reproduce, if any do.
    fn still_failing(&mut self, fates: &[Fate]) -> Option<Verdict> {
        let subject = self.case.subject;
        let standing = fates.iter().filter(|fate| fate.ending.is_none() && fate.error.is_none());
        let failures = standing.map(|fate| &fate.failure);
        let reproduced: Vec<_> =
            failures.filter(|it| reuse::still_reproduces(it, subject)).collect();
        let first = *reproduced.first()?;
        let with_same_scripts = reproduced.iter().filter(|it| it.preparation == first.preparation);
        let results: Vec<_> = with_same_scripts
            .map(|failure| Replayed {
                source: Source::Agent,
                kept_in: None,
                check: failure.check.clone(),
                observed: failure.now.clone(),
                base: None,
                label: None,
                vacuous: false,
            })
            .collect();
        let verdict = verdicts::incorrect(&subject.head, first.summary.clone(), &results);
        // A failure that one of the policy's comparisons proved shows that same difference.
        let digest = |it: &Replayed| it.observed.difference.as_ref().map(|it| it.digest.clone());
        let shown: Vec<_> = results.iter().filter_map(digest).collect();
        self.record.results.retain(|it| digest(it).is_none_or(|it| !shown.contains(&it)));
        self.record.results.extend(results);
        self.record.basis = Basis::StillFailing;
        Some(verdict.with_preparation(first.preparation.clone()))
    }

    /// If an earlier pass still holds, its results, with their labels and what each check did just now.
    fn still_passing(
        &self,
        setting: &Setting<'_>,
        pass: &Record,
        first_look: &[Rerun],
    ) -> Result<Option<Vec<Replayed>>> {
        let differs_as_it_did = |rerun: &Rerun| {
            let then = pass.results.iter().find(|it| it.check == *rerun.check());
            let then = then.and_then(|it| it.observed.difference.as_ref());
            rerun
                .observed()
                .difference
                .as_ref()
                .zip(then)
                .is_some_and(|(now, then)| now.repeats(then))
        };
        let holds = |rerun: &Rerun| match rerun.check() {
            check if check.is_claimed_to_pass() => rerun.passes() && rerun.hidden().is_none(),
            check if check.same => rerun.passes() || differs_as_it_did(rerun),
            _ => true,
        };
        let mut reruns = first_look.to_vec();
        // A second look may spare the model, and the agent would have to be told of it anyway.
        if !reruns.iter().all(holds) {
            reruns.clear();
            for suite in &self.record.suites {
                reruns.extend(setting.rerun(suite, Depth::HeadAgain, None, None)?);
            }
        }
        let now = reruns.iter().map(|it| verdicts::result(&it.suite, it.check(), &it.judged));
        let as_labelled = |now: Replayed| match pass.results.iter().find(|it| it.check == now.check)
        {
            Some(then) => {
                let base = then.base.clone().filter(|_| !then.check.is_claimed_to_pass());
                let vacuous = then.vacuous || now.vacuous;
                (true, Replayed { observed: now.observed, base, vacuous, ..then.clone() })
            }
            None => (false, now),
        };
        let all = self.record.results.iter().cloned().chain(now).map(as_labelled);
        // A note or an intended failure that no longer replays is dropped.
        let (were_there, results): (Vec<_>, Vec<_>) = all
            .filter(|(_, it)| it.check.is_claimed_to_pass() || it.observed.shows_fault())
            .unzip();
        let mut earlier = results.iter().zip(were_there).filter(|(_, was_there)| *was_there);
        let has_evidence = earlier.any(|(result, _)| result.observed.passed() && !result.vacuous);
        Ok((has_evidence && reruns.iter().all(holds)).then_some(results))
    }

    fn carry_over(&mut self, pass: &Record, basis: Basis) -> Outcome {
        self.record.basis = basis;
        self.record.agent = pass.agent.clone();
        self.record.model = pass.model.clone();
        self.record.coverage = pass.coverage.clone();
        self.record.levels = pass.levels.clone();
        self.record.message = pass.message.clone();
        let mut outcome = pass.outcome.clone();
        if let Outcome::Verdict(verdict) = &mut outcome {
            verdict.commit = self.case.subject.head.clone();
        }
        outcome
    }

    fn without_agent(
        &mut self,
        screening: &mut Screening,
        unexplained: &[Rerun],
    ) -> Result<Verdict> {
        let head = &self.case.subject.head;
        if !unexplained.is_empty() {
            let names: Vec<_> = unexplained.iter().map(|it| it.check().name.clone()).collect();
            return Ok(verdicts::unexplained(head, &names, &screening.results));
        }
        if screening.has_replaced {
            return Ok(verdicts::unconfirmed(head, &screening.results));
        }
        screening.mark_vacuous(self.inquiry)?;
        self.record.results = screening.results.clone();
        Ok(verdicts::policy_alone(head, &screening.results))
    }

    fn review(
        &mut self,
        setting: &Setting<'_>,
        fates: &[Fate],
        comparisons: &[Rerun],
        unexplained: &[Rerun],
        ask: Ask<'_>,
    ) -> Result<Verdict> {
        let hearing = Hearing {
            setting,
            record: &self.record,
            earlier_fates: fates,
            comparisons,
            unexplained,
            is_fresh: self.case.is_fresh_look(),
            drafted: Mutex::default(),
        };
        let reviews = ask(&hearing);
        let drafted = lock(&hearing.drafted).clone();
        withdrawal::add(&mut self.record.withdrawn, &drafted);
        let reviews = reviews?;
        self.record.basis = Basis::Agent;
        let verdict = conclude(self.inquiry, &mut self.record, reviews)?;

        // A person who changes the task or the policy overrules what failed before, unless a review
        // finds the same fault again. This is a task's counterpart of accepting a pull request.
        if self.case.reuse == Reuse::FailuresOnly && verdict.verdict == Conclusion::ConfirmedCorrect
        {
            let subject = self.case.subject;
            let overruled = |it: &_| (!reuse::applies(it, subject)).then_some(Ending::Overruled);
            for remark in end(&mut self.record, overruled) {
                self.inquiry.remark(remark);
            }
        }
        Ok(verdict)
    }
}
