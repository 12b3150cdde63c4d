//! Verifying on Murmur. When a job waits, an unnamed local agent relays each question, so the
//! policy's checks, reuse, replay and repair are the same as for any other agent.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::client::Client;
use super::fault::{Fault, Kind};
use super::watch::Watch;
use super::{Target, brief};
use crate::agent::request::{AgentOptions, Change, Effort, OnIdle, Settings};
use crate::cli::log;
use crate::git::SCRATCH_EMAIL;
use crate::model::persona::Persona;
use crate::model::verdict::Verdict;
use crate::model::{Sha, Slug, text};
use crate::{Cause, Error, Result};

/// What the longest prompt leaves of the most that the CLI takes.
const MAX_EARLIER: usize = 28_000;

/// How the first question reaches the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Opening {
    Spawn { force_new: bool },
    FollowUp { preempt: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relay {
    pub(super) prompt: String,
    pub(super) settings: Settings,
    target: Target,
    slug: Slug,
    opening: Opening,
}

impl Relay {
    pub(super) fn new(
        target: &Target,
        slug: &Slug,
        mut settings: Settings,
        change: &Change,
        opening: Opening,
    ) -> Result<Self> {
        check_pushed(change)?;
        let options = &mut settings.options;
        let persona = match options.agent_persona {
            // That one is in Murmur's catalog.
            Some(_) => Persona::default(),
            None => change.trusted.find_persona(&Slug::nearest("verifier"))?.unwrap_or_default(),
        };
        options.model = options.model.take().or(persona.model.clone());
        // Only Murmur's Claude agents take a schema. The prompt has it too, for the others.
        let is_codex = options.reasoning_effort == Some(Effort::None)
            || options.model.as_ref().is_some_and(|it| it.contains("gpt") || it.contains("codex"));
        settings.output_schema = (!is_codex).then(|| Verdict::schema().to_string());
        let prompt = brief::write(change, &persona)?;
        Ok(Self { prompt, settings, target: target.clone(), slug: slug.clone(), opening })
    }

    /// The first question, given what earlier checks do on this commit.
    pub fn prompt_with(&self, earlier: &str) -> String {
        format!("{}\n\n{}", self.prompt, text::shorten(earlier, MAX_EARLIER)).trim_end().to_owned()
    }

    /// The answer to a question about `head`. One that is not the `first` is a repair.
    pub fn ask(&self, prompt: &str, head: &Sha, first: bool, limit: Duration) -> Result<String> {
        let client = self.target.connect()?;
        let watch = if first {
            self.open(&client, prompt)?
        } else {
            let sent = client.follow_up(&self.slug, prompt, &AgentOptions::default(), false)?;
            sent.ok_or_else(|| {
                let message =
                    format!("agent `{}` ended before it could mend its answer", self.slug);
                Error::new(Cause::Agent, message, "run this again")
            })?
        };
        Ok(client.wait(&self.slug, watch.about(head), Some(limit))?.answer()?.to_owned())
    }

    fn open(&self, client: &Client, prompt: &str) -> Result<Watch> {
        let force_new = match self.opening {
            Opening::Spawn { force_new } => force_new,
            Opening::FollowUp { preempt } => {
                match client.follow_up(&self.slug, prompt, &self.settings.options, preempt) {
                    Ok(Some(watch)) => return Ok(watch),
                    // It ended while the policy's checks ran.
                    Ok(None) => true,
                    // A new agent can be given what a follow-up cannot, and each prompt stands alone.
                    Err(Fault { kind: Kind::Unsupported, error }) if preempt => {
                        log::say(&format!("{error}, so the agent is replaced."));
                        true
                    }
                    Err(fault) => return Err(fault.error),
                }
            }
        };
        // It has to outlive its answer, which may be sent back.
        let stays = self.settings.on_idle == OnIdle::KeepAlive;
        let on_idle = if stays { OnIdle::KeepAlive } else { OnIdle::Sleep };
        client.spawn(
            &self.slug,
            prompt,
            &Settings { on_idle, ..self.settings.clone() },
            force_new,
        )?;
        Ok(Watch::default())
    }
}

/// Murmur fetches the change from the remote.
fn check_pushed(change: &Change) -> Result<()> {
    if change.pull.is_some() || change.merge_queue {
        return Ok(());
    }
    let (git, head) = (change.git()?, change.head.as_str());
    if git.text(&["rev-list", "-1", "--no-commit-header", "--format=%ce", head])? == SCRATCH_EMAIL {
        return Err(Error::input(
            "an agent on Murmur cannot see uncommitted changes",
            "commit and push them, or name a pushed commit with `--head`",
        ));
    }
    if git.text(&["for-each-ref", "--count=1", "--contains", head, "refs/remotes"])?.is_empty() {
        log::warn(&format!("{} is on no remote branch, so Murmur may not find it", change.head));
    }
    Ok(())
}
