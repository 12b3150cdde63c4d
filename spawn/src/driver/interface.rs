//! What every driver is given, and what it must do.

use std::path::{Path, PathBuf};

use proofrun_core::model::Sha;
use proofrun_core::{Cause, Error, Result};
use serde_json::Value;

use super::budget::Meter;
use super::run_tool::RunTool;

/// The most that an answer may be.
pub const MAX_ANSWER: usize = 1024 * 1024;
/// The system prompt of an agent with no persona. A CLI's default describes tools that are off here.
const DEFAULT_SYSTEM: &str = "Do what is asked. Your `run` tool runs bash in a scratch checkout.";

/// What an agent is asked to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It answers a prompt.
    Plain,
    Verifier,
    Writer,
    Reviewer,
    /// It writes a first policy.
    Drafter,
}

impl Role {
    /// The value of `$PROOFRUN_ROLE`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Verifier => "verifier",
            Self::Writer => "writer",
            Self::Reviewer => "reviewer",
            Self::Drafter => "drafter",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub role: Role,
    /// The persona, which may be empty.
    pub system: &'a str,
    pub prompt: &'a str,
    pub schema: Option<&'a Value>,
    pub commit: Option<&'a Sha>,
}

impl Question<'_> {
    /// The system prompt for an agent that calls tools.
    pub(super) fn system_or_default(&self) -> &str {
        if self.system.trim().is_empty() { DEFAULT_SYSTEM } else { self.system }
    }

    /// For a driver that has no other way to pass the schema on: the sentence that asks for it,
    /// unless the question has it already.
    pub(super) fn schema_request(&self) -> Option<String> {
        let schema = self.schema?.to_string();
        let is_there = self.system.contains(&schema) || self.prompt.contains(&schema);
        (!is_there).then(|| format!("Answer with one JSON value in this schema: {schema}"))
    }
}

/// What a conversation may still use. `None` is no limit.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Model calls or, where those cannot be limited, commands.
    pub turns: Option<u32>,
    pub dollars: Option<f64>,
}

pub trait Driver: Send {
    /// Checks, before anything is spent, that there is a key and a program to use it.
    fn prepare(&mut self, repository: &[PathBuf]) -> Result<()>;

    /// Sets `meter` whenever it learns what the turn has used, whether or not an answer follows.
    fn ask(
        &self,
        question: Question<'_>,
        limits: Limits,
        tool: &RunTool<'_>,
        meter: &Meter<'_>,
    ) -> Result<String>;

    /// Whether a later question continues the same conversation.
    fn remembers(&self) -> bool {
        true
    }

    /// The folder in which it keeps its conversation, if it keeps one on this machine.
    fn conversation(&self) -> Option<&Path> {
        None
    }

    /// A folder that it needs to write from inside the sandbox.
    fn writable(&self) -> Option<&Path> {
        None
    }
}

pub fn check_answer_size(size: usize) -> Result<()> {
    if size <= MAX_ANSWER {
        return Ok(());
    }
    Err(Error::new(
        Cause::Agent,
        format!(
            "the agent's answer has {size} bytes, which is larger than the limit of {MAX_ANSWER}"
        ),
        "have the agent leave logs and file contents out of its answer, and save them in \
         $PROOFRUN_ARTIFACTS; a command's answer is all of its stdout, so send the rest to stderr",
    ))
}
