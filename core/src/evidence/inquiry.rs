//! The loop between the judge and whoever makes the runs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::judge::judge;
use super::log::{Inquest, Log};
use super::question::{self, Conditions, Depth, Question};
use super::remark::{self, Remark};
use super::runner::{On, Runner};
use super::truth::{Judgement, Truth};
use super::wording;
use crate::Result;
use crate::model::history::History;
use crate::model::record::Subject;
use crate::model::suite::{Place, Suite};

/// All that one evaluation finds out. A task's reviewers share it, each from its own thread.
pub struct Inquiry<'a> {
    pub runner: &'a dyn Runner,
    pub conditions: Conditions,
    log: Mutex<Log>,
    remarks: Mutex<Vec<Remark>>,
}

/// A panic ends the whole process, so a poisoned lock has nothing to report.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Inquiry<'a> {
    pub fn new(
        runner: &'a dyn Runner,
        conditions: Conditions,
        subject: &Subject,
        history: History,
    ) -> Self {
        let log = Log::new(subject, history).into();
        Self { runner, conditions, log, remarks: Mutex::default() }
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }

    /// The question that looks into a failure of this command as far as `depth`.
    pub fn question(&self, place: Place, depth: Depth) -> Question {
        let has_base = match (self.conditions.no_base, place) {
            (None, _) => true,
            (Some(why), Place::Step(step)) => why.spares(step),
            (Some(_), Place::Check(_)) => false,
        };
        Question { depth, is_new: false, copies_tests: false, has_base }
    }

    /// Asks the same of each check. A step is looked into no further than it takes to place the blame.
    pub fn judge_to(&self, suite: &Suite, depth: Depth) -> Result<Judgement> {
        self.judge(suite, |place| match place {
            Place::Step(_) => self.question(place, depth.min(Depth::Blame)),
            Place::Check(_) => self.question(place, depth),
        })
    }

    /// Makes each run that the judge asks for, until it can answer. Runs that were made before count.
    pub fn judge(&self, suite: &Suite, question: impl Fn(Place) -> Question) -> Result<Judgement> {
        let inquest = Inquest::new(suite, question::for_each(suite, question));
        let judgement = loop {
            let answer = judge(&self.log(), &inquest, self.conditions);
            match answer {
                Ok(judgement) => break judgement,
                Err(request) => {
                    let trial = self.runner.run(&request)?;
                    if let Some(why) = trial.seeded_on_head {
                        self.remark(Remark::SeededOnHead(why));
                    }
                    let mut log = self.log();
                    log.add(&inquest, &request, trial);
                    log.compare(&inquest, self.runner)?;
                }
            }
        };
        self.note_unsteady(&inquest, &judgement);
        Ok(judgement)
    }

    /// Whatever comes of an unsteady command, later jobs and the report hear of it.
    fn note_unsteady(&self, inquest: &Inquest<'_>, judgement: &Judgement) {
        let steps = judgement.steps.iter().map(|(step, judged)| (Place::Step(*step), judged));
        let checks = judgement.checks.iter().map(|(index, judged)| (Place::Check(*index), judged));
        for (place, judged) in steps.chain(checks) {
            let id = inquest.id(place);
            match (&judged.truth, judged.tally) {
                (Truth::Regression, Some(tally)) if tally.head_failures < tally.head_runs => {
                    self.log().set_proven_unsteady(id, true);
                }
                (truth, _) if truth.passes() => self.log().set_proven_unsteady(id, false),
                _ => {}
            }
            let Some(tally) = judged.tally else { continue };
            if judged.truth.passes() || judged.truth == Truth::Unsteady {
                let what = wording::command(inquest.suite, place);
                let mut remarks = lock(&self.remarks);
                remarks
                    .retain(|it| !matches!(it, Remark::Unsteady { id: other, .. } if other == id));
                let passes = judged.truth.passes();
                remarks.push(Remark::Unsteady { id: id.clone(), what, tally, passes });
            }
            if judged.truth == Truth::Unsteady && self.conditions.shares_state {
                self.remark(Remark::SharedState);
            }
        }
    }

    /// Keeps what each side saved, and why any comparison is no evidence, because the report is
    /// about this suite.
    pub fn keep_artifacts(&self, suite: &Suite, judgement: &Judgement) {
        remark::unproven(suite, judgement).into_iter().for_each(|it| self.remark(it));
        self.runner.keep_artifacts(suite, On::Head, &judgement.head);
        if let Some(base) = &judgement.base {
            self.runner.keep_artifacts(suite, On::Base, base);
        }
        self.keep_pictures(judgement);
    }

    pub fn keep_pictures(&self, judgement: &Judgement) {
        for (_, judged) in &judgement.checks {
            judged.head.observed.difference.iter().for_each(|it| self.runner.keep_pictures(it));
        }
    }

    /// Adds something for the agent and the report to know, once.
    pub fn remark(&self, remark: Remark) {
        let mut remarks = lock(&self.remarks);
        if !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }

    pub fn remarks(&self) -> Vec<Remark> {
        lock(&self.remarks).clone()
    }
}
