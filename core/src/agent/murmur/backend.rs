//! Starting, feeding and ending an agent on Murmur. Nothing here runs on this machine.

use std::cell::RefCell;
use std::time::Duration;

use super::client::Client;
use super::tracker::AnswerTracker;
use super::verifier::verifier;
use crate::agent::backend::{Backend, StatusReader};
use crate::agent::request::{AgentOptions, FollowUp, Request, Settings, refuse_flags};
use crate::agent::status::{Finished, Status, Turn};
use crate::agent::target::Target;
use crate::cli::log;
use crate::model::Slug;
use crate::model::agent_kind::word;
use crate::model::queue::TurnId;
use crate::{Error, Result};

/// The default `timeout`.
const WAIT_SECONDS: u64 = 600;
/// Murmur does not number turns, and one process sends only one.
const TURN: TurnId = 0;
/// The subject of each refusal.
const WHO: &str = "an agent on Murmur";

pub struct Murmur {
    workspace: String,
    client: Client,
    sent: RefCell<Option<SentPrompt>>,
}

/// A prompt whose answer this process will wait for.
struct SentPrompt {
    tracker: AnswerTracker,
    timeout: Option<u64>,
}

impl Murmur {
    pub fn open(target: Target) -> Result<Self> {
        let client = Client::connect(&target)?;
        Ok(Self { client, workspace: target.workspace, sent: RefCell::default() })
    }

    pub(in crate::agent) fn client(&self) -> &Client {
        &self.client
    }

    /// Whether the agent can take a follow-up. It says so in the log if not.
    pub(in crate::agent) fn is_live(&self, slug: &Slug) -> Result<bool> {
        let is_live = self.client.status(slug)?.is_some_and(|status| !status.ended());
        self.log_if_missing(slug, is_live);
        Ok(is_live)
    }

    /// A mistyped workspace can look like a missing agent, so the log names the workspace.
    fn log_if_missing(&self, slug: &Slug, found: bool) {
        if !found {
            let workspace = &self.workspace;
            log::say(&format!("Murmur's workspace `{workspace}` has no live agent `{slug}`."));
        }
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
        let (prompt, settings) = prepare(first, settings, wait)?;
        self.client.spawn(slug, &prompt, &settings, force_new)?;
        let tracker = AnswerTracker::default();
        self.sent.replace(Some(SentPrompt { tracker, timeout: settings.timeout }));
        Ok(TURN)
    }

    fn queue_add(&self, slug: &Slug, follow_up: FollowUp) -> Result<Option<TurnId>> {
        let FollowUp { request, preempt, options, wait, .. } = follow_up;
        let settings = Settings { options, ..Settings::default() };
        let (prompt, Settings { options, .. }) = prepare(request, settings, wait)?;
        let delivered = if !wait {
            self.client.queue_add(slug, &prompt, &options, preempt)?
        } else if let Some(tracker) = self.client.follow_up(slug, &prompt, &options, preempt)? {
            self.sent.replace(Some(SentPrompt { tracker, timeout: None }));
            true
        } else {
            false
        };
        self.log_if_missing(slug, delivered);
        Ok(delivered.then_some(TURN))
    }

    fn wait(&self, slug: &Slug, _: TurnId) -> Result<Finished> {
        let sent = self.sent.take().ok_or_else(|| Error::system("nothing was sent to wait for"))?;
        let limit = Some(sent.timeout.unwrap_or(WAIT_SECONDS)).filter(|&seconds| seconds > 0);
        let last = self.client.wait(slug, sent.tracker, limit.map(Duration::from_secs))?;
        Ok(Finished { phase: last.phase(), turn: Some(last.output.unwrap_or_default().into()) })
    }

    fn kill(&self, slug: &Slug) -> Result<bool> {
        let found = self.client.kill(slug)?;
        self.log_if_missing(slug, found);
        Ok(found)
    }
}

impl StatusReader for Murmur {
    fn status(&self, slug: &Slug) -> Result<Option<Status>> {
        let remote = self.client.status(slug)?;
        self.log_if_missing(slug, remote.is_some());
        Ok(remote.map(|remote| Status {
            slug: slug.clone(),
            phase: remote.phase(),
            stalled: false,
            pending: usize::from(remote.working()) + remote.queued_follow_ups.len(),
            progress: remote.current_description,
            last: remote.output.map(Turn::from),
            record: None,
            spend: Default::default(),
            settings: Settings::default(),
            updated: 0,
        }))
    }
}

/// The prompt and settings to send. It refuses every input that needs work on this machine.
fn prepare(request: Request, settings: Settings, wait: bool) -> Result<(String, Settings)> {
    check_options(&settings.options)?;
    let sandbox = ("sandbox", settings.options.sandbox.is_some());
    let services = ("services", !settings.options.services.is_empty());
    match request {
        Request::Prompt(prompt) => {
            refuse(&[("policy", settings.trusted.policy_file.is_some()), sandbox, services])?;
            Ok((prompt, settings))
        }
        Request::Review => Err(no_tasks()),
        // Waiting here would give the agent's own word as the result.
        Request::Verify(_) if wait => Err(Error::system("this verdict would not be replayed")),
        Request::Verify(change) => {
            let needs_replay = [
                sandbox,
                services,
                ("previous", change.previous.is_some()),
                ("record-file", change.record_file.is_some()),
                ("artifacts-dir", change.artifacts_dir.is_some()),
            ];
            let help = "set `--wait true`, so that the verdict is replayed here, or leave it out";
            refuse_flags(WHO, &needs_replay, help)?;
            verifier(&change, settings)
        }
    }
}

/// Refuses the options that only a local agent has.
pub fn check_options(options: &AgentOptions) -> Result<()> {
    let mode = options.reasoning_effort.filter(|effort| effort.is_codex_mode());
    let mode_flag = format!("reasoning-effort {}", mode.map(word).unwrap_or_default());
    refuse(&[
        ("agent", options.agent.is_some()),
        ("agent-command", options.agent_command.is_some()),
        (&mode_flag, mode.is_some()),
    ])
}

pub fn no_tasks() -> Error {
    let help = "leave out `--workspace`: a task's worktree is on this machine";
    Error::input(format!("{WHO} cannot honour `--owned`"), help)
}

/// Refuses flags that only a local agent can honour.
fn refuse(flags: &[(&str, bool)]) -> Result<()> {
    refuse_flags(WHO, flags, "leave it out, or leave out `--workspace` to use a local agent")
}
