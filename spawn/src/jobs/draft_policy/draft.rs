//! Reading what the agent wrote, and refusing what is wrong with it before anything is run.

use proofrun_core::Error;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::yaml_text;
use proofrun_core::secrets::redact;

use super::policy_file::PolicyFile;

pub struct Draft {
    /// The YAML that is added to the file.
    pub text: String,
    /// The whole policy that the file then holds.
    pub policy: Policy,
}

impl Draft {
    /// The error is for the agent.
    pub fn read(given: &str, file: &PolicyFile) -> Result<Self, String> {
        let text = given.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let text = text.trim_start_matches('\n').trim_start_matches("---\n").trim_end();
        let text = format!("{text}\n");
        if let Some(finding) = redact::find(text.as_bytes()).first() {
            return Err(format!(
                "The policy holds what looks like a secret ({}), and it will be committed. Use a \
                 value that looks like no real key.",
                finding.kind
            ));
        }
        if !yaml_text::is_all_visible(&text) {
            return Err("The policy holds an invisible character. Write it as an escape.".into());
        }
        // By itself first, so that an error has the line numbers that the agent knows.
        Policy::parse(text.as_bytes(), "The policy").map_err(|error| for_the_agent(&error))?;
        let policy = file.with(&text).map_err(|error| for_the_agent(&error))?;
        if !keeps_settings(&policy, &file.settings) {
            return Err(
                "Give only the keys `build`, `cache`, `env`, `setup`, `seed`, `teardown`, \
                `contract` and `checks`. The others are for people to set, so name in your \
                `summary` any that they should."
                    .into(),
            );
        }
        if policy.checks.iter().all(|check| check.same || check.expect.is_empty()) {
            return Err("The policy needs a check with an `expect`.".into());
        }
        if policy.base && !policy.checks.iter().any(|check| check.same) {
            return Err("The policy needs a comparison: a check with `same: true`.".into());
        }
        Ok(Self { text, policy })
    }
}

/// An agent does not decide what a run may reach, what is skipped or what is merged.
fn keeps_settings(policy: &Policy, settings: &Policy) -> bool {
    let Policy { build, cache, env, setup, seed, teardown, contract, checks, .. } = policy.clone();
    let settings = settings.clone();
    *policy == Policy { build, cache, env, setup, seed, teardown, contract, checks, ..settings }
}

pub fn for_the_agent(error: &Error) -> String {
    error.sentences().join("\nTo fix it: ")
}
