//! Walking down the reuse table: each way to an outcome that needs no model, and then the model.

use std::time::{Duration, Instant};

use proofrun_core::agent::request::Change;
use proofrun_core::cli::log;
use proofrun_core::model::Slug;
use proofrun_core::model::agent_kind::{AgentKind, word};
use proofrun_core::model::persona::Persona;
use proofrun_core::model::record::{Basis, Outcome, Record, Replayed, Source};
use proofrun_core::model::reuse::{self, Now, Step};
use proofrun_core::model::verdict::{Conclusion, Verdict};
use proofrun_core::{Cause, Error, Result};

use super::brief::Brief;
use super::diff::{Contract, Diff};
use super::examine::Examination;
use super::stamp;
use crate::driver::{Allowance, Role, Session};
use crate::jobs::Agent;
use crate::replay::earlier::{self, Rerun};
use crate::replay::screen::{self, Screening};
use crate::replay::trial::{self, Plan, Side};
use crate::replay::{judge, runs};
use crate::sandbox::{CheckoutKind, Run, RunContext};

pub struct Inquiry<'a> {
    pub agent: &'a Agent<'a>,
    pub change: &'a Change,
    pub context: &'a RunContext,
    pub diff: &'a Diff<'a>,
    pub contract: &'a Contract,
    pub previous: Option<&'a Record>,
    pub record: &'a mut Record,
}

impl<'a> Inquiry<'a> {
    pub fn outcome(mut self) -> Result<Outcome> {
        let now = Now {
            subject: &self.record.subject,
            fresh: self.change.fresh,
            skipped: self.context.policy.skips(&self.diff.paths)?,
            has_agent: self.agent.settings.options.kind() != AgentKind::None,
        };
        let (step, has_agent) = (reuse::step(&now, self.previous), now.has_agent);
        let carried = match (step, self.previous) {
            (Step::StandDown, _) => return Ok(Outcome::StandDown),
            (Step::CarryOver, Some(previous)) => {
                self.carry(previous, Basis::SameTree, previous.results.clone())
            }
            (Step::ReplayPass, Some(previous)) => self.replay_pass(previous)?,
            _ => None,
        };
        carried.map_or_else(|| self.look_afresh(step, has_agent), Ok).map(Outcome::Verdict)
    }

    fn carry(
        &mut self,
        previous: &Record,
        basis: Basis,
        results: Vec<Replayed>,
    ) -> Option<Verdict> {
        (self.record.agent, self.record.model) = (previous.agent.clone(), previous.model.clone());
        (self.record.basis, self.record.results) = (basis, results);
        Some(Verdict { commit: self.diff.head.clone(), ..previous.verdict()?.clone() })
    }

    /// One setup serves the policy's checks and the agent's. Any failure takes the long way.
    fn replay_pass(&mut self, previous: &Record) -> Result<Option<Verdict>> {
        log::say("This patch has passed before. Running its checks on the new base.");
        let policy_checks = trial::policy_checks(&self.context.policy);
        let (setup, checks) = earlier::agents_evidence(previous).unwrap_or_default();
        let plan = Plan { policy_checks: &policy_checks, setup, checks: &checks };
        let trial = trial::fresh(self.context, &self.diff.commits.tested, Side::Head, plan)?;
        if !trial.all_passed() {
            return Ok(None);
        }
        let mut results = previous.results.clone();
        for (result, observed) in
            results.iter_mut().zip(trial.policy_checks.iter().chain(&trial.checks))
        {
            result.observed = judge::brief(observed);
        }
        Ok(self.carry(previous, Basis::SamePatch, results))
    }

    fn look_afresh(&mut self, step: Step, has_agent: bool) -> Result<Verdict> {
        let (context, commits, agent) = (self.context, &self.diff.commits, self.agent);
        let persona = self.persona()?;
        if self.change.fresh {
            // A resumed conversation would only repeat itself. A command's memory is its own affair.
            for vendor in AgentKind::vendors() {
                let _ = std::fs::remove_dir_all(agent.folder.memory().join(word(vendor)));
            }
        }
        let charge = |used: &_| agent.charge(used);
        let session = has_agent
            .then(|| Session::new(&agent.options(&persona), &agent.folder.memory(), &charge));
        let session = session.transpose()?;

        // The policy's run is left up for the agent, unless other runs have to come between.
        let earlier = self.previous.filter(|it| {
            !it.failures.is_empty() || has_agent && earlier::agents_evidence(it).is_some()
        });
        let hand_over = session.as_ref().filter(|_| earlier.is_none());
        let (mut ready, started) = (None, Instant::now());
        if context.policy.setup.is_some() || !context.policy.checks.is_empty() {
            log::say("Running the policy's setup and checks.");
            let run = match hand_over {
                Some(session) => context.open(
                    CheckoutKind::Pair { head: &commits.tested, base: &commits.base },
                    &session.writable(),
                )?,
                None => context.open(CheckoutKind::Commit(&commits.tested), &[])?,
            };
            match screen::screen(context, commits, run)? {
                Screening::Failed(results) => {
                    self.record.results = results;
                    return Ok(stamp::policy_failed(&self.diff.head, &self.record.results));
                }
                Screening::Passed(results, run) => {
                    self.record.results = results;
                    if hand_over.is_some() { ready = Some(*run) } else { run.close() }
                }
            }
        }

        earlier.inspect(|_| log::say("Running the earlier checks."));
        let reruns = earlier
            .map(|it| earlier::rerun(context, &commits.tested, it))
            .transpose()?
            .unwrap_or_default();
        earlier::update(&mut self.record.failures, &reruns);
        if let Some(verdict) =
            (step == Step::ReplayFailures).then(|| self.still_failing()).flatten()
        {
            return Ok(verdict);
        }
        match session {
            Some(session) => self.ask(session, &persona, &reruns, ready),
            None => self.policy_alone(started.elapsed()),
        }
    }

