//! Which driver serves which `--agent`.

use std::path::{Path, PathBuf};

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::model::agent_kind::AgentKind;
use proofrun_core::os::files;
use proofrun_core::{Error, Result};

use super::interface::Driver;
use super::{api, claude, codex, command, murmur};

/// `memory` is a folder for the driver to keep its conversation in.
pub(super) fn choose(options: &AgentOptions, memory: &Path) -> Result<Box<dyn Driver>> {
    if let Some(agent) = &options.murmur {
        return Ok(Box::new(murmur::Murmur::new(agent)));
    }
    Ok(match options.kind() {
        AgentKind::Claude => Box::new(claude::Claude::new(options, memory.join("claude"))),
        AgentKind::Codex => Box::new(codex::Codex::new(options, memory.join("codex"))),
        AgentKind::Api => Box::new(api::Api::new(options, memory.join("api"))),
        AgentKind::Command => Box::new(command::Command::new(options, memory.join("command"))?),
        AgentKind::None => {
            return Err(Error::input("`--agent none` cannot answer a prompt", "choose an agent"));
        }
    })
}

/// Whether the agent is offered proofrun's tools.
pub fn calls_tools(options: &AgentOptions) -> bool {
    options.murmur.is_none() && options.kind() != AgentKind::Command
}

/// Checks that an agent has the key, the program and the model that it needs. Nothing is asked.
pub fn check_available(options: &AgentOptions, repository: &[PathBuf]) -> Result<()> {
    let memory = files::scratch()?;
    choose(options, memory.path())?.prepare(repository)
}

/// Has the agent's next turn start a new conversation.
pub fn forget_conversation(options: &AgentOptions, memory: &Path) -> Result<()> {
    if let Some(folder) = choose(options, memory)?.conversation() {
        // There is no folder if it has not been asked yet.
        let _ = std::fs::remove_dir_all(folder);
    }
    Ok(())
}
