//! Who reviews a task, and whether they can be asked.
//!
//! `api` and `codex` count as one vendor, because both use `OPENAI_BASE_URL`.

use std::collections::BTreeSet;

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::git::Git;
use proofrun_core::git::trusted::Trusted;
use proofrun_core::model::Slug;
use proofrun_core::model::agent_kind::{AgentKind, word};
use proofrun_core::model::persona::Persona;
use proofrun_core::model::policy::{Policy, Risk};
use proofrun_core::model::task::Task;
use proofrun_core::{Cause, Error, Result};

use crate::driver;
use crate::evaluate::Reviewer;

pub struct ReviewerChoice {
    pub reviewer: AgentKind,
    pub options: AgentOptions,
    /// A high risk, if there is one and the task's reviewer is the writer's own vendor.
    pub clash: Option<Risk>,
}

impl ReviewerChoice {
    pub fn choose(task: &Task, writer: &AgentOptions, risks: &BTreeSet<Risk>) -> Self {
        let other_vendor = writer.kind().other_vendor();
        let same_vendor = other_vendor.is_some() && task.reviewer.other_vendor() == other_vendor;
        let clash = risks.iter().copied().find(|risk| risk.is_high() && same_vendor);
        let reviewer = match other_vendor {
            Some(other) if clash.is_some() && !task.allow_same_vendor => other,
            _ => task.reviewer,
        };
        // A reviewer with no default model borrows the writer's, if they are the same kind of agent.
        let borrows_model = reviewer.needs_model() && reviewer == writer.kind();
        let options = AgentOptions {
            agent: Some(reviewer),
            agent_command: task.reviewer_command.clone(),
            sandbox: writer.sandbox,
            model: if borrows_model { writer.model.clone() } else { None },
            second_vendor: other_vendor.zip(reviewer.other_vendor()).is_some_and(|(a, b)| a != b),
            ..AgentOptions::default()
        };
        Self { reviewer, options, clash }
    }

    /// The options for the review of one risk, and the project's persona for that review.
    pub fn for_review(
        &self,
        task: &Task,
        trusted: &Trusted,
        risk: Option<Risk>,
    ) -> Result<(AgentOptions, Persona)> {
        let name = Slug::nearest(&format!("review-{}", Reviewer::topic_of(risk)));
        let persona = trusted.find_persona(&name, self.options.sandbox_mode())?.unwrap_or_default();
        // A persona names a model of the task's own reviewer, which another vendor does not have.
        let model = persona.model.clone().filter(|_| self.reviewer == task.reviewer);
        let model = model.or(self.options.model.clone());
        if model.is_none() && self.reviewer.needs_model() {
            let reviewer = word(self.reviewer);
            let path = Persona::path(&name);
            return Err(Error::input(
                format!("the `{reviewer}` reviewer has no model to ask"),
                format!(
                    "set `model` in {path} or, if the writer is `{reviewer}` too, give `--model`"
                ),
            ));
        }
        Ok((AgentOptions { model, ..self.options.clone() }, persona))
    }

    /// The high risk that the writer's own vendor reviews, because that was allowed.
    pub fn waived_risk(&self, task: &Task) -> Option<Risk> {
        self.clash.filter(|_| task.allow_same_vendor)
    }

    /// Why the reviewer is not the one that the task names.
    pub fn escalation(&self, task: &Task) -> Option<String> {
        let risk = word(self.clash?);
        let reviewer = word(self.reviewer);
        (self.reviewer != task.reviewer)
            .then(|| format!("The `{risk}` risk needs the other vendor, so {reviewer} reviews"))
    }
}

/// Stops a task before its writer starts, if any change that it may make could not be reviewed.
pub fn check_reviewers(
    task: &Task,
    writer: &AgentOptions,
    trusted: &Trusted,
    policy: &Policy,
) -> Result<()> {
    // The paths that the writer may touch: each owned path, a new file in it, and its present files.
    let mut paths = task.owned.clone();
    if !policy.risks.is_empty() {
        paths.extend(task.owned.iter().map(|folder| format!("{folder}/new")));
        let files = ["ls-tree", "-r", "-z", "--name-only", task.base.as_str()];
        paths.extend(task.split(&Git::at(&task.root).list(&files)?)?.0.into_iter().cloned());
    }
    // A change that avoids the paths of every high risk may go to a different reviewer.
    let possible = task.risks_of(policy, &paths)?;
    let mut lower = possible.clone();
    lower.retain(|risk| !risk.is_high() || task.risks.contains(risk));
    for risks in [possible, lower] {
        let choice = ReviewerChoice::choose(task, writer, &risks);
        let check = || {
            for risk in &risks {
                choice.for_review(task, trusted, Some(*risk))?;
            }
            let (options, _) = choice.for_review(task, trusted, None)?;
            driver::check_available(&options, std::slice::from_ref(&task.root))
        };
        check().map_err(|error| unavailable(task, &choice, error))?;
    }
    Ok(())
}

/// Rewords a reviewer's error, so that it says why this reviewer was chosen and how to do without it.
fn unavailable(task: &Task, choice: &ReviewerChoice, error: Error) -> Error {
    let mut help = match (error.cause, choice.options.second_vendor, choice.reviewer.login()) {
        (Cause::NoKey, true, Some(login)) => {
            format!("set {}, or run `{}`", login.keys[1], login.command)
        }
        _ => error.help.unwrap_or_default(),
    };
    let mut message = format!("the task could not be reviewed: {}", error.message);
    if let Some(why) = choice.escalation(task) {
        message += &format!(". {why}");
        help += if help.is_empty() { "" } else { "; " };
        help += "`--allow-same-vendor-high-risk` lets the writer's vendor review instead";
    }
    Error::new(error.cause, message, help)
}
