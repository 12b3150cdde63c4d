//! Calls to Murmur that survive rate limits and lost replies, over either route.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::fault::{Fault, Kind, Reply};
use super::route::{Route, Snapshot};
use super::watch::{Sight, Watch};
use crate::agent::request::{AgentOptions, Settings};
use crate::model::{Sha, Slug};
use crate::{Cause, Error, Result};

const MAX_TRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest `Retry-After` that is obeyed.
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// One blocking wait. Murmur's ceiling is not known, nor what it makes of 0.
const WAIT_SECONDS: u64 = 25;
const MAX_POLL: Duration = Duration::from_secs(2);
/// How long a killed agent may take to give up its slug.
const DESTROY_LIMIT: Duration = Duration::from_secs(120);

pub struct Client {
    pub(super) route: Box<dyn Route>,
}

impl Client {
    pub fn spawn(
        &self,
        slug: &Slug,
        prompt: &str,
        settings: &Settings,
        force_new: bool,
    ) -> Result<()> {
        let arrived = || {
            let ours = |now: Snapshot| {
                let done = !force_new && now.current_description.trim() == prompt.trim();
                done || now.holds(prompt)
            };
            Ok(self.status(slug)?.is_some_and(ours))
        };
        let spawn = || write(|| self.route.spawn(slug, prompt, settings, force_new), arrived);
        match spawn() {
            // Murmur may force only a dead agent aside.
            Err(Fault { kind: Kind::Taken, .. }) if force_new => self.clear_away(slug)?,
            spawned => return Ok(spawned?),
        }
        Ok(spawn()?)
    }

    /// False if no such agent is running or asleep.
    pub(super) fn queue_add(
        &self,
        slug: &Slug,
        prompt: &str,
        options: &AgentOptions,
        preempt: bool,
    ) -> Reply<bool> {
        // A second preempt only replaces the first. A second append would run twice.
        let arrived = || match if preempt { None } else { self.status(slug)? } {
            Some(now) if !now.working() && now.current_description.trim() == prompt.trim() => {
                Err(Error::new(
                    Cause::Network,
                    "Murmur's reply was lost, and the follow-up may or may not have run",
                    "look at the agent with `proofrun-verdict-gate status` before sending it again",
                ))
            }
            now => Ok(now.is_some_and(|now| now.holds(prompt))),
        };
        match write(|| self.route.queue_add(slug, prompt, options, preempt), arrived) {
            Err(Fault { kind: Kind::Missing | Kind::NotRunning, .. }) => Ok(false),
            sent => sent.map(|()| true),
        }
    }

    /// Like [`Self::queue_add`], for a caller that will wait for the answer.
    pub(super) fn follow_up(
        &self,
        slug: &Slug,
        prompt: &str,
        options: &AgentOptions,
        preempt: bool,
    ) -> Reply<Option<Watch>> {
        let before = self.status(slug).map_err(|error| Fault { kind: Kind::Final, error })?;
        let Some(before) = before else { return Ok(None) };
        Ok(self.queue_add(slug, prompt, options, preempt)?.then(|| Watch::after(before, prompt)))
    }

    pub fn status(&self, slug: &Slug) -> Result<Option<Snapshot>> {
        found(retry(|| self.route.status(slug)))
    }

    /// False if there is no such agent.
    pub fn kill(&self, slug: &Slug) -> Result<bool> {
        match retry(|| self.route.kill(slug)) {
            Err(Fault { kind: Kind::NotRunning, .. }) => Ok(true),
            killed => Ok(found(killed)?.is_some()),
        }
    }

    /// The status once the agent has answered or ended.
    pub(super) fn wait(
        &self,
        slug: &Slug,
        mut watch: Watch,
        limit: Option<Duration>,
    ) -> Result<Snapshot> {
        let started = Instant::now();
        let left = || limit.map_or(Duration::MAX, |limit| limit.saturating_sub(started.elapsed()));
        loop {
            let asked = Instant::now();
            let now = retry(|| match watch.may_block() {
                true => self.route.wait(slug, left().as_secs().clamp(1, WAIT_SECONDS)),
                false => self.route.status(slug),
            })?;
            match watch.see(&now, started.elapsed()) {
                Sight::Answered => return Ok(watch.own(now)),
                Sight::Ignored => {
                    return Err(Error::new(
                        Cause::Agent,
                        format!("agent `{slug}` shows no sign of having run the follow-up"),
                        "see its log in Murmur's dashboard",
                    ));
                }
                _ if left().is_zero() => {
                    let seconds = started.elapsed().as_secs();
                    return Err(Error::new(
                        Cause::Timeout,
                        format!("agent `{slug}` has not answered in {seconds} s ({})", now.phase),
                        "it is still on Murmur: allow more time, or end it with kill",
                    ));
                }
                // A wait may return at once, and must not then be repeated at once.
                _ => sleep(poll_pause(started).saturating_sub(asked.elapsed()).min(left())),
            }
        }
    }

    /// The status once the agent is at rest, with no answer to another commit than `head`.
    pub fn collect(&self, slug: &Slug, head: Option<&Sha>, limit: Duration) -> Result<Snapshot> {
        let watch = head.map_or_else(Watch::default, |head| Watch::default().about(head));
        self.wait(slug, watch, Some(limit))
    }

    /// Kills an agent, and waits until its slug is free.
    pub(super) fn clear_away(&self, slug: &Slug) -> Result<()> {
        let started = Instant::now();
        self.kill(slug)?;
        while self.status(slug)?.is_some_and(|now| !now.ended()) {
            if started.elapsed() > DESTROY_LIMIT {
                let message = format!("agent `{slug}` was killed, but has not ended");
                return Err(Error::new(Cause::Timeout, message, "run this again later"));
            }
            sleep(poll_pause(started));
        }
        Ok(())
    }
}

fn poll_pause(started: Instant) -> Duration {
    (started.elapsed() / 4).clamp(Duration::from_millis(50), MAX_POLL)
}

fn found<T>(reply: Reply<T>) -> Result<Option<T>> {
    match reply {
        Err(Fault { kind: Kind::Missing, .. }) => Ok(None),
        reply => Ok(Some(reply?)),
    }
}

/// Repeats a call that is safe to repeat.
fn retry<T>(mut call: impl FnMut() -> Reply<T>) -> Reply<T> {
    let mut tries = 0;
    loop {
        let reply = call();
        let backoff = (FIRST_PAUSE * (1 << tries)).mul_f64(1.0 + fastrand::f64() / 4.0);
        tries += 1;
        match reply.as_ref().map_err(|fault| fault.kind) {
            _ if tries == MAX_TRIES => return reply,
            Err(Kind::Busy(Some(pause))) if pause <= MAX_PAUSE => sleep(pause),
            Err(Kind::Busy(None) | Kind::Unsure) => sleep(backoff),
            _ => return reply,
        }
    }
}

/// Repeats a call that must not take effect twice, unless a try whose reply was lost has `arrived`.
fn write(call: impl Fn() -> Reply<()>, arrived: impl Fn() -> Result<bool>) -> Reply<()> {
    let mut unsure = false;
    retry(|| {
        if unsure && arrived().map_err(|error| Fault { kind: Kind::Final, error })? {
            return Ok(());
        }
        call().inspect_err(|fault| unsure |= fault.kind == Kind::Unsure)
    })
}
