//! Agents: a prompt goes in and an answer comes out. Nothing here knows what a verdict is.

mod claude;
mod cli_process;
mod codex;
mod command;
mod install;
pub mod mcp;
mod murmur;
mod run_tool;
mod session;

use std::path::{Path, PathBuf};

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::model::Sha;
use proofrun_core::model::agent_kind::AgentKind;
use proofrun_core::{Error, Result};
use serde_json::Value;

pub use run_tool::RunTool;
pub use session::{Allowance, Session};

/// The most that an answer may be.
const MAX_ANSWER: usize = 1024 * 1024;

/// `$PROOFRUN_ROLE`.
#[derive(Clone, Copy)]
pub struct Role(pub &'static str);

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub role: Role,
    /// The persona. May be empty.
    pub system: &'a str,
    pub prompt: &'a str,
    pub schema: Option<&'a Value>,
    pub commit: Option<&'a Sha>,
}

/// What a turn used, whether or not it ended in an answer.
#[derive(Default)]
pub struct Usage {
    pub model: Option<String>,
    pub dollars: Option<f64>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Counted against [`Allowance::steps`].
    pub steps: u32,
    pub denied: Vec<String>,
}

pub trait Driver: Send {
    /// Checks, before anything is spent, that there is a key and a program to use it.
    fn prepare(&mut self, repository: &[PathBuf]) -> Result<()>;

    fn ask(
        &self,
        question: Question<'_>,
        allowance: Allowance,
        tool: &RunTool<'_>,
        usage: &mut Usage,
    ) -> Result<String>;

    /// Whether a later question continues the same conversation.
    fn remembers(&self) -> bool {
        true
    }

    /// Folders that it needs to write from inside the sandbox.
    fn writable(&self) -> Option<&Path> {
        None
    }
}

/// `memory` is a folder for the driver to keep its conversation in.
fn choose(options: &AgentOptions, memory: &Path) -> Result<Box<dyn Driver>> {
    if let Some(agent) = &options.murmur {
        return Ok(Box::new(murmur::Murmur::new(agent)));
    }
    Ok(match options.kind() {
        AgentKind::Claude => Box::new(claude::Claude::new(options, memory.join("claude"))),
        AgentKind::Codex => Box::new(codex::Codex::new(options, memory.join("codex"))),
        AgentKind::Command => Box::new(command::Command::new(options, memory.join("command"))?),
        AgentKind::None => {
            return Err(Error::input("`--agent none` cannot answer a prompt", "choose an agent"));
        }
    })
}
