//! What an agent is, and what it is asked. Both are stored, so new fields need defaults.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::git::trusted::Trusted;
use crate::git::{Git, ObjectStore};
use crate::model::agent_kind::{AgentKind, Effort, word};
use crate::model::message::Message;
use crate::model::network::{Endpoint, Hosts};
use crate::model::record::Record;
pub use crate::model::sandbox_mode::SandboxMode;
use crate::model::task::Task;
use crate::model::{Sha, Slug, text};
use crate::{Error, Result};

/// The `agent` in a record whose verdict came from Murmur.
pub const MURMUR: &str = "murmur";
/// The bytes left for earlier checks in Murmur's longest argument, after the request for a verdict.
const MAX_EARLIER_CHECKS: usize = 28_000;
/// The most that a command may be, well within what Linux passes as one argument.
pub const MAX_COMMAND: usize = 64 * 1024;

/// An agent's settings. They are fixed when it is spawned, apart from `options` and a task's follow-ups.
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
    /// The policy's `sandbox.hosts` when it was spawned, for a prompt that finds the repository gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Hosts>,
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
    /// The model, by its vendor's name for it. `--agent api` needs one
    #[arg(long)]
    pub model: Option<String>,
    /// How hard the model thinks. `claude` and `codex` have no `none`, and only `codex` has `ultra` and `persistent`
    #[arg(long, value_name = "LEVEL")]
    pub reasoning_effort: Option<Effort>,
    /// `true` gives each run its own namespaces, `files` uses Landlock alone, and `false` is no sandbox. Default: true
    #[arg(long, value_name = "MODE")]
    pub sandbox: Option<SandboxMode>,
    /// What runs may reach besides the policy's `sandbox.services`, such as `localhost:5432`
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Endpoint>,
    /// If this is set, the driver is Murmur, and `agent` is not used.
    #[arg(skip)]
    #[serde(rename = "relay", skip_serializing_if = "Option::is_none")]
    pub murmur: Option<Box<MurmurDriver>>,
    /// `PROOFRUN_API_KEY` is another vendor's, so this agent must not send it to its own.
    #[arg(skip)]
    #[serde(skip)]
    pub second_vendor: bool,
}

/// The agent on Murmur that a local evaluation asks for its verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MurmurDriver {
    /// The request for a verdict.
    pub prompt: String,
    /// What the agent on Murmur is spawned with.
    pub settings: Settings,
    pub target: Target,
    pub slug: Slug,
    #[serde(rename = "opening")]
    pub delivery: Delivery,
}

/// How the first question reaches an agent on Murmur.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Delivery {
    Spawn { force_new: bool },
    FollowUp { preempt: bool },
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

