//! The flags that give a prompt.

use std::path::PathBuf;

use clap::Args;

use crate::Result;
use crate::model::text;
use crate::os::files;

pub const MAX_PROMPT: usize = 1024 * 1024;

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
