//! Flags that more than one binary takes.

use std::path::PathBuf;

use clap::Args;

use super::Backend;
use super::local::Local;
use super::murmur::{Murmur, Target};
use crate::Result;
use crate::cli::SecretInput;
use crate::model::text;
use crate::os::files;

pub const MAX_PROMPT: usize = 1024 * 1024;

pub const API_KEY: SecretInput = SecretInput {
    name: "api-key",
    env: "PROOFRUN_API_KEY",
    help: "The model vendor's API key or subscription token, or with `workspace` Murmur's key",
    default: None,
};

/// Where the agent lives.
#[derive(Args, Clone, Debug)]
pub struct BackendArgs {
    /// Run the agent on Murmur, in this workspace. Default: run it on this machine
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// Reach Murmur by MCP over HTTP, at this base URL. Default: use its CLI, or that CLI's image
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// The gRPC address that Murmur's CLI calls. Default: the CLI's own
    #[arg(long, value_name = "HOST:PORT")]
    api_address: Option<String>,
}

impl BackendArgs {
    pub fn open(&self) -> Result<Box<dyn Backend>> {
        Ok(match self.murmur()? {
            Some(target) => Box::new(Murmur::open(target)?),
            None => Box::new(Local::here()?),
        })
    }

    pub fn given(&self) -> bool {
        self.workspace.is_some() || self.api_url.is_some() || self.api_address.is_some()
    }

    /// `None` if the agent is a local one.
    pub fn murmur(&self) -> Result<Option<Target>> {
        let (url, address) = (self.api_url.as_deref(), self.api_address.as_deref());
        Target::choose(self.workspace.as_deref(), url, address)
    }
}

#[derive(Args, Clone, Debug)]
pub struct PromptArgs {
    /// What to ask. When verifying, what the change claims to do
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "prompt_file")]
    prompt: Option<String>,
    /// The prompt, from a file, or `-` for stdin
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
}

impl PromptArgs {
    pub fn read(&self) -> Result<Option<String>> {
        let prompt = match &self.prompt_file {
            Some(path) => files::read_text(path, MAX_PROMPT)?,
            None => self.prompt.clone().unwrap_or_default(),
        };
        text::within(MAX_PROMPT, prompt.len(), "the prompt")?;
        Ok(Some(prompt).filter(|prompt| !prompt.trim().is_empty()))
    }

    pub fn given(&self) -> bool {
        self.prompt.is_some() || self.prompt_file.is_some()
    }
}
