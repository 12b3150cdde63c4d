//! An agent on Murmur. It works on its own machine, so it needs no tools or checkout here.

use std::cell::Cell;
use std::path::PathBuf;

use proofrun_core::agent::murmur::{AnswerTracker, CallError, CallErrorKind, Client};
use proofrun_core::agent::request::{AgentOptions, Delivery, MurmurDriver, OnIdle, Settings};
use proofrun_core::cli::log;
use proofrun_core::{Cause, Error, Result};

use super::budget::Meter;
use super::interface::{Driver, Limits, Question};
use super::run_tool::RunTool;

pub struct Murmur {
    agent: MurmurDriver,
    /// Once this is set, every further question asks the agent to repair its answer.
    asked: Cell<bool>,
}

impl Murmur {
    pub fn new(agent: &MurmurDriver) -> Self {
        Self { agent: agent.clone(), asked: Cell::new(false) }
    }

    fn send_first(&self, client: &Client, prompt: &str) -> Result<AnswerTracker> {
        let MurmurDriver { slug, settings, delivery, .. } = &self.agent;
        let force_new = match *delivery {
            Delivery::Spawn { force_new } => force_new,
            Delivery::FollowUp { preempt } => {
                match client.follow_up(slug, prompt, &settings.options, preempt) {
                    Ok(Some(tracker)) => return Ok(tracker),
                    // The agent ended while the policy's checks ran.
                    Ok(None) => true,
                    // A new agent can take options that a follow-up cannot, and the prompt needs
                    // nothing from the earlier conversation.
                    Err(CallError { kind: CallErrorKind::Unsupported, error }) if preempt => {
                        log::say(&format!("{error}, so the agent is replaced."));
                        true
                    }
                    Err(failure) => return Err(failure.error),
                }
            }
        };
        // The agent has to outlive its answer, which may be sent back.
        let on_idle = match settings.on_idle {
            OnIdle::KeepAlive => OnIdle::KeepAlive,
            OnIdle::Sleep | OnIdle::Terminate => OnIdle::Sleep,
        };
        client.spawn(slug, prompt, &Settings { on_idle, ..settings.clone() }, force_new)?;
        Ok(AnswerTracker::default())
    }

    fn send_repair(&self, client: &Client, prompt: &str) -> Result<AnswerTracker> {
        let slug = &self.agent.slug;
        client.follow_up(slug, prompt, &AgentOptions::default(), false)?.ok_or_else(|| {
            let message = format!("agent `{slug}` ended before it could correct its answer");
            Error::new(Cause::Agent, message, "run this again")
        })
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
        _: Limits,
        tool: &RunTool<'_>,
        _: &Meter<'_>,
    ) -> Result<String> {
        tool.close();
        let head = question.commit.ok_or_else(|| Error::system("the question names no commit"))?;
        let client = Client::connect(&self.agent.target)?;
        let limit = tool.context.remaining()?;
        let tracker = if self.asked.replace(true) {
            self.send_repair(&client, question.prompt)?
        } else {
            self.send_first(&client, question.prompt)?
        };
        Ok(client.wait(&self.agent.slug, tracker.about(head), Some(limit))?.answer()?.to_owned())
    }
}
