//! Asking an agent within limits, and sending an answer back until it is accepted.

use std::path::{Path, PathBuf};

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::cli::log;
use proofrun_core::model::text;
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, Result};

use super::budget::{Budget, Usage};
use super::interface::{Driver, Limits, Question, check_answer_size};
use super::run_tool::RunTool;
use super::{choice, errors};
use crate::stopwatch::Activity;

/// How often a refused answer goes back.
const MAX_REPAIRS: u32 = 2;
const MAX_DENIED: usize = 40;

/// One conversation, for one job.
pub struct Session<'a> {
    pub limits: Limits,
    pub model: Option<String>,
    pub denied: Vec<String>,
    driver: Box<dyn Driver>,
    calls_tools: bool,
    budget: &'a Budget,
}

impl<'a> Session<'a> {
    pub fn new(
        options: &AgentOptions,
        memory: &Path,
        budget: &'a Budget,
        limits: Limits,
    ) -> Result<Self> {
        let driver = choice::choose(options, memory)?;
        let (model, calls_tools) = (options.model.clone(), choice::calls_tools(options));
        Ok(Self { limits, model, denied: Vec::new(), driver, calls_tools, budget })
    }

    /// The extra folders that the sandbox must let this agent write.
    pub fn writable(&self) -> Vec<PathBuf> {
        self.driver.writable().into_iter().map(Path::to_owned).collect()
    }

    pub fn calls_tools(&self) -> bool {
        self.calls_tools
    }

    /// Asks until `accept` takes an answer. An inner error from `accept` says what is wrong with
    /// the answer, and is sent back to the agent.
    pub fn converse<T>(
        &mut self,
        question: Question<'_>,
        tool: &RunTool<'_>,
        mut accept: impl FnMut(&str) -> Result<Result<T, String>>,
    ) -> Result<T> {
        self.check_limits()?;
        tool.context.check_sandbox()?;
        self.driver.prepare(&tool.context.repository)?;
        let mut prompt = question.prompt.to_owned();
        let mut repairs = 0;
        // An agent that cannot call the tools has had no way to try its answer out.
        let max_repairs = MAX_REPAIRS + u32::from(tool.has_toolset() && !self.calls_tools());
        loop {
            let answer = self.ask(Question { prompt: &prompt, ..question }, tool)?;
            let difference = match accept(&answer)? {
                Ok(accepted) => return Ok(accepted),
                Err(difference) => redact::text(&difference).into_owned(),
            };
            if repairs == max_repairs {
                return Err(Error::new(
                    Cause::Verdict,
                    format!(
                        "the agent's answer was refused {} times. {}",
                        repairs + 1,
                        text::shorten(&difference, 3000)
                    ),
                    "run it again; if this keeps happening, tell the agent more in its persona",
                ));
            }
            repairs += 1;
            log::say(&format!("Sending the answer back: {}", text::one_line(&difference, 300)));
            prompt = format!(
                "Your answer was checked and refused.\n\n{difference}\n\nYour next command starts \
                 in a fresh checkout. Fix this, and answer again."
            );
            if !self.driver.remembers() {
                let answer = text::shorten(&answer, 64 * 1024);
                prompt =
                    format!("{}\n\n# Your last answer\n\n{answer}\n\n{prompt}", question.prompt);
            }
            self.check_limits()?;
        }
    }

    fn check_limits(&self) -> Result<()> {
        match self.limits {
            Limits { turns: Some(0), .. } => Err(errors::out_of_turns()),
            Limits { dollars: Some(..=0.0), .. } => Err(errors::out_of_dollars()),
            _ => Ok(()),
        }
    }

    fn ask(&mut self, question: Question<'_>, tool: &RunTool<'_>) -> Result<String> {
        let meter = self.budget.start_turn()?;
        let lap = tool.context.stopwatch.start(Activity::Model);
        let answer = self.driver.ask(question, self.limits, tool, &meter);
        drop(lap);
        let Usage { model, dollars, turns, denied, .. } = meter.usage();
        self.limits.turns = self.limits.turns.map(|left| left.saturating_sub(turns));
        self.limits.dollars = self.limits.dollars.map(|left| left - dollars.unwrap_or(0.0));
        self.model = model.or(self.model.take());
        self.denied.extend(denied.iter().map(|call| text::one_line(&redact::text(call), 200)));
        self.denied.truncate(MAX_DENIED);
        tool.close();
        let answer = answer?;
        check_answer_size(answer.len())?;
        Ok(answer)
    }
}
