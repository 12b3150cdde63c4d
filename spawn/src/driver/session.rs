//! Asking an agent within limits, and sending an answer back until it is accepted.

use std::path::{Path, PathBuf};

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::cli::log;
use proofrun_core::model::record::Spend;
use proofrun_core::model::text;
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, Result};

use super::{Driver, Question, RunTool, Usage};

/// How often a refused answer goes back.
const MAX_REPAIRS: u32 = 2;
const MAX_DENIED: usize = 40;

/// What may still be used. `None` is no limit.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    /// Model calls or, where those cannot be limited, commands.
    pub steps: Option<u32>,
    pub dollars: Option<f64>,
}

/// One conversation, for one run.
pub struct Session<'a> {
    pub allowance: Allowance,
    /// This run's. Its totals are the caller's to keep.
    pub spend: Spend,
    pub model: Option<String>,
    pub denied: Vec<String>,
    driver: Box<dyn Driver>,
    /// Told what each turn used, as soon as it ends.
    on_spend: &'a (dyn Fn(&Spend) -> Result<()> + Sync),
}

impl<'a> Session<'a> {
    pub fn new(
        options: &AgentOptions,
        memory: &Path,
        on_spend: &'a (dyn Fn(&Spend) -> Result<()> + Sync),
    ) -> Result<Self> {
        Ok(Self {
            allowance: Allowance::default(),
            spend: Spend::default(),
            model: options.model.clone(),
            denied: Vec::new(),
            driver: super::choose(options, memory)?,
            on_spend,
        })
    }

    /// What the agent's run has to let it write.
    pub fn writable(&self) -> Vec<PathBuf> {
        self.driver.writable().into_iter().map(Path::to_owned).collect()
    }

    /// Checks that the agent could be asked, and spends nothing.
    pub fn prepare(&mut self, repository: &[PathBuf]) -> Result<()> {
        self.driver.prepare(repository)
    }

    /// Asks until `accept` takes an answer. Its inner error is the exact difference, for the agent.
    pub fn converse<T>(
        &mut self,
        question: Question<'_>,
        tool: &RunTool<'_>,
        mut accept: impl FnMut(&str) -> Result<Result<T, String>>,
    ) -> Result<T> {
        self.check_allowance()?;
        self.driver.prepare(&tool.context.repository)?;
        let (mut prompt, mut repairs) = (question.prompt.to_owned(), 0);
        loop {
            let answer = self.ask(Question { prompt: &prompt, ..question }, tool)?;
            let difference = match accept(&answer)? {
                Ok(accepted) => return Ok(accepted),
                Err(difference) => redact::text(&difference).into_owned(),
            };
            if repairs == MAX_REPAIRS {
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
                "Your answer was checked and refused.\n\n{difference}\n\nYou are now in a fresh \
                 checkout. Mend this, and give the whole answer again."
            );
            if !self.driver.remembers() {
                let answer = text::shorten(&answer, 64 * 1024);
                prompt =
                    format!("{}\n\n# Your last answer\n\n{answer}\n\n{prompt}", question.prompt);
            }
            self.check_allowance()?;
        }
    }

    fn check_allowance(&self) -> Result<()> {
        let (what, key) = match self.allowance {
            Allowance { steps: Some(0), .. } => ("turns".to_owned(), "`limits.turns`"),
            Allowance { dollars: Some(..=0.0), .. } => (
                format!("budget, having spent ${:.2}", self.spend.dollars.unwrap_or(0.0)),
                "`limits.dollars` or `limits.dollars-per-pull`",
            ),
            _ => return Ok(()),
        };
        let help = format!("raise the policy's {key}");
        Err(Error::new(
            Cause::Budget,
            format!("the agent has reached the limit on its {what}"),
            help,
        ))
    }

    fn ask(&mut self, question: Question<'_>, tool: &RunTool<'_>) -> Result<String> {
        let mut usage = Usage::default();
        let answer = self.driver.ask(question, self.allowance, tool, &mut usage);
        let Usage { model, dollars, input_tokens, output_tokens, steps, denied } = usage;
        let attempts = u32::from(self.spend.turns == 0);
        let total_dollars = dollars.unwrap_or(0.0);
        let used =
            Spend { dollars, input_tokens, output_tokens, turns: 1, total_dollars, attempts };
        self.spend.add(&used);
        (self.on_spend)(&used)?;
        self.allowance.steps = self.allowance.steps.map(|left| left.saturating_sub(steps));
        self.allowance.dollars = self.allowance.dollars.map(|left| left - total_dollars);
        self.model = model.or(self.model.take());
        self.denied.extend(denied.iter().map(|call| text::one_line(&redact::text(call), 200)));
        self.denied.truncate(MAX_DENIED);
        tool.close();
        let answer = answer?;
        text::within(super::MAX_ANSWER, answer.len(), "the agent's answer")
            .map_err(|error| Error { cause: Cause::Agent, ..error })?;
        Ok(answer)
    }
}
