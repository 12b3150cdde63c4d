//! The flags of `doctor`, which every topic gets.

use clap::{Args, ValueEnum};
use proofrun_core::agent::flags::BackendArgs;
use proofrun_core::cli::Switch;
use proofrun_core::model::Slug;
use proofrun_core::model::agent_kind::AgentKind;

use crate::gate::target::DEFAULT_NAME;

#[derive(Args)]
pub struct Doctor {
    /// The local agent to check. Default: claude
    #[arg(long, conflicts_with = "workspace")]
    pub(super) agent: Option<AgentKind>,
    /// The sandbox to try
    #[arg(long, value_name = "MODE", default_value = "true", value_parser = ["true", "files"])]
    pub(super) sandbox: String,
    /// The verifier's name, which is the status that the default branch should require
    #[arg(long, default_value = DEFAULT_NAME)]
    pub(super) name: Slug,
    /// Also run the policy's build, seed, setup and checks, and say what would make them faster
    #[arg(long, value_name = "BOOL", default_value = "false")]
    run: Switch,
    /// Examine only this topic. It can be repeated
    #[arg(long, value_name = "TOPIC")]
    only: Vec<Topic>,
    #[command(flatten)]
    pub(super) backend: BackendArgs,
}

/// In the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Topic {
    Git,
    Sandbox,
    Agent,
    Guards,
    Policy,
    Scripts,
    Personas,
    Workflow,
    Protection,
}

impl Doctor {
    pub(super) fn wants(&self, topic: Topic) -> bool {
        let by_default = if topic == Topic::Scripts { self.run } else { self.only.is_empty() };
        by_default || self.only.contains(&topic)
    }
}