/// What an agent is asked to do in one turn.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    pub fresh: bool,
    pub previous: Option<Record>,
    /// The dollars that the gate has counted for the pull request, cancelled runs included.
    #[serde(default)]
    pub spent: f64,
    /// The dollars that the gate assumes for jobs that left no word of their cost.
    #[serde(default)]
    pub estimated: f64,
    /// The ids of the proven failures that a person has accepted.
    #[serde(default)]
    pub accepted_failures: Vec<String>,
    pub preview: Option<String>,
    pub record_file: Option<PathBuf>,
    pub artifacts_dir: Option<PathBuf>,
    /// The workflow run that asked, on whose page the artifacts will be.
    #[serde(default)]
    pub workflow_run: Option<u64>,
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

    /// The gate's total and its estimate, as they apply to this agent. Both can include runs that
    /// left no figure, and those must not stop an agent that never reports a cost.
    pub fn spent_with(&self, options: &AgentOptions) -> (f64, f64) {
        let reports_cost = options.kind().reports_cost() && options.murmur.is_none();
        if reports_cost { (self.spent, self.estimated) } else { (0.0, 0.0) }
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

impl Settings {
    /// A local agent's settings for `follow_up` and the turns after it, unless it must be refused.
    pub fn after(&self, follow_up: &FollowUp) -> Result<Self> {
        let mut settings = self.clone();
        if let Request::Verify(change) = &follow_up.request {
            settings.root = Some(change.root.clone());
            settings.trusted = change.trusted.clone();
        }
        self.check_writer(&follow_up.options)?;
        let earlier =
            if follow_up.reset_options { AgentOptions::default() } else { self.options.clone() };
        settings.options = follow_up.options.clone().over(earlier);
        if let Some(persona) = &follow_up.options.agent_persona {
            settings.trusted.persona(persona, settings.options.sandbox_mode())?;
        }
        settings.options.check_local()?;
        settings.check_request(&follow_up.request)?;
        Ok(settings)
    }

    /// Refuses a turn that an agent with these settings cannot take.
    pub fn check_request(&self, request: &Request) -> Result<()> {
        let has_no_agent = self.options.kind() == AgentKind::None;
        let (message, help) = match (&self.task, request) {
            (None, Request::Review) => ("there is nothing to send", "give `--prompt` or `--head`"),
            (None, Request::Prompt(_)) if has_no_agent => (
                "`--agent none` cannot answer a prompt",
                "choose an agent or, to verify a change, add `--base`",
            ),
            (Some(_), Request::Verify(_)) => (
                "a task reviews its own worktree, and no other commit",
                "give `--prompt` for the writer or, to review the worktree again, only `--slug`",
            ),
            (Some(_), _) if has_no_agent => {
                ("`--agent none` cannot write a change", "choose an agent")
            }
            // A copy takes the prompt, which checks the limit on the task's size.
            (Some(task), Request::Prompt(prompt)) => return task.clone().follow_up(prompt),
            (None, _) | (Some(_), Request::Review) => return Ok(()),
        };
        Err(Error::input(message, help))
    }

    /// Refuses a new writer for a task. The reviewer was chosen to differ from the first writer, so
    /// a new one could have a vendor review its own work.
    fn check_writer(&self, follow_up: &AgentOptions) -> Result<()> {
        let writer = self.options.kind();
        if self.task.is_none() || follow_up.agent.is_none_or(|agent| agent == writer) {
            return Ok(());
        }
        let message = format!("a task keeps its writer, which is {}", word(writer));
        Err(Error::input(message, "leave out `--agent`, or start another task"))
    }
}

impl MurmurDriver {
    /// The first question, with what the checks of earlier verdicts do on this commit.
    pub fn prompt_with(&self, earlier: &str) -> String {
        let earlier = text::shorten(earlier, MAX_EARLIER_CHECKS);
        format!("{}\n\n{earlier}", self.prompt).trim_end().to_owned()
    }
}

impl AgentOptions {
    pub fn kind(&self) -> AgentKind {
        self.agent.unwrap_or_default()
    }

    /// A record's `agent`.
    pub fn name(&self) -> String {
        if self.murmur.is_some() { MURMUR.into() } else { word(self.kind()) }
    }

    pub fn sandbox_mode(&self) -> SandboxMode {
        self.sandbox.unwrap_or_default()
    }

    /// Fills the gaps in `self` from `earlier`. A model, effort or command is not carried over to
    /// another kind of agent.
    pub fn over(self, earlier: Self) -> Self {
        let same = self.agent.is_none_or(|kind| kind == earlier.kind());
        Self {
            agent: self.agent.or(earlier.agent),
            agent_command: self.agent_command.or(earlier.agent_command.filter(|_| same)),
            agent_persona: self.agent_persona.or(earlier.agent_persona),
            model: self.model.or(earlier.model.filter(|_| same)),
            reasoning_effort: self.reasoning_effort.or(earlier.reasoning_effort.filter(|_| same)),
            sandbox: self.sandbox.or(earlier.sandbox),
            services: if self.services.is_empty() { earlier.services } else { self.services },
            murmur: earlier.murmur,
            second_vendor: self.second_vendor,
        }
    }

    /// Refuses, by name, what the chosen local agent cannot honour.
    pub fn check_local(&self) -> Result<()> {
        let kind = self.kind();
        let no_agent = kind == AgentKind::None;
        let effort = self.reasoning_effort.filter(|effort| !kind.supports(*effort));
        let effort_flag = format!("reasoning-effort {}", effort.map(word).unwrap_or_default());
        let unhonoured = [
            ("agent-command", self.agent_command.is_some() && kind != AgentKind::Command),
            ("agent-persona", self.agent_persona.is_some() && no_agent),
            ("model", self.model.is_some() && no_agent),
            ("reasoning-effort", effort.is_some() && no_agent),
            (&effort_flag, effort.is_some()),
        ];
        let who = format!("`--agent {}`", word(kind));
        refuse_flags(&who, &unhonoured, "leave it out, or choose another agent")?;
        match &self.agent_command {
            Some(command) => text::within(MAX_COMMAND, command.len(), "`--agent-command`"),
            None if kind == AgentKind::Command => Err(Error::input(
                "`--agent command` has no command to run",
                "give one with `--agent-command`",
            )),
            None => Ok(()),
        }
    }
}

/// Refuses the first of `flags` that was given, since `who` cannot honour it.
pub fn refuse_flags(who: &str, flags: &[(&str, bool)], help: &str) -> Result<()> {
    match flags.iter().find(|(_, given)| *given) {
        Some((flag, _)) => Err(Error::input(format!("{who} cannot honour `--{flag}`"), help)),
        None => Ok(()),
    }
}
