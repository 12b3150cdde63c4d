//! What a turn can be asked to do.

pub mod answer;
pub mod reproduce;
pub mod task;
pub mod verify;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use proofrun_core::agent::local::store::Folder;
use proofrun_core::agent::request::{AgentOptions, Request, Settings};
use proofrun_core::agent::status::Turn;
use proofrun_core::git::ObjectStore;
use proofrun_core::model::persona::Persona;
use proofrun_core::model::policy::{MAX_MINUTES, Policy};
use proofrun_core::model::record::Spend;
use proofrun_core::os::files;
use proofrun_core::{Error, Result};

/// The agent whose turn it is.
pub struct Agent<'a> {
    pub folder: &'a Folder,
    pub settings: &'a Settings,
    /// Where this turn's git objects go, so that the user's repository gains none.
    pub objects: &'a ObjectStore,
}

/// A turn that breaks has an error, or a record of one.
pub fn run(agent: &Agent<'_>, request: &Request) -> Turn {
    match (request, &agent.settings.task) {
        (Request::Prompt(prompt), None) => answer::run(agent, prompt),
        (Request::Prompt(prompt), Some(task)) => task::run(agent, task, Some(prompt)),
        (Request::Review, Some(task)) => task::run(agent, task, None),
        (Request::Review, None) => Err(Error::system("there is no task to review")),
        (Request::Verify(change), _) => verify::run(agent, change),
    }
    .unwrap_or_else(Turn::from)
}

impl Agent<'_> {
    /// Its options, with the persona's model unless a flag named another.
    fn options(&self, persona: &Persona) -> AgentOptions {
        let options = self.settings.options.clone();
        AgentOptions { model: options.model.clone().or(persona.model.clone()), ..options }
    }

    /// The policy's limit, or `--timeout` if that is given and shorter.
    fn time_limit(&self, policy: &Policy) -> Duration {
        let asked = self.settings.timeout.map_or(Duration::MAX, seconds);
        asked.min(Duration::from_secs_f64(policy.limits.minutes * 60.0))
    }

    /// All that it has spent.
    fn ledger(&self) -> Result<Spend> {
        Ok(files::load(&self.folder.ledger())?.unwrap_or_default())
    }

    fn charge(&self, used: &Spend) -> Result<()> {
        static WRITING: Mutex<()> = Mutex::new(());
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let mut ledger = self.ledger()?;
        ledger.add(used);
        files::store(&self.folder.ledger(), &ledger)
    }
}

/// A `--timeout`. Even 0, which turns it off, ends after a day.
fn seconds(timeout: u64) -> Duration {
    let day = Duration::from_secs_f64(MAX_MINUTES * 60.0);
    if timeout == 0 { day } else { Duration::from_secs(timeout).min(day) }
}
