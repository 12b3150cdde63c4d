//! One review: asking an agent for a verdict, and accepting only one that replays.

use std::path::PathBuf;

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::cli::log;
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::policy::Risk;
use proofrun_core::model::record::{Label, Replayed};
use proofrun_core::model::verdict::{Conclusion, Verdict};
use proofrun_core::model::{answer, text};
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, Result};

use super::diff::Diff;
use crate::driver::{Budget, Limits, Question, Role, RunTool, Session};
use crate::replay::{judge, runs, screen};
use crate::sandbox::{Run, RunContext, RunOptions, Script};

/// An agent that is asked for a verdict, and what it is told.
pub struct Reviewer {
    pub role: Role,
    /// The one risk that a task's review is for, if it is not the general review.
    pub risk: Option<Risk>,
    pub options: AgentOptions,
    pub system: String,
    pub max_turns: Option<u32>,
    /// The folder in which it keeps its conversation.
    pub memory: PathBuf,
    pub standard: Standard,
}

/// What a review has to show in order to pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standard {
    Usual,
    /// A check that fails before the change and passes after it.
    Fix,
    /// Only documents changed, so a pass needs no check.
    Reading,
}

/// What came of asking one reviewer.
pub struct Review {
    /// The verdict that was accepted, and what its checks did.
    pub answer: Result<(Verdict, Vec<Replayed>)>,
    pub model: Option<String>,
    pub denied: Vec<String>,
}

/// What the reviews of one change have in common.
#[derive(Clone, Copy)]
pub struct VerdictRequest<'a> {
    pub context: &'a RunContext,
    pub budget: &'a Budget,
    pub diff: &'a Diff,
    pub prompt: &'a str,
    /// What each reviewer may spend.
    pub dollars: f64,
}

impl Reviewer {
    /// What tells a task's reviews apart. A verification has one review, which needs no name.
    pub fn topic(&self) -> Option<String> {
        (self.role == Role::Reviewer).then(|| Self::topic_of(self.risk))
    }

    pub fn topic_of(risk: Option<Risk>) -> String {
        risk.map_or("adversarial".into(), word)
    }
}

impl<'a> VerdictRequest<'a> {
    pub fn send_to(&self, reviewer: &Reviewer) -> Review {
        let turns = Some(self.budget.turn_limit(reviewer.max_turns));
        let limits = Limits { turns, dollars: Some(self.dollars) };
        match Session::new(&reviewer.options, &reviewer.memory, self.budget, limits) {
            Ok(mut session) => {
                let answer = self.converse(reviewer, &mut session);
                Review { answer, model: session.model, denied: session.denied }
            }
            Err(error) => Review { answer: Err(error), model: None, denied: Vec::new() },
        }
    }

    fn converse(
        &self,
        reviewer: &Reviewer,
        session: &mut Session<'_>,
    ) -> Result<(Verdict, Vec<Replayed>)> {
        let (this, writable, schema) = (*self, session.writable(), Verdict::schema());
        let tool = RunTool::new(self.context, move || this.set_up(&writable));
        let question = Question {
            role: reviewer.role,
            system: &reviewer.system,
            prompt: self.prompt,
            schema: Some(&schema),
            commit: Some(&self.diff.head),
        };
        let (verdict, results) = session.converse(question, &tool, |answer| {
            match self.read(reviewer.standard, answer).and_then(storable) {
                Ok(verdict) => Ok(self.replay(&verdict)?.map(|results| (verdict, results))),
                Err(difference) => Ok(Err(difference)),
            }
        })?;
        let is_new = |result: &Replayed| !result.vacuous && result.label == Some(Label::New);
        let confirmed = verdict.verdict == Conclusion::ConfirmedCorrect;
        if reviewer.standard == Standard::Fix && confirmed && !results.iter().any(is_new) {
            return Err(Error::new(
                Cause::Timeout,
                "the run on the base timed out, so no check was seen to fail before the fix",
                "review it again; a check that hangs before the fix needs `timeout` in front of it",
            ));
        }
        Ok((verdict, results))
    }

