//! What an agent is, and what it is asked. Both are stored, so new fields need defaults.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::murmur::Relay;
use crate::cli::Switch;
use crate::git::trusted::Trusted;
use crate::git::{Git, ObjectStore};
use crate::model::record::Record;
use crate::model::task::Task;
use crate::model::{Sha, Slug, text};
use crate::{Error, Result};

/// The most that a command may be, well within what Linux passes as one argument.
pub const MAX_COMMAND: usize = 64 * 1024;

/// Fixed when the agent is spawned, apart from `options` and a task's follow-ups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(rename = "tuning")]
    pub options: AgentOptions,
    /// JSON Schema, as text.
    pub output_schema: Option<String>,
    pub expected_output: Option<String>,
    pub on_idle: OnIdle,
    pub purpose: Option<String>,
    pub tags: Vec<String>,
    /// Seconds for each turn, if given. 0 is no limit.
    pub timeout: Option<u64>,
    /// Where its policy and personas come from.
    pub trusted: Trusted,
    /// The repository that it was spawned in.
    pub root: Option<PathBuf>,
    /// `--base`. A branch is kept by name, so that a later head meets its newest commit.
    pub base: Option<String>,
    /// The change that it writes, if it is a task's writer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
}

/// What a follow-up may change, for its own turn and all later ones.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentOptions {
    /// The local agent. `none` runs only the policy's checks. Default: claude
    #[arg(long)]
    pub agent: Option<AgentKind>,
    /// For `--agent command`: bash that reads the prompt on stdin and prints the answer
    #[arg(long, value_name = "CMD", allow_hyphen_values = true)]
    pub agent_command: Option<String>,
    /// A persona in .proofrun/personas, or in Murmur's catalog
    #[arg(long, value_name = "NAME")]
    pub agent_persona: Option<Slug>,
    /// The model, by its vendor's name for it
    #[arg(long)]
    pub model: Option<String>,
    /// How hard the model thinks. `max` is Claude's only, and `none` Codex's
    #[arg(long, value_name = "LEVEL")]
    pub reasoning_effort: Option<Effort>,
    /// Whether commands run under Landlock. Default: true
    #[arg(long, value_name = "BOOL")]
    pub sandbox: Option<Switch>,
    /// The agent on Murmur that this one passes its questions to.
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relay: Option<Box<Relay>>,
    /// `PROOFRUN_API_KEY` is another vendor's, so this agent must not send it to its own.
    #[arg(skip)]
    #[serde(skip)]
    pub second_vendor: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    #[default]
    Claude,
    Codex,
    Command,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum OnIdle {
    #[default]
    Terminate,
    Sleep,
    #[value(alias = "keep_alive")]
    KeepAlive,
}

/// The word that a person types for one of the enums above.
pub fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

/// One turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Prompt(String),
    Verify(Box<Change>),
    /// Review a task's worktree as it is, without its writer.
    Review,
}

/// A change to verify. Every revision was resolved when the request was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub root: PathBuf,
    pub head: Sha,
    pub base: Sha,
    pub trusted: Trusted,
    pub repository: Option<String>,
    pub pull: Option<u64>,
    pub base_branch: Option<String>,
    pub merge_queue: bool,
    /// What its author says it does.
    pub claim: Option<String>,
    pub fresh: bool,
    pub previous: Option<Record>,
    /// The dollars that the gate has counted for the pull request, cancelled runs included.
    #[serde(default)]
    pub spent: f64,
    pub preview: Option<String>,
    pub record_file: Option<PathBuf>,
    pub artifacts_dir: Option<PathBuf>,
    /// The store that holds `head`, if that is a snapshot of the working tree. A queued turn keeps
    /// it in the agent's folder.
    #[serde(skip)]
    pub objects: Option<ObjectStore>,
}

impl Change {
    /// Git in the change's repository. It can read `head`, and adds nothing to the repository.
    pub fn git(&self) -> Result<Git> {
        let store = self.objects.clone().map_or_else(ObjectStore::temporary, Ok)?;
        Git::at(&self.root).with_store(&store)
    }
}

impl Change {
    /// The gate's total, as it applies to this agent. The total can include estimates for runs
    /// that left no figure, and those must not stop an agent that never reports a cost.
    pub fn spent_with(&self, options: &AgentOptions) -> f64 {
        let reports_cost = options.kind() == AgentKind::Claude && options.relay.is_none();
        if reports_cost { self.spent } else { 0.0 }
    }
}

pub struct FollowUp {
    pub request: Request,
    pub preempt: bool,
    pub options: AgentOptions,
    /// What `options` leaves out goes back to its default, rather than staying as it was.
    pub reset_options: bool,
    /// The caller will wait for this turn.
    pub wait: bool,
}

impl AgentOptions {
    pub fn kind(&self) -> AgentKind {
        self.agent.unwrap_or_default()
    }

    /// A record's `agent`.
    pub fn name(&self) -> String {
        if self.relay.is_some() { super::murmur::NAME.into() } else { word(self.kind()) }
    }

    pub fn sandboxed(&self) -> bool {
        self.sandbox.unwrap_or(true)
    }

    /// `self`, with its gaps filled from `earlier`. One vendor's model means nothing to another.
    pub fn over(self, earlier: Self) -> Self {
        let same = self.agent.is_none_or(|kind| kind == earlier.kind());
        Self {
            agent: self.agent.or(earlier.agent),
            agent_command: self.agent_command.or(earlier.agent_command.filter(|_| same)),
            agent_persona: self.agent_persona.or(earlier.agent_persona),
            model: self.model.or(earlier.model.filter(|_| same)),
            reasoning_effort: self.reasoning_effort.or(earlier.reasoning_effort.filter(|_| same)),
            sandbox: self.sandbox.or(earlier.sandbox),
            relay: earlier.relay,
            second_vendor: self.second_vendor,
        }
    }

    /// Refuses, by name, what the chosen local agent cannot honour.
    pub fn check_local(&self) -> Result<()> {
        use AgentKind::{Claude, Codex, Command};
        let (kind, effort) = (self.kind(), self.reasoning_effort);
        let idle = kind == AgentKind::None;
        let unhonoured = [
            ("agent-command", self.agent_command.is_some() && kind != Command),
            ("agent-persona", self.agent_persona.is_some() && idle),
            ("model", self.model.is_some() && idle),
            ("reasoning-effort", effort.is_some() && idle),
            ("reasoning-effort none", effort == Some(Effort::None) && kind == Claude),
            ("reasoning-effort max", effort == Some(Effort::Max) && kind == Codex),
        ];
        if let Some((flag, _)) = unhonoured.iter().find(|(_, given)| *given) {
            return Err(Error::input(
                format!("`--agent {}` cannot honour `--{flag}`", word(kind)),
                "leave it out, or choose another agent",
            ));
        }
        match &self.agent_command {
            Some(command) => text::within(MAX_COMMAND, command.len(), "`--agent-command`"),
            None if kind == Command => Err(Error::input(
                "`--agent command` has no command to run",
                "give one with `--agent-command`",
            )),
            None => Ok(()),
        }
    }
}
