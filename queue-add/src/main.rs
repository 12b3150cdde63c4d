//! Sends an agent a follow-up or a newer commit.

use std::process::ExitCode;

use clap::Parser;
use proofrun_core::agent::flags::{API_KEY, BackendArgs, ChangeArgs, PromptArgs};
use proofrun_core::agent::metering::metered;
use proofrun_core::agent::outputs::{outputs_after, publish};
use proofrun_core::agent::request::{AgentOptions, FollowUp, Request};
use proofrun_core::agent::{Backend, StatusReader};
use proofrun_core::cli::{self, App, Exit, Output, Outputs, SecretInput, Switch, log};
use proofrun_core::model::Slug;
use proofrun_core::model::queue::TurnId;
use proofrun_core::{Error, Result};

const OUTPUTS: [Output; 11] = outputs_after([Output {
    name: "delivered",
    help: "False if the agent was not running and that was tolerated",
}]);

/// Sends an agent a follow-up or a newer commit
#[derive(Parser)]
#[command(name = "proofrun-queue-add")]
struct QueueAdd {
    /// The agent's name
    #[arg(long)]
    slug: Slug,
    #[command(flatten)]
    prompt: PromptArgs,
    /// End the running turn and drop the waiting ones first, as one step
    #[arg(long, value_name = "BOOL", default_value = "false")]
    preempt: Switch,
    /// Succeed, with `delivered` false, if the agent is not running
    #[arg(long, value_name = "BOOL", default_value = "false")]
    tolerate_not_running: Switch,
    /// Wait for this turn to end
    #[arg(long, value_name = "BOOL", default_value = "false")]
    wait: Switch,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    options: AgentOptions,
    #[command(flatten)]
    backend: BackendArgs,
}

impl QueueAdd {
    /// Sends the follow-up. Returns the back end that took it and its turn, if the agent is running.
    fn send(&self) -> Result<Option<(Box<dyn Backend>, TurnId)>> {
        let Some(request) = self.request(&*self.backend.reader()?)? else { return Ok(None) };
        let backend = self.backend.open_for(&request, self.wait)?;
        let follow_up = FollowUp {
            request,
            preempt: self.preempt,
            options: self.options.clone(),
            // The root action passes all its inputs each time, so a missing one goes back to its default.
            reset_options: self.change.record_is_success,
            wait: self.wait,
        };
        let turn = backend.queue_add(&self.slug, follow_up)?;
        Ok(turn.map(|turn| (backend, turn)))
    }

    /// What to send, or `None` if there is no agent to take it.
    fn request(&self, agents: &dyn StatusReader) -> Result<Option<Request>> {
        let prompt = self.prompt.read()?;
        let names_a_change = self.change.first_given().is_some() || self.change.policy.is_some();
        if !names_a_change {
            if let Some(prompt) = prompt {
                return Ok(Some(Request::Prompt(prompt)));
            }
            if !self.prompt.given() && self.is_task(agents)? {
                return Ok(Some(Request::Review));
            }
            return Err(Error::input("there is nothing to send", "give `--prompt` or `--head`"));
        }
        let Some(status) = agents.status(&self.slug)? else { return Ok(None) };
        let mut change = self.change.clone();
        change.base = change.base.or(status.settings.base);
        change.policy = change.policy.or(status.settings.trusted.policy_file);
        Ok(Some(Request::Verify(change.resolve(prompt)?.into())))
    }

    fn is_task(&self, agents: &dyn StatusReader) -> Result<bool> {
        let is_local = self.backend.murmur()?.is_none();
        Ok(is_local && agents.status(&self.slug)?.is_some_and(|it| it.settings.task.is_some()))
    }
}

impl App for QueueAdd {
    fn secrets(_: Option<&str>) -> &'static [SecretInput] {
        &[API_KEY]
    }

    fn outputs(_: Option<&str>) -> &'static [Output] {
        &OUTPUTS
    }

    fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let slug = &self.slug;
        let sent = self.send()?;
        if sent.is_none() && !self.tolerate_not_running {
            log::error(&Error::input(
                format!("agent `{slug}` is not running"),
                "spawn it with `--on-idle sleep`, or set `--tolerate-not-running true`",
            ));
            return Ok(Exit::No);
        }
        outputs.set("agent-ref", slug.as_str())?;
        outputs.set("delivered", sent.is_some())?;
        match sent {
            Some((backend, turn)) if self.wait => {
                let for_gate = self.change.record_is_success;
                let finished = metered(for_gate, slug, outputs, || backend.wait(slug, turn))?;
                return publish(finished, for_gate, outputs);
            }
            Some(_) => log::say(&format!("Sent to agent `{slug}`.")),
            None => log::say(&format!("Agent `{slug}` is not running, so nothing was sent.")),
        }
        Ok(Exit::Yes)
    }
}

fn main() -> ExitCode {
    cli::main::<QueueAdd>()
}
