//! The reviews that a task's change gets: a general one, and one for each of its risks.
//!
//! They run in parallel, and share equally what the writer has left of the limits. Each is a fresh
//! conversation that sees the task, its follow-ups and the tree.

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::evidence::Standard;
use proofrun_core::git::trusted::Trusted;
use proofrun_core::model::Slug;
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::paths::Patterns;
use proofrun_core::model::policy::{Policy, Risk};
use proofrun_core::model::task::{Kind, Task};
use proofrun_core::os::files;
use tempfile::TempDir;

use super::reviewer_choice::ReviewerChoice;
use crate::driver::Role;
use crate::evaluate::{Candidate, Reviewer};
use crate::jobs::agent::Agent;
use crate::sandbox::RunContext;

const BUG: &str = "This task is a bug fix. To confirm it, give a check that shows the bug itself on \
    the base and passes on the head. One that fails there only because a new file is missing shows nothing.";
const READING: &str = "This task changes only documents, so it needs no evidence of running. If they \
    are right, answer `confirmed_correct` with no checks. Show a fault with a check, such as a `grep`.";
const RISK: &str = "Another review shows that the change does what it claims. Yours is for the one \
    risk below. If your checks show that something still holds, set `alters_behaviour` to false.";

pub struct Reviewers {
    pub all: Vec<Reviewer>,
    pub choice: ReviewerChoice,
    /// Each review is a new conversation, which is removed with this folder.
    _memory: TempDir,
}

impl Reviewers {
    pub fn choose(
        agent: &Agent<'_>,
        task: &Task,
        trusted: &Trusted,
        policy: &Policy,
        candidate: &Candidate,
    ) -> Result<Self> {
        let paths = &candidate.diff.paths;
        let risks = task.risks_of(policy, paths)?;
        let choice = ReviewerChoice::choose(task, &agent.settings.options, &risks);
        files::make_private(&agent.folder.memory())?;
        let memory = files::scratch_in(&agent.folder.memory())?;
        let verifier =
            trusted.find_persona(&Slug::nearest("verifier"), choice.options.sandbox_mode())?;
        let verifier = verifier.unwrap_or_default().as_verifier();
        let mut all = Vec::new();
        for risk in [None].into_iter().chain(risks.into_iter().map(Some)) {
            let topic = Reviewer::topic_of(risk);
            let standard = standard(task, policy, paths, risk)?;
            let (options, own) = choice.for_review(task, trusted, risk)?;
            let rule = match standard {
                Standard::Fix => BUG,
                Standard::Reading => READING,
                Standard::Usual if risk.is_some() => RISK,
                Standard::Usual => "",
            };
            let parts = [&verifier, rule, built_in(risk), &own.prompt].map(str::trim);
            let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
            all.push(Reviewer {
                role: Role::Reviewer,
                risk,
                options,
                system: parts.join("\n\n"),
                max_turns: own.max_turns,
                memory: memory.path().join(topic),
                standard,
            });
        }
        Ok(Self { all, choice, _memory: memory })
    }

    /// Tells the person if a high risk has a bearing on who reviews.
    pub fn announce(&self, task: &Task, context: &RunContext) {
        if let Some(risk) = self.choice.waived_risk(task) {
            let note = format!("The writer's own vendor reviewed the `{}` risk.", word(risk));
            log::warn(&note);
            context.note(note);
        }
        if let Some(why) = self.choice.escalation(task) {
            log::say(&format!("{why}."));
        }
    }
}

/// Chooses what evidence a review needs. A `docs` task that changes code must still run it.
fn standard(
    task: &Task,
    policy: &Policy,
    paths: &[String],
    risk: Option<Risk>,
) -> Result<Standard> {
    let skip = Patterns::new(&policy.skip)?;
    let is_document = |path: &String| skip.matches(path) || path.starts_with("docs/");
    Ok(match task.kind {
        Kind::Docs if paths.iter().all(is_document) => Standard::Reading,
        Kind::Bug if risk.is_none() => Standard::Fix,
        _ => Standard::Usual,
    })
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
