//! The Murmur back end. A module imports only those above it.

mod fault;
mod route;

mod cli;
mod mcp;
mod watch;

mod client;
mod target;

use std::cell::RefCell;
use std::time::Duration;

use client::Client;
pub use target::Target;
use watch::Watch;

use super::Backend;
use super::request::{FollowUp, Request, Settings, Tuning};
use super::status::{Finished, Status, Turn};
use crate::console::log;
use crate::model::Slug;
use crate::model::queue::TurnId;
use crate::{Error, Result};

/// The default `timeout`.
const WAIT_SECONDS: u64 = 600;
/// Murmur numbers no turns, and one process sends only one.
const TURN: TurnId = 0;

pub struct Murmur {
    target: Target,
    client: Client,
    /// What to wait for, and for how many seconds.
    sent: RefCell<(Watch, Option<u64>)>,
}

impl Murmur {
    pub fn open(target: Target) -> Result<Self> {
        Ok(Self { client: target.connect()?, target, sent: RefCell::default() })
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
    ) -> Result<TurnId> {
        let prompt = prompt(first, &settings.tuning)?;
        self.client.spawn(slug, &prompt, &settings, force_new)?;
        self.sent.replace((Watch::default(), settings.timeout));
        Ok(TURN)
    }

    fn queue_add(&self, slug: &Slug, follow_up: FollowUp) -> Result<Option<TurnId>> {
        let FollowUp { request, preempt, tuning, wait, .. } = follow_up;
        let prompt = prompt(request, &tuning)?;
        let delivered = if wait {
            let watch = self.client.follow_up(slug, &prompt, &tuning, preempt)?;
            watch.map(|watch| self.sent.replace((watch, None))).is_some()
        } else {
            self.client.queue_add(slug, &prompt, &tuning, preempt)?
        };
        Ok(self.notice(slug, delivered).then_some(TURN))
    }

    fn wait(&self, slug: &Slug, _: TurnId) -> Result<Finished> {
        let (watch, seconds) = self.sent.take();
        let limit = Some(seconds.unwrap_or(WAIT_SECONDS)).filter(|&seconds| seconds > 0);
        let last = self.client.wait(slug, watch, limit.map(Duration::from_secs))?;
        Ok(Finished { phase: last.phase(), turn: Some(last.output.unwrap_or_default().into()) })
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

fn prompt(request: Request, tuning: &Tuning) -> Result<String> {
    let replays = matches!(request, Request::Verify(_));
    refuse(&[
        ("agent", tuning.agent.is_some()),
        ("agent-command", tuning.agent_command.is_some()),
        ("sandbox", tuning.sandbox.is_some() && !replays),
    ])?;
    match request {
        Request::Prompt(prompt) => Ok(prompt),
        Request::Verify(_) => refuse(&[("base", true)]).map(|()| String::new()),
    }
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
