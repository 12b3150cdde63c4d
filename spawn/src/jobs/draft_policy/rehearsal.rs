//! Running drafts, and remembering the last one that worked.

use std::sync::Mutex;
use std::time::Duration;

use proofrun_core::agent::request::{AgentOptions, Change};
use proofrun_core::cli::log;
use proofrun_core::evidence;
use proofrun_core::git::Git;
use proofrun_core::model::policy::{Policy, PolicyCheck};
use proofrun_core::model::suite::{Origin, Suite};
use proofrun_core::{Cause, Result};

use super::draft::{Draft, for_the_agent};
use super::policy_file::PolicyFile;
use crate::evaluate::Candidate;
use crate::replay::Builds;
use crate::sandbox::RunContext;
use crate::sync::lock;

pub struct Rehearsal<'a> {
    /// That of the agent's own runs. Its limit is the whole job's.
    pub context: &'a RunContext,
    pub git: &'a Git,
    /// It has one commit as both its head and its base.
    pub change: &'a Change,
    pub file: &'a PolicyFile,
    pub options: &'a AgentOptions,
    /// The text of the last draft that worked, which need not be run again.
    pub worked: Mutex<Option<String>>,
}

impl Rehearsal<'_> {
    /// Runs a draft for at most `limit`. The inner error is for the agent.
    pub fn run(&self, given: &str, limit: Duration) -> Result<Result<Draft, String>> {
        let draft = match Draft::read(given, self.file) {
            Ok(draft) => draft,
            Err(mistake) => return Ok(Err(mistake)),
        };
        if self.last_that_worked().as_ref() == Some(&draft.text) {
            return Ok(Ok(draft));
        }
        log::say("Trying a draft policy.");
        let allowed = Duration::from_secs_f64(draft.policy.limits.minutes * 60.0);
        let limit = limit.min(allowed).min(self.context.remaining()?);
        let problems = match self.problems(&draft.policy, limit) {
            Err(error) if matches!(error.cause, Cause::Input | Cause::Setup | Cause::Timeout) => {
                vec![for_the_agent(&error)]
            }
            problems => problems?,
        };
        if !problems.is_empty() {
            // The agent can do nothing about the job's own limit.
            self.context.remaining()?;
            return Ok(Err(problems.join("\n\n")));
        }
        *lock(&self.worked) = Some(draft.text.clone());
        Ok(Ok(draft))
    }

    pub fn last_that_worked(&self) -> Option<String> {
        lock(&self.worked).clone()
    }

    fn problems(&self, policy: &Policy, limit: Duration) -> Result<Vec<String>> {
        let candidate = Candidate::of(self.git, self.change, policy)?;
        let idle_keys = candidate.notes(policy)?;
        if !idle_keys.is_empty() {
            return Ok(idle_keys);
        }
        let checks = policy.checks.iter().map(PolicyCheck::claim).collect();
        let suite = Suite { origin: Origin::Policy, checks, ..Suite::default() };
        let policy = policy.clone().with_services(&self.options.services)?;
        let context = RunContext::new(Some(self.git), policy, self.options.sandbox_mode(), limit)?;
        let builds = Builds::default();
        let fresh = || candidate.replayer(&context, &builds);
        evidence::rehearse(fresh, fresh().conditions(), &candidate.subject, &suite)
    }
}
