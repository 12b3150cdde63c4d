//! Asking an agent for a verdict, and accepting only one that replays.

use proofrun_core::console::log;
use proofrun_core::model::record::Replayed;
use proofrun_core::model::verdict::Verdict;
use proofrun_core::model::{Sha, text};
use proofrun_core::sys::redact;
use proofrun_core::{Cause, Error, Result};

use crate::driver::{Bench, Question, Role, Session};
use crate::exec::{Ground, Lab, Script, Site};
use crate::replay::judge;
use crate::replay::{Commits, runs, screen};

#[derive(Clone, Copy)]
pub struct Examination<'a> {
    pub lab: &'a Lab,
    pub commits: &'a Commits,
    /// The commit that the verdict must name.
    pub head: &'a Sha,
    pub role: Role,
    pub system: &'a str,
    pub prompt: &'a str,
}

impl<'a> Examination<'a> {
    /// `ready` is a site on which the policy's setup has already run.
    pub fn run(
        &self,
        session: &mut Session<'_>,
        ready: Option<Site<'a>>,
    ) -> Result<(Verdict, Vec<Replayed>)> {
        let (lab, commits, writable) = (self.lab, self.commits, session.writable());
        let bench = Bench::new(lab, ready, move || {
            let mut site =
                lab.open(Ground::Pair { head: &commits.tested, base: &commits.base }, &writable)?;
            let Some(setup) = &lab.policy.setup else { return Ok(site) };
            let observed = site.run(Script { strict: true, ..setup.as_str().into() })?;
            if observed.passed() { Ok(site) } else { Err(flaky_setup(lab, &observed)) }
        });
        let (schema, Self { role, system, prompt, head, .. }) = (Verdict::schema(), *self);
        let question = Question { role, system, prompt, schema: Some(&schema), commit: Some(head) };
        session.converse(question, &bench, |answer| {
            match Verdict::from_answer(answer, head).and_then(storable) {
                Ok(verdict) => Ok(self.replay(&verdict)?.map(|results| (verdict, results))),
                Err(difference) => Ok(Err(difference)),
            }
        })
    }

    fn replay(&self, verdict: &Verdict) -> Result<Result<Vec<Replayed>, String>> {
        if verdict.checks.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        log::say(&format!(
            "Replaying {} with no model.",
            text::count(verdict.checks.len(), "check")
        ));
        let runs = runs::three_runs(self.lab, self.commits, verdict)?;
        if let Some(observed) = &runs.head.policy_setup {
            return Err(flaky_setup(self.lab, observed));
        }
        Ok(judge::judge(verdict, &runs).inspect(|_| {
            runs.head.denials.iter().for_each(|hint| self.lab.note(hint.clone()));
            match &runs.base {
                Err(why) => self.lab.note(runs::no_labels(why)),
                Ok(base) if base.policy_setup.is_some() || base.setup.is_some() => {
                    self.lab.note(
                        "A setup failed on the base, which may be why a check fails there.".into(),
                    );
                }
                Ok(_) => {}
            }
        }))
    }
}

/// It worked when the policy's checks ran.
fn flaky_setup(lab: &Lab, observed: &proofrun_core::model::record::Observed) -> Error {
    if observed.exit.is_none() {
        return lab.timed_out("the policy's setup");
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
                 command must replay as it is. Use a value that looks like no real key.",
                finding.kind
            ));
        }
        if text.contains('\0') {
            return Err(format!("{place} holds a NUL character, which no command can."));
        }
    }
    Ok(verdict)
}
