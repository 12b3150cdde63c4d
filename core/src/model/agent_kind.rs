//! The kinds of local agent, and all that code outside the drivers knows about each.
//!
//! Flags, the policy, tasks and records share this one enum. To add a driver, add a variant here
//! and write the driver in `spawn/src/driver`. The spellings are stored, so they never change.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

/// The variable that holds the `api-key` input.
pub const API_KEY_VARIABLE: &str = "PROOFRUN_API_KEY";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    #[default]
    Claude,
    Codex,
    Api,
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
    Ultra,
    Persistent,
}

impl Effort {
    /// Whether it is a mode of the Codex CLI, which no API takes as a level, and nor does Murmur.
    pub fn is_codex_mode(self) -> bool {
        matches!(self, Self::Ultra | Self::Persistent)
    }
}

/// Where a vendor's CLI may get its key or login.
pub struct LoginSources {
    /// The variables that may hold a key. The first that is set wins.
    pub keys: [&'static str; 3],
    /// The variables that make the CLI log in by itself.
    pub(crate) delegated: &'static [&'static str],
    /// What a person runs to log in.
    pub command: &'static str,
    /// The variable that names the CLI's folder.
    pub(crate) folder_variable: &'static str,
    /// That folder's default place, under the home folder.
    pub(crate) folder: &'static str,
    /// The file in that folder that holds a person's login.
    pub(crate) file: &'static str,
}

pub const CLAUDE_CLOUDS: [&str; 2] = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"];

pub const CLAUDE: LoginSources = LoginSources {
    keys: [API_KEY_VARIABLE, "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
    delegated: &[CLAUDE_CLOUDS[0], CLAUDE_CLOUDS[1], "ANTHROPIC_AUTH_TOKEN"],
    command: "claude auth login",
    folder_variable: "CLAUDE_CONFIG_DIR",
    folder: ".claude",
    file: ".credentials.json",
};

pub const CODEX: LoginSources = LoginSources {
    keys: [API_KEY_VARIABLE, "CODEX_API_KEY", "OPENAI_API_KEY"],
    delegated: &[],
    command: "codex login",
    folder_variable: "CODEX_HOME",
    folder: ".codex",
    file: "auth.json",
};

impl AgentKind {
    /// Where it finds its login, if it is a vendor's CLI.
    pub fn login(self) -> Option<&'static LoginSources> {
        match self {
            Self::Claude => Some(&CLAUDE),
            Self::Codex => Some(&CODEX),
            Self::Api | Self::Command | Self::None => None,
        }
    }

    /// The vendor that reviews a high risk in this one's work. `codex` and `api` count as one
    /// vendor, since OPENAI_BASE_URL sends both to the same server.
    pub fn other_vendor(self) -> Option<Self> {
        match self {
            Self::Claude => Some(Self::Codex),
            Self::Codex | Self::Api => Some(Self::Claude),
            Self::Command | Self::None => None,
        }
    }

    /// Whether it says what its turns cost.
    pub fn reports_cost(self) -> bool {
        self == Self::Claude
    }

    pub fn supports(self, effort: Effort) -> bool {
        match self {
            Self::Claude => effort != Effort::None && !effort.is_codex_mode(),
            Self::Codex => effort != Effort::None,
            Self::Api => !effort.is_codex_mode(),
            Self::Command => true,
            Self::None => false,
        }
    }

    /// Whether it has no default model, so that a flag or a persona must name one.
    pub fn needs_model(self) -> bool {
        self == Self::Api
    }

    /// The kinds that ask a vendor's model. A policy may name these for a task.
    fn vendors() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied().filter(|kind| kind.other_vendor().is_some())
    }

    /// Parses a flag that takes any agent that can answer, which is every kind but `none`.
    pub fn answering_parser() -> impl TypedValueParser<Value = Self> {
        let kinds = Self::value_variants().iter().filter(|kind| **kind != Self::None);
        PossibleValuesParser::new(kinds.filter_map(Self::to_possible_value))
            .try_map(|name| Self::from_str(&name, true))
    }
}

/// The word that a person types for an enum's value.
pub fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn vendor_names() -> Vec<String> {
    AgentKind::vendors().map(word).collect()
}

/// Reads a policy key that names a vendor, in any letter case.
pub(super) fn vendor<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AgentKind, D::Error> {
    let name = String::deserialize(deserializer)?;
    AgentKind::vendors().find(|kind| word(*kind).eq_ignore_ascii_case(&name)).ok_or_else(|| {
        D::Error::custom(format!("`{name}` is not one of {}", vendor_names().join(", ")))
    })
}

pub(super) fn vendor_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "enum": vendor_names()})
}
