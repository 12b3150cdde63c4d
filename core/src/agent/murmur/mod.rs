//! The Murmur back end. A module imports only those above it.

mod fault;
mod route;

mod cli;
mod mcp;
mod watch;

mod client;
mod target;

mod brief;
mod relay;

use std::cell::RefCell;
use std::time::Duration;

use client::Client;
use relay::Opening;
pub use relay::Relay;
pub use target::Target;
use watch::Watch;

use super::Backend;
use super::local::Local;
use super::request::{AgentOptions, Change, FollowUp, OnIdle, Request, Settings};
use super::status::{Finished, Status, Turn};
use crate::cli::log;
use crate::model::Slug;
use crate::model::queue::TurnId;
use crate::{Error, Result};

/// The `agent` in a record.
pub const NAME: &str = "murmur";
/// The default `timeout`.
const WAIT_SECONDS: u64 = 600;
/// Murmur numbers no turns, and one process sends only one.
const TURN: TurnId = 0;

pub struct Murmur {
    target: Target,
    client: Client,
    sent: RefCell<Option<Sent>>,
}

/// What there is to wait for.
enum Sent {
    Prompt {
        watch: Watch,
        seconds: Option<u64>,
    },
    /// A verification, by the local agent of this name. `ends` the one on Murmur afterwards.
    Relayed {
        name: Slug,
        ends: bool,
    },
}

impl Murmur {
    pub fn open(target: Target) -> Result<Self> {
        Ok(Self { client: target.connect()?, target, sent: RefCell::default() })
    }

    /// Starts the local agent that verifies `change` by asking Murmur.
    fn relay(&self, relay: Relay, change: Box<Change>, ends: bool) -> Result<TurnId> {
        let Settings { options: AgentOptions { model, sandbox, .. }, on_idle, timeout, .. } =
            relay.settings.clone();
        let settings = Settings {
            options: AgentOptions {
                model,
                sandbox,
                relay: Some(relay.into()),
                ..AgentOptions::default()
            },
            trusted: change.trusted.clone(),
            root: Some(change.root.clone()),
            on_idle,
            timeout,
            ..Settings::default()
        };
        let name = Slug::nearest(&format!("{NAME}-{:08x}", fastrand::u32(..)));
        let turn = Local::here()?.spawn(&name, settings, Request::Verify(change), false, true)?;
        self.sent.replace(Some(Sent::Relayed { name, ends }));
        Ok(turn)
    }

    /// A mistyped workspace can read as a missing agent, so the notice names it.
    fn notice(&self, slug: &Slug, found: bool) -> bool {
        if !found {
            let workspace = &self.target.workspace;
            log::say(&format!("Murmur's workspace `{workspace}` has no live agent `{slug}`."));
        }
        found
    }
}

impl Backend for Murmur {
    fn spawn(
        &self,
        slug: &Slug,
        settings: Settings,
        first: Request,
        force_new: bool,
        wait: bool,
    ) -> Result<TurnId> {
        let is_prompt = matches!(first, Request::Prompt(_));
        refuse(&[("policy", is_prompt && settings.trusted.policy_file.is_some())])?;
        check(&first, &settings.options, wait)?;
        let (prompt, settings) = match first {
            Request::Prompt(prompt) => (prompt, settings),
            Request::Review => return Err(no_tasks()),
            Request::Verify(change) => {
                let opening = Opening::Spawn { force_new };
                let relay = Relay::new(&self.target, slug, settings, &change, opening)?;
                if wait {
                    // An agent that already has the slug is someone else's, and must not be ended.
                    let ends = relay.settings.on_idle == OnIdle::Terminate
                        && (force_new || self.client.status(slug)?.is_none());
                    return self.relay(relay, change, ends);
                }
                (relay.prompt, relay.settings)
            }
        };
        self.client.spawn(slug, &prompt, &settings, force_new)?;
        let (watch, seconds) = (Watch::default(), settings.timeout);
        self.sent.replace(Some(Sent::Prompt { watch, seconds }));
        Ok(TURN)
    }