    fn read(&self, standard: Standard, answer: &str) -> Result<Verdict, String> {
        let head = &self.diff.head;
        if standard == Standard::Reading
            && let Ok(verdict) = serde_json::from_value::<Verdict>(answer::json_in(answer)?)
            && verdict.verdict == Conclusion::ConfirmedCorrect
            && verdict.checks.is_empty()
            && verdict.commit == *head
        {
            self.context.note("Only documents changed, so they were reviewed by reading.".into());
            return Ok(Verdict { setup: String::new(), missing: String::new(), ..verdict });
        }
        let mut verdict = Verdict::from_answer(answer, head)?;
        verdict.alters_behaviour |= standard == Standard::Fix;
        Ok(verdict)
    }

    /// A run for the agent to explore. It is always closed before its own verdict is replayed.
    fn set_up(&self, writable: &[PathBuf]) -> Result<Run<'a>> {
        let (context, commits) = (self.context, &self.diff.commits);
        let (head, base) = (context.checkout(&commits.tested)?, context.checkout(&commits.base)?);
        let options = RunOptions { writable, base: Some(&base), ..RunOptions::default() };
        let mut run = context.start(&head, options)?;
        if let Some(setup) = &context.policy.setup {
            let observed = run.execute(Script { strict: true, ..setup.as_str().into() })?;
            if !observed.passed() {
                return Err(flaky_setup(context, &observed));
            }
        }
        Ok(run)
    }

    fn replay(&self, verdict: &Verdict) -> Result<Result<Vec<Replayed>, String>> {
        if verdict.checks.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        log::say(&format!(
            "Replaying {} with no model.",
            text::count(verdict.checks.len(), "check")
        ));
        let runs = runs::three_runs(self.context, &self.diff.commits, verdict)?;
        if let Some(observed) = &runs.head.policy_setup {
            return Err(flaky_setup(self.context, observed));
        }
        Ok(judge::judge(verdict, &runs).inspect(|_| {
            runs.head.denials.iter().for_each(|hint| self.context.note(hint.clone()));
            match &runs.base {
                Err(why) => self.context.note(runs::no_labels(why)),
                Ok(base) if base.policy_setup.is_some() || base.setup.is_some() => {
                    self.context.note(
                        "A setup failed on the base, which may be why a check fails there.".into(),
                    );
                }
                Ok(_) => {}
            }
        }))
    }
}

/// It worked when the policy's checks ran.
fn flaky_setup(context: &RunContext, observed: &proofrun_core::model::record::Observed) -> Error {
    if observed.timed_out() {
        return context.timed_out("the policy's setup");
    }
    let message = format!(
        "the policy's setup is flaky: it worked, and then failed. {}",
        screen::account(observed)
    );
    Error::new(Cause::Flaky, message, "run the job again, and make it dependable")
}

/// A record is redacted, and its commands must replay as they are stored.
fn storable(verdict: Verdict) -> Result<Verdict, String> {
    let checks = verdict.checks.iter().flat_map(|check| {
        let texts = [&check.run].into_iter().chain(&check.expect).chain(&check.saw);
        texts.map(move |text| (format!("Check {:?}", check.name), text))
    });
    for (place, text) in checks.chain([("`setup`".into(), &verdict.setup)]) {
        if let Some(finding) = redact::find(text.as_bytes()).first() {
            return Err(format!(
                "{place} holds what looks like a secret ({}). Redaction would change it, and a stored \
                 command must replay as it is. Refer to a passed value by its variable, \
                 or use a value that looks like no real key.",
                finding.kind
            ));
        }
        if text.contains('\0') {
            return Err(format!("{place} holds a NUL character, which no command can."));
        }
    }
    Ok(verdict)
}
