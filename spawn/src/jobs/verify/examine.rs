//! Asking an agent for a verdict, and accepting only one that replays.

use std::path::PathBuf;

use proofrun_core::cli::log;
use proofrun_core::model::record::Replayed;
use proofrun_core::model::verdict::Verdict;
use proofrun_core::model::{Sha, text};
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, Result};

use crate::driver::{Question, Role, RunTool, Session};
use crate::replay::judge;
use crate::replay::{Commits, runs, screen};
use crate::sandbox::{CheckoutKind, Run, RunContext, Script, ports};

#[derive(Clone, Copy)]
pub struct Examination<'a> {
    pub context: &'a RunContext,
    pub commits: &'a Commits,
    /// The commit that the verdict must name.
    pub head: &'a Sha,
    pub role: Role,
    pub system: &'a str,
    pub prompt: &'a str,
}

impl<'a> Examination<'a> {
    /// `ready` is a run on which the policy's setup has already run.
    pub fn run(
        &self,
        session: &mut Session<'_>,
        ready: Option<Run<'a>>,
    ) -> Result<(Verdict, Vec<Replayed>)> {
        self.run_reading(session, ready, |answer| Verdict::from_answer(answer, self.head))
    }

    /// The same, with the caller's own rules for what an answer must be.
    pub fn run_reading(
        &self,
        session: &mut Session<'_>,
        ready: Option<Run<'a>>,
        read: impl Fn(&str) -> Result<Verdict, String>,
    ) -> Result<(Verdict, Vec<Replayed>)> {
        let (this, writable) = (*self, session.writable());
        let tool = RunTool::new(self.context, ready, move || this.set_up(&writable));
        let (schema, Self { role, system, prompt, head, .. }) = (Verdict::schema(), *self);
        let question = Question { role, system, prompt, schema: Some(&schema), commit: Some(head) };
        session.converse(question, &tool, |answer| match read(answer).and_then(storable) {
            Ok(verdict) => Ok(self.replay(&verdict)?.map(|results| (verdict, results))),
            Err(difference) => Ok(Err(difference)),
        })
    }

    /// A run for the agent to explore. One that other runs could meet keeps the lane until it is
    /// closed, which is always before its own verdict is replayed.
    fn set_up(&self, writable: &[PathBuf]) -> Result<Run<'a>> {
        let Self { context, commits, .. } = *self;
        let is_heavy = context.policy.setup.is_some() || context.policy.teardown.is_some();
        let lane = if is_heavy { context.take_lane("a review")? } else { None };
        let mut run = context
            .open(CheckoutKind::Pair { head: &commits.tested, base: &commits.base }, writable)?;
        run.lane = lane;
        let before = run.lane.as_ref().map(|_| ports::fixed_listeners());
        if let Some(setup) = &context.policy.setup {
            let observed = run.execute(Script { strict: true, ..setup.as_str().into() })?;
            if !observed.passed() {
                return Err(flaky_setup(context, &observed));
            }
        }
        if before.is_some_and(|before| ports::fixed_listeners().is_subset(&before))
            && runs::self_contained(context, [])
        {
            run.lane = None;
        }
        Ok(run)
    }

    fn replay(&self, verdict: &Verdict) -> Result<Result<Vec<Replayed>, String>> {
        if verdict.checks.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let _lane = self.context.take_lane("a replay")?;
        log::say(&format!(
            "Replaying {} with no model.",
            text::count(verdict.checks.len(), "check")
        ));
        let runs = runs::three_runs(self.context, self.commits, verdict)?;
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