    fn queue_add(&self, slug: &Slug, follow_up: FollowUp) -> Result<Option<TurnId>> {
        let FollowUp { request, preempt, options, wait, .. } = follow_up;
        check(&request, &options, wait)?;
        let (prompt, options) = match request {
            Request::Prompt(prompt) => (prompt, options),
            Request::Review => return Err(no_tasks()),
            Request::Verify(change) => {
                let settings = Settings { options, on_idle: OnIdle::Sleep, ..Settings::default() };
                let opening = Opening::FollowUp { preempt };
                let relay = Relay::new(&self.target, slug, settings, &change, opening)?;
                if wait {
                    let live = self.client.status(slug)?.is_some_and(|now| !now.ended());
                    return self
                        .notice(slug, live)
                        .then(|| self.relay(relay, change, false))
                        .transpose();
                }
                (relay.prompt, relay.settings.options)
            }
        };
        let delivered = if wait {
            let watch = self.client.follow_up(slug, &prompt, &options, preempt)?;
            self.sent.replace(watch.map(|watch| Sent::Prompt { watch, seconds: None }));
            self.sent.borrow().is_some()
        } else {
            self.client.queue_add(slug, &prompt, &options, preempt)?
        };
        Ok(self.notice(slug, delivered).then_some(TURN))
    }

    fn wait(&self, slug: &Slug, turn: TurnId) -> Result<Finished> {
        match self.sent.take().ok_or_else(|| Error::system("nothing was sent to wait for"))? {
            Sent::Prompt { watch, seconds } => {
                let limit = Some(seconds.unwrap_or(WAIT_SECONDS)).filter(|&seconds| seconds > 0);
                let last = self.client.wait(slug, watch, limit.map(Duration::from_secs))?;
                let phase = last.phase();
                Ok(Finished { phase, turn: Some(last.output.unwrap_or_default().into()) })
            }
            Sent::Relayed { name, ends } => {
                let local = Local::here()?;
                let finished = local.wait(&name, turn);
                if let Some(Err(error)) = ends.then(|| self.client.kill(slug)) {
                    log::warn(&format!("agent `{slug}` may still be on Murmur. {error}"));
                }
                local.forget(&name).and(finished)
            }
        }
    }

    fn status(&self, slug: &Slug) -> Result<Option<Status>> {
        let now = self.client.status(slug)?;
        self.notice(slug, now.is_some());
        Ok(now.map(|now| Status {
            slug: slug.clone(),
            phase: now.phase(),
            stalled: false,
            pending: usize::from(now.working()) + now.queued_follow_ups.len(),
            progress: now.current_description,
            last: now.output.map(Turn::from),
            record: None,
            spend: Default::default(),
            settings: Settings::default(),
            updated: 0,
        }))
    }

    fn kill(&self, slug: &Slug) -> Result<bool> {
        Ok(self.notice(slug, self.client.kill(slug)?))
    }
}

/// Refuses what only a local agent, or a replay here, can honour.
fn check(request: &Request, options: &AgentOptions, wait: bool) -> Result<()> {
    let change = if let Request::Verify(change) = request { Some(change) } else { None };
    refuse(&[
        ("agent", options.agent.is_some()),
        ("agent-command", options.agent_command.is_some()),
        ("sandbox", options.sandbox.is_some() && change.is_none()),
    ])?;
    let Some(change) = change.filter(|_| !wait) else { return Ok(()) };
    let of_replay = [
        ("sandbox", options.sandbox.is_some()),
        ("previous", change.previous.is_some()),
        ("record-file", change.record_file.is_some()),
        ("artifacts-dir", change.artifacts_dir.is_some()),
    ];
    let help = "set `--wait true`, so that the verdict is replayed here, or leave it out";
    refuse(&of_replay).map_err(|error| error.with_help(help))
}

pub fn no_tasks() -> Error {
    let help = "leave out `--workspace`: a task's worktree is on this machine";
    Error::input("an agent on Murmur cannot honour `--owned`", help)
}

/// Refuses the first of these flags that was given.
fn refuse(flags: &[(&str, bool)]) -> Result<()> {
    flags.iter().find(|(_, given)| *given).map_or(Ok(()), |(flag, _)| {
        Err(Error::input(
            format!("an agent on Murmur cannot honour `--{flag}`"),
            "leave it out, or leave out `--workspace` to use a local agent",
        ))
    })
}
