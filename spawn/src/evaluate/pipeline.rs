//! The steps of an evaluation: every way to an outcome that needs no model, and then the reviews.

use std::time::{Duration, Instant};

use proofrun_core::cli::log;
use proofrun_core::model::record::{Basis, Outcome, Record, Replayed, Source};
use proofrun_core::model::reuse::{self, Now, Step};
use proofrun_core::model::text;
use proofrun_core::model::verdict::{Conclusion, Verdict};
use proofrun_core::{Error, Result};

use super::brief::Brief;
use super::candidate::Candidate;
use super::evaluation::{Evaluation, Findings, ReviewVerdict};
use super::review::{Review, Reviewer, VerdictRequest};
use super::verdicts;
use crate::checkout::Comparison;
use crate::driver::Budget;
use crate::replay::earlier::{self, Rerun};
use crate::replay::screen::{self, Screening};
use crate::replay::trial::{self, Plan, Side};
use crate::replay::{judge, runs};
use crate::sandbox::RunContext;

/// What the evaluations of one job share.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub context: &'a RunContext,
    pub budget: &'a Budget,
    pub reuse: Reuse,
}

/// What may settle a change without its reviewers being asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    /// The policy's `skip`, an earlier pass, or an earlier failure that still reproduces.
    Anything,
    FailuresOnly,
    Nothing,
}

impl Evaluator<'_> {
    /// With no `reviewers`, the policy's checks are all the evidence.
    pub fn evaluate(
        self,
        candidate: &Candidate,
        reviewers: &[Reviewer],
        previous: Option<&Record>,
    ) -> Evaluation {
        let broken_policy = candidate.broken_policy.clone();
        let findings = Findings { broken_policy, ..Findings::inherited(previous) };
        let Self { context, budget, reuse } = self;
        let mut steps = Steps { context, budget, candidate, reviewers, previous, findings };
        let outcome = steps.outcome(reuse).unwrap_or_else(Outcome::Error);
        Evaluation { subject: candidate.subject.clone(), outcome, findings: steps.findings }
    }
}

struct Steps<'a> {
    context: &'a RunContext,
    budget: &'a Budget,
    candidate: &'a Candidate,
    reviewers: &'a [Reviewer],
    previous: Option<&'a Record>,
    findings: Findings,
}

