//! An agent on Murmur. It explores on its own machine, so it gets no `run` tool and no site.

use std::cell::Cell;
use std::path::PathBuf;

use proofrun_core::agents::murmur::Relay;
use proofrun_core::{Error, Result};

use super::{Allowance, Bench, Driver, Question, Usage};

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
        bench: &Bench<'_>,
        _: &mut Usage,
    ) -> Result<String> {
        bench.close();
        let head = question.commit.ok_or_else(|| Error::system("the question names no commit"))?;
        self.relay.ask(question.prompt, head, !self.asked.replace(true), bench.lab.remaining()?)
    }
}
