//! An agent on Murmur. It explores on its own machine, so it gets no `run` tool and no run.

use std::cell::Cell;
use std::path::PathBuf;

use proofrun_core::agent::murmur::Relay;
use proofrun_core::{Error, Result};

use super::{Allowance, Driver, Question, RunTool, Usage};

pub struct Murmur {
    relay: Relay,
    asked: Cell<bool>,
}

impl Murmur {
    pub fn new(relay: &Relay) -> Self {
        Self { relay: relay.clone(), asked: Cell::new(false) }
    }
}

impl Driver for Murmur {
    /// The key was checked before the worker started.
    fn prepare(&mut self, _: &[PathBuf]) -> Result<()> {
        Ok(())
    }

    fn ask(
        &self,
        question: Question<'_>,
        _: Allowance,
        tool: &RunTool<'_>,
        _: &mut Usage,
    ) -> Result<String> {
        tool.close();
        let head = question.commit.ok_or_else(|| Error::system("the question names no commit"))?;
        self.relay.ask(question.prompt, head, !self.asked.replace(true), tool.context.remaining()?)
    }
}