impl Steps<'_> {
    fn outcome(&mut self, reuse: Reuse) -> Result<Outcome> {
        let Candidate { subject, diff, contract, .. } = self.candidate;
        self.context.compare(Comparison {
            branch: subject.base_branch.clone(),
            base: diff.commits.base.clone(),
            head: diff.commits.tested.clone(),
        });
        if contract.trusted.as_ref().is_some_and(|(_, paths)| paths.is_empty()) {
            let note = "The policy's `contract` matches no file on the default branch.";
            self.context.note(note.into());
        }
        let now = Now {
            subject,
            fresh: reuse == Reuse::Nothing,
            skipped: reuse == Reuse::Anything && self.context.policy.skips(&diff.paths)?,
            has_agent: !self.reviewers.is_empty(),
        };
        let step = reuse::step(&now, self.previous);
        let carried = match (step, self.previous.filter(|_| reuse == Reuse::Anything)) {
            (Step::StandDown, _) => return Ok(Outcome::StandDown),
            (Step::CarryOver, Some(pass)) => {
                self.carry_over(pass, Basis::SameTree, pass.results.clone())
            }
            (Step::ReplayPass, Some(pass)) => self.replay_pass(pass)?,
            _ => None,
        };
        match carried {
            Some(verdict) => Ok(Outcome::Verdict(verdict)),
            None => self.new_verdict(step).map(Outcome::Verdict),
        }
    }

    fn carry_over(
        &mut self,
        pass: &Record,
        basis: Basis,
        results: Vec<Replayed>,
    ) -> Option<Verdict> {
        let verdict =
            Verdict { commit: self.candidate.diff.head.clone(), ..pass.verdict()?.clone() };
        let findings = &mut self.findings;
        (findings.earlier_agent, findings.model) = (Some(pass.agent.clone()), pass.model.clone());
        (findings.basis, findings.results) = (basis, results);
        Some(verdict)
    }

    /// Runs the policy's checks and the agent's after one setup. `None` if anything fails.
    fn replay_pass(&mut self, pass: &Record) -> Result<Option<Verdict>> {
        log::say("This patch has passed before. Running its checks on the new base.");
        let policy_checks = trial::policy_checks(&self.context.policy);
        let (setup, checks) = earlier::agents_evidence(pass).unwrap_or_default();
        let plan = Plan { policy_checks: &policy_checks, setup, checks: &checks };
        let tested = &self.candidate.diff.commits.tested;
        let trial = trial::fresh(self.context, tested, Side::Head, plan)?;
        if !trial.all_passed() {
            return Ok(None);
        }
        let mut results = pass.results.clone();
        let observations = trial.policy_checks.iter().chain(&trial.checks);
        for (result, observed) in results.iter_mut().zip(observations) {
            result.observed = judge::brief(observed);
        }
        Ok(self.carry_over(pass, Basis::SamePatch, results))
    }

    fn new_verdict(&mut self, step: Step) -> Result<Verdict> {
        let (head, started) = (&self.candidate.diff.head, Instant::now());
        if !self.policy_checks_pass()? {
            return Ok(verdicts::policy_failed(head, &self.findings.results));
        }
        let policy_time = started.elapsed();
        let earlier = self.rerun_earlier_checks()?;
        if step == Step::ReplayFailures
            && let Some(verdict) = self.still_failing()
        {
            return Ok(verdict);
        }
        if self.reviewers.is_empty() {
            self.policy_alone(policy_time)
        } else {
            self.review(&earlier)
        }
    }

    fn policy_checks_pass(&mut self) -> Result<bool> {
        let policy = &self.context.policy;
        if policy.setup.is_none() && policy.checks.is_empty() {
            return Ok(true);
        }
        log::say("Running the policy's setup and checks.");
        let (results, passed) = match screen::screen(self.context, &self.candidate.diff.commits)? {
            Screening::Passed(results) => (results, true),
            Screening::Failed(results) => (results, false),
        };
        self.findings.results = results;
        Ok(passed)
    }

    /// Runs the previous record's failures and, for the reviewers to see, its agent's other checks.
    fn rerun_earlier_checks(&mut self) -> Result<Vec<Rerun>> {
        let has_use = |record: &&Record| {
            !record.failures.is_empty()
                || !self.reviewers.is_empty() && earlier::agents_evidence(record).is_some()
        };
        let Some(previous) = self.previous.filter(has_use) else { return Ok(Vec::new()) };
        log::say("Running the earlier checks.");
        let reruns = earlier::rerun(self.context, &self.candidate.diff.commits.tested, previous)?;
        earlier::update(&mut self.findings.failures, &reruns);
        Ok(reruns)
    }

    /// The verdict that follows from earlier failures which still reproduce, if any do.
    fn still_failing(&mut self) -> Option<Verdict> {
        let (findings, subject) = (&mut self.findings, &self.candidate.subject);
        let reproduced: Vec<_> =
            findings.failures.iter().filter(|it| reuse::still_reproduces(it, subject)).collect();
        let first = *reproduced.first()?;
        let same_setup = reproduced.iter().filter(|failure| failure.setup == first.setup);
        let (checks, observations): (Vec<_>, Vec<_>) =
            same_setup.map(|failure| (failure.check.clone(), failure.now.clone())).unzip();
        let results = judge::results(Source::Agent, &checks, &observations, &[], &[]);
        let verdict = verdicts::incorrect(&subject.head, first.summary.clone(), &results);
        let verdict = Verdict { setup: first.setup.clone(), ..verdict };
        findings.results.extend(results);
        findings.basis = Basis::StillFailing;
        Some(verdict)
    }

    /// None of the policy's checks took longer than `policy_time` on the head.
    fn policy_alone(&mut self, policy_time: Duration) -> Result<Verdict> {
        let results = &mut self.findings.results;
        // One check that needs the software is enough, so a slow one need not be run again.
        for result in results.iter_mut() {
            let check = std::slice::from_ref(&result.check);
            let control = runs::control(self.context, check, &[policy_time])?;
            result.vacuous = control.iter().all(|observed| observed.passed());
            if !result.vacuous {
                break;
            }
        }
        Ok(verdicts::policy_alone(&self.candidate.diff.head, results))
    }

    /// Asks every reviewer at the same time.
    fn review(&mut self, earlier: &[Rerun]) -> Result<Verdict> {
        let Self { context, budget, candidate, reviewers, .. } = *self;
        let dollars = budget.dollars_left()? / reviewers.len() as f64;
        let Findings { results: policy_results, failures, .. } = &self.findings;
        let brief = Brief { context, candidate, policy_results, earlier, failures };
        let prompt = &match &reviewers[0].options.murmur {
            Some(murmur) => murmur.prompt_with(&brief.earlier()),
            None => brief.write()?,
        };
        let agent = reviewers[0].options.name();
        let topics: Vec<_> = reviewers.iter().filter_map(Reviewer::topic).collect();
        log::say(&match topics.is_empty() {
            true => format!("Asking the agent ({agent})."),
            false => format!("Asking for reviews ({agent}): {}.", topics.join(", ")),
        });
        let request = &VerdictRequest { context, budget, diff: &candidate.diff, prompt, dollars };
        let mut reviews: Vec<Option<Review>> = reviewers.iter().map(|_| None).collect();
        std::thread::scope(|scope| {
            for (reviewer, review) in reviewers.iter().zip(&mut reviews) {
                scope.spawn(move || *review = Some(request.send_to(reviewer)));
            }
        });
        self.conclude(reviews.into_iter().flatten())
    }

    /// The worst verdict counts. A proven fault is reported even if another review broke.
    fn conclude(&mut self, reviews: impl Iterator<Item = Review>) -> Result<Verdict> {
        let (findings, subject) = (&mut self.findings, &self.candidate.subject);
        findings.basis = Basis::Agent;
        let (mut accepted, mut first_error) = (Vec::new(), None);
        for (reviewer, Review { answer, model, denied }) in self.reviewers.iter().zip(reviews) {
            findings.denied.extend(denied);
            findings.model = findings.model.take().or(model.clone());
            let (verdict, results) = match (answer, reviewer.topic()) {
                (Ok(answer), _) => answer,
                (Err(error), topic) => {
                    let prefix = topic.map(|it| format!("the {it} review: ")).unwrap_or_default();
                    first_error
                        .get_or_insert(Error { message: format!("{prefix}{error}"), ..error });
                    continue;
                }
            };
            if let Some(topic) = reviewer.topic() {
                let summary = text::one_line(&verdict.summary, 300);
                log::say(&format!("The {topic} review: {}. {summary}", verdict.verdict.as_str()));
            }
            earlier::absorb(&mut findings.failures, &verdict, &results, subject);
            let risk = reviewer.risk;
            findings.reviews.push(ReviewVerdict { risk, model, verdict: verdict.clone() });
            accepted.push((verdict, results));
        }
        accepted.sort_by_key(|(verdict, _)| match verdict.verdict {
            Conclusion::ConfirmedIncorrect => 0,
            Conclusion::NotLocallyTestable => 1,
            Conclusion::ConfirmedCorrect => 2,
        });
        let proves_fault = |verdict: &Verdict| verdict.verdict == Conclusion::ConfirmedIncorrect;
        match accepted.into_iter().next() {
            Some((verdict, results)) if first_error.is_none() || proves_fault(&verdict) => {
                findings.results.extend(results);
                Ok(verdict)
            }
            _ => Err(first_error.unwrap_or_else(|| Error::system("no reviewer was asked"))),
        }
    }
}
