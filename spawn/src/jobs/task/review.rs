//! One review: a fresh conversation that sees the task and the tree, and whose verdict is replayed.

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::paths::Patterns;
use proofrun_core::model::policy::Risk;
use proofrun_core::model::record::{Label, Replayed};
use proofrun_core::model::task::{Kind, Review};
use proofrun_core::model::verdict::{Conclusion, Verdict};
use proofrun_core::model::{Slug, answer};
use proofrun_core::os::files;
use proofrun_core::{Cause, Error, Result};

use super::TaskRun;
use super::panel::Panel;
use crate::driver::{Role, Session};
use crate::jobs::verify::diff::Diff;
use crate::jobs::verify::examine::Examination;

const BUG: &str = "This task is a bug fix. To confirm it, give a check that shows the bug itself on \
    the base and passes on the head. One that fails there only because a new file is missing shows nothing.";
const READING: &str = "This task changes only documents, so it needs no evidence of running. If they \
    are right, answer `confirmed_correct` with no checks. Show a fault with a check, such as a `grep`.";
const RISK: &str = "Another review shows that the change does what it claims. Yours is for the one \
    risk below. If your checks show that something still holds, set `alters_behaviour` to false.";

/// What a review has to show in order to pass.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standard {
    Usual,
    /// A check that fails before the change and passes after it.
    Fix,
    Reading,
}

pub struct Reviewed {
    pub review: Review,
    pub results: Vec<Replayed>,
    pub denied: Vec<String>,
}

/// What the reviews of one tree have in common.
pub struct Hearing<'a> {
    pub run: &'a TaskRun<'a>,
    pub diff: &'a Diff<'a>,
    pub panel: &'a Panel,
    pub prompt: &'a str,
    /// What each may spend.
    pub dollars: f64,
}

pub fn name(risk: Option<Risk>) -> String {
    risk.map_or("adversarial".into(), word)
}

fn built_in(risk: Option<Risk>) -> &'static str {
    match risk {
        None => include_str!("../../../personas/review/adversarial.md"),
        Some(Risk::Lock) => include_str!("../../../personas/review/lock.md"),
        Some(Risk::Egress) => include_str!("../../../personas/review/egress.md"),
        Some(Risk::Protocol) => include_str!("../../../personas/review/protocol.md"),
        Some(Risk::Runtime) => include_str!("../../../personas/review/runtime.md"),
        Some(Risk::Ui) => include_str!("../../../personas/review/ui.md"),
        Some(Risk::Performance) => include_str!("../../../personas/review/performance.md"),
        Some(Risk::Release) => include_str!("../../../personas/review/release.md"),
    }
}

impl Hearing<'_> {
    pub fn review(&self, risk: Option<Risk>) -> Result<Reviewed> {
        let Self { run, diff, panel, prompt, dollars } = *self;
        let standard = self.standard(risk)?;
        let project = |name: &str| -> Result<_> {
            Ok(run.trusted.find_persona(&Slug::nearest(name))?.unwrap_or_default())
        };
        let (verifier, own) = (project("verifier")?, project(&format!("review-{}", name(risk)))?);
        let rule = match standard {
            Standard::Fix => BUG,
            Standard::Reading => READING,
            Standard::Usual => risk.map_or("", |_| RISK),
        };
        let system = [&verifier.as_verifier(), rule, built_in(risk), &own.prompt];
        let system: Vec<_> =
            system.iter().map(|it| it.trim()).filter(|it| !it.is_empty()).collect();

        // A persona's model is one of the vendor that the task names.
        let model = own.model.clone().filter(|_| panel.reviewer == run.task.reviewer);
        let memory = run.agent.folder.memory();
        files::make_private(&memory)?;
        let (memory, charge) = (files::scratch_in(&memory)?, |used: &_| run.purse.charge(used));
        let options = AgentOptions { model, ..panel.options.clone() };
        let mut session = Session::new(&options, memory.path(), &charge)?;
        session.allowance = run.purse.allowance(&own, dollars);
        let examination = Examination {
            context: run.context,
            commits: &diff.commits,
            head: &diff.head,
            role: Role("reviewer"),
            system: &system.join("\n\n"),
            prompt,
        };
        let (verdict, results) =
            examination.run_reading(&mut session, None, |answer| self.read(standard, answer))?;
        let is_new = |result: &Replayed| !result.vacuous && result.label == Some(Label::New);
        let confirmed = verdict.verdict == Conclusion::ConfirmedCorrect;
        if standard == Standard::Fix && confirmed && !results.iter().any(is_new) {
            return Err(Error::new(
                Cause::Timeout,
                "the run on the base timed out, so no check was seen to fail before the fix",
                "review it again; a check that hangs before the fix needs `timeout` in front of it",
            ));
        }
        let review = Review { risk, agent: panel.reviewer, model: session.model, verdict };
        Ok(Reviewed { review, results, denied: session.denied })
    }

    /// Calling a task `docs` does not spare its code.
    fn standard(&self, risk: Option<Risk>) -> Result<Standard> {
        let skip = Patterns::new(&self.run.context.policy.skip)?;
        let is_document = |path: &String| skip.matches(path) || path.starts_with("docs/");
        Ok(match self.run.task.kind {
            Kind::Docs if self.diff.paths.iter().all(is_document) => Standard::Reading,
            Kind::Bug if risk.is_none() => Standard::Fix,
            _ => Standard::Usual,
        })
    }

    fn read(&self, standard: Standard, answer: &str) -> Result<Verdict, String> {
        let head = &self.diff.head;
        if standard == Standard::Reading
            && let Ok(verdict) = serde_json::from_value::<Verdict>(answer::json_in(answer)?)
            && verdict.verdict == Conclusion::ConfirmedCorrect
            && verdict.checks.is_empty()
            && verdict.commit == *head
        {
            let (setup, missing) = Default::default();
            self.run
                .context
                .note("Only documents changed, so they were reviewed by reading.".into());
            return Ok(Verdict { setup, missing, ..verdict });
        }
        let mut verdict = Verdict::from_answer(answer, head)?;
        verdict.alters_behaviour |= standard == Standard::Fix;
        Ok(verdict)
    }
}