    /// The project's addition to the built-in persona.
    fn persona(&self) -> Result<Persona> {
        let options = &self.agent.settings.options;
        match &options.agent_persona {
            // Murmur's prompt has it already.
            _ if options.murmur.is_some() => Ok(Persona::default()),
            Some(name) => self.change.trusted.persona(name),
            None => Ok(self
                .change
                .trusted
                .find_persona(&Slug::nearest("verifier"))?
                .unwrap_or_default()),
        }
    }

    fn still_failing(&mut self) -> Option<Verdict> {
        let record = &mut *self.record;
        let mut standing = record
            .failures
            .iter()
            .filter(|it| reuse::still_reproduces(it, &record.subject))
            .peekable();
        let first = *standing.peek()?;
        let (checks, now): (Vec<_>, Vec<_>) = standing
            .filter(|it| it.setup == first.setup)
            .map(|it| (it.check.clone(), it.now.clone()))
            .unzip();
        record.results.extend(judge::results(Source::Agent, &checks, &now, &[], &[]));
        record.basis = Basis::StillFailing;
        Some(Verdict {
            verdict: Conclusion::ConfirmedIncorrect,
            commit: self.diff.head.clone(),
            summary: first.summary.clone(),
            alters_behaviour: true,
            setup: first.setup.clone(),
            checks,
            missing: String::new(),
        })
    }

    /// None of the policy's checks `took` longer on the head.
    fn policy_alone(&mut self, took: Duration) -> Result<Verdict> {
        let results = &mut self.record.results;
        // One check that needs the software is enough, and a slow one need not be run again.
        for result in results.iter_mut() {
            let control =
                runs::control(self.context, std::slice::from_ref(&result.check), &[took])?;
            result.vacuous = control.iter().all(|empty| empty.passed());
            if !result.vacuous {
                break;
            }
        }
        Ok(stamp::policy_alone(&self.diff.head, results))
    }

    fn ask(
        &mut self,
        mut session: Session<'_>,
        persona: &Persona,
        earlier: &[Rerun],
        ready: Option<Run<'a>>,
    ) -> Result<Verdict> {
        let (context, diff) = (self.context, self.diff);
        let prompt = self.allowance(persona).and_then(|allowance| {
            session.allowance = allowance;
            let (contract, claim) = (self.contract, self.change.claim.as_deref());
            let (policy_results, failures) = (&self.record.results, &self.record.failures);
            let brief = Brief { context, diff, contract, claim, policy_results, earlier, failures };
            match &self.agent.settings.options.murmur {
                Some(murmur) => Ok(murmur.prompt_with(&brief.earlier())),
                None => brief.write(),
            }
        })?;
        let system = persona.as_verifier();
        log::say(&format!("Asking the agent ({}).", self.record.agent));
        let examination = Examination {
            context,
            commits: &diff.commits,
            head: &diff.head,
            role: Role("verifier"),
            system: &system,
            prompt: &prompt,
        };
        let examined = examination.run(&mut session, ready);
        let record = &mut *self.record;
        record.spend.add(&session.spend);
        (record.model, record.denied, record.basis) = (session.model, session.denied, Basis::Agent);
        let (verdict, results) = examined?;
        earlier::absorb(&mut record.failures, &verdict, &results, &record.subject);
        record.results.extend(results);
        Ok(verdict)
    }

    fn allowance(&self, persona: &Persona) -> Result<Allowance> {
        let (limits, spend) = (&self.context.policy.limits, &self.record.spend);
        let left = limits.dollars_per_pull - spend.total_dollars;
        if left <= 0.0 {
            return Err(Error::new(
                Cause::Budget,
                format!(
                    "this pull request has spent ${:.2} over {} attempts, and its limit is ${:.2}",
                    spend.total_dollars, spend.attempts, limits.dollars_per_pull
                ),
                "raise the policy's `limits.dollars-per-pull`, or have a person accept the change",
            ));
        }
        let steps = persona.max_turns.map_or(limits.turns, |turns| turns.min(limits.turns));
        Ok(Allowance { steps: Some(steps), dollars: Some(left.min(limits.dollars)) })
    }
}
