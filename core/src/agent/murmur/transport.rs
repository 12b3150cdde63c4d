//! The five calls that both ways of reaching Murmur make. A transport tries each call once.

use serde::Deserialize;

use super::error::{CallError, Reply};
use crate::agent::request::{AgentOptions, Settings};
use crate::agent::status::{Phase, Turn};
use crate::model::Slug;
use crate::{Cause, Error};

pub trait Transport {
    fn spawn(&self, slug: &Slug, prompt: &str, settings: &Settings, force_new: bool) -> Reply<()>;
    fn queue_add(
        &self,
        slug: &Slug,
        prompt: &str,
        options: &AgentOptions,
        preempt: bool,
    ) -> Reply<()>;
    fn status(&self, slug: &Slug) -> Reply<RemoteStatus>;
    /// The status within about `seconds`. The agent may still be working.
    fn wait(&self, slug: &Slug, seconds: u64) -> Reply<RemoteStatus>;
    fn kill(&self, slug: &Slug) -> Reply<()>;
}

/// This is always sent, because Murmur's own default is to open a pull request.
pub fn expected_output(settings: &Settings) -> &str {
    settings.expected_output.as_deref().unwrap_or("respond")
}

/// Murmur's status object. It leaves out empty fields.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RemoteStatus {
    pub phase: String,
    /// The last turn that finished, which may be older than the last prompt.
    pub output: Option<Answer>,
    pub queued_follow_ups: Vec<String>,
    pub current_description: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Answer {
    pub response: String,
    pub is_error: bool,
    pub structured_output: String,
}

impl RemoteStatus {
    pub fn parse(json: &str) -> Reply<Self> {
        serde_json::from_str(json).map_err(|error| CallError::unreadable(&error.to_string()))
    }

    /// A phase that this release does not know is taken to be unfinished.
    pub fn phase(&self) -> Phase {
        use Phase::{Canceled, Completed, Failed, Idle, Running, Sleeping, TaskComplete};
        let known = [TaskComplete, Idle, Sleeping, Completed, Failed, Canceled];
        known.into_iter().find(|phase| phase.as_str() == self.phase).unwrap_or(Running)
    }

    pub fn ended(&self) -> bool {
        matches!(self.phase(), Phase::Completed | Phase::Failed | Phase::Canceled)
    }

    pub fn working(&self) -> bool {
        !self.ended() && (self.phase() == Phase::Running || !self.queued_follow_ups.is_empty())
    }

    /// Whether `prompt` is what it is working on, or is in its queue.
    pub fn holds(&self, prompt: &str) -> bool {
        let mut prompts = self.queued_follow_ups.iter().chain([&self.current_description]);
        self.working() && prompts.any(|held| held.trim() == prompt.trim())
    }

    /// The last answer, or an error if the agent failed or gave none.
    pub fn answer(&self) -> Result<&str, Error> {
        let answer = self.output.as_ref();
        let why = match (self.phase(), answer) {
            (_, Some(answer)) if answer.is_error => return Err(answer.error()),
            (Phase::Failed | Phase::Canceled, _) => format!("ended in {}", self.phase),
            (_, Some(answer)) => return Ok(answer.text()),
            (_, None) => "gave no answer".into(),
        };
        Err(Error::new(Cause::Agent, format!("the agent on Murmur {why}"), SEE_DASHBOARD))
    }
}

const SEE_DASHBOARD: &str = "see its log in Murmur's dashboard, then run this again";

impl Answer {
    /// The structured output, or else the response.
    pub fn text(&self) -> &str {
        if self.structured_output.is_empty() { &self.response } else { &self.structured_output }
    }

    fn error(&self) -> Error {
        let reason = crate::secrets::redact::text(&self.response);
        let reason = crate::model::text::one_line(&reason, 1000);
        Error::new(Cause::Agent, format!("the agent on Murmur failed: {reason}"), SEE_DASHBOARD)
    }
}

impl From<Answer> for Turn {
    fn from(answer: Answer) -> Self {
        Self {
            error: answer.is_error.then(|| answer.error()),
            response: answer.response,
            structured: Some(answer.structured_output).filter(|json| !json.is_empty()),
            ..Self::default()
        }
    }
}
