//! The agent whose turn it is, as each job sees it.

use std::time::Duration;

use proofrun_core::Result;
use proofrun_core::agent::local::store::Folder;
use proofrun_core::agent::request::{AgentOptions, Settings};
use proofrun_core::git::ObjectStore;
use proofrun_core::git::trusted::Trusted;
use proofrun_core::model::Slug;
use proofrun_core::model::persona::Persona;
use proofrun_core::model::policy::{MAX_MINUTES, Policy};

pub struct Agent<'a> {
    pub folder: &'a Folder,
    pub settings: &'a Settings,
    /// Where this turn's git objects go, so that the user's repository gains none.
    pub objects: &'a ObjectStore,
}

impl Agent<'_> {
    /// Its options, with the persona's model unless a flag named another.
    pub fn options(&self, persona: &Persona) -> AgentOptions {
        with_model_of(&self.settings.options, persona)
    }

    /// The policy's limit, or `--timeout` if that is given and shorter.
    pub fn time_limit(&self, policy: &Policy) -> Duration {
        let asked = self.settings.timeout.map_or(Duration::MAX, seconds);
        asked.min(Duration::from_secs_f64(policy.limits.minutes * 60.0))
    }

    /// The persona that `--agent-persona` names, or else the project's `default` one, if it has one.
    pub fn persona(&self, trusted: &Trusted, default: &str) -> Result<Persona> {
        persona_of(&self.settings.options, trusted, default)
    }
}

/// [`Agent::options`], for an agent that has not been started yet.
pub fn with_model_of(options: &AgentOptions, persona: &Persona) -> AgentOptions {
    AgentOptions { model: options.model.clone().or(persona.model.clone()), ..options.clone() }
}

/// [`Agent::persona`], for an agent that has not been started yet.
pub fn persona_of(options: &AgentOptions, trusted: &Trusted, default: &str) -> Result<Persona> {
    let sandbox = options.sandbox_mode();
    match &options.agent_persona {
        Some(name) => trusted.persona(name, sandbox),
        None => Ok(trusted.find_persona(&Slug::nearest(default), sandbox)?.unwrap_or_default()),
    }
}

/// A `--timeout`. Even 0, which turns it off, ends after a day.
pub fn seconds(timeout: u64) -> Duration {
    let day = Duration::from_secs_f64(MAX_MINUTES * 60.0);
    if timeout == 0 { day } else { Duration::from_secs(timeout).min(day) }
}
