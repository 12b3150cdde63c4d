//! How Claude Code logs in: with a key, through a gateway or a cloud, or as the person.

use std::path::PathBuf;

use proofrun_core::Result;
use proofrun_core::agent::request::AgentOptions;
use proofrun_core::model::agent_kind::{CLAUDE, CLAUDE_CLOUDS};
use proofrun_core::os::env;
use proofrun_core::secrets::Secret;

use crate::driver::errors;
use crate::driver::key::{Key, KeyRules};
use crate::driver::vendor::{ANTHROPIC, OPENAI};

pub const NAME: &str = "Claude Code";
const KEY: KeyRules = KeyRules {
    recipient: NAME,
    variables: &CLAUDE.keys,
    address_variable: "ANTHROPIC_BASE_URL",
    own: &ANTHROPIC,
    foreign: &OPENAI,
};
const CLOUD_PREFIXES: [&str; 4] = ["AWS_", "GOOGLE_", "CLOUD_ML_", "CLAUDE_CODE_USE_"];

pub enum Login {
    /// A key, with the variable that tells the CLI which kind of key it is.
    Key(Secret, &'static str),
    /// A gateway's bearer token.
    Gateway,
    /// Bedrock or Vertex.
    Cloud,
    /// The folder with the person's own login.
    Stored(PathBuf),
}

impl Login {
    pub fn find(options: &AgentOptions) -> Result<Self> {
        let delegated = CLAUDE.delegated_to();
        if delegated.is_some_and(|name| CLAUDE_CLOUDS.contains(&name)) {
            return Ok(Self::Cloud);
        }
        if let Some(Key { secret, variable }) = KEY.find(options)? {
            let is_subscription =
                variable == "CLAUDE_CODE_OAUTH_TOKEN" || secret.expose().starts_with("sk-ant-oat");
            let descriptor = if is_subscription {
                "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR"
            } else {
                "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR"
            };
            return Ok(Self::Key(secret, descriptor));
        }
        if delegated.is_some() {
            return Ok(Self::Gateway);
        }
        let folder = CLAUDE.stored().and_then(|file| Some(file.parent()?.to_owned()));
        folder.map(Self::Stored).ok_or_else(|| errors::no_key(NAME, CLAUDE.command))
    }

    pub fn key(&self) -> Option<&Secret> {
        match self {
            Self::Key(key, _) => Some(key),
            Self::Gateway | Self::Cloud | Self::Stored(_) => None,
        }
    }

    /// The variables that the CLI needs in order to log in this way.
    pub fn variables(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if self.inherits(&name)
                && let Some(value) = env(&name)
            {
                variables.push((name, value));
            }
        }
        match self {
            Self::Key(_, descriptor) => variables.push(((*descriptor).into(), "3".into())),
            Self::Stored(folder) => {
                let name = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
                variables.push((name.into(), folder.display().to_string()));
            }
            Self::Gateway | Self::Cloud => {}
        }
        variables
    }

    fn inherits(&self, name: &str) -> bool {
        let is_for_cloud = name == "HOME" || CLOUD_PREFIXES.iter().any(|it| name.starts_with(it));
        (name.starts_with("ANTHROPIC_") && name != "ANTHROPIC_API_KEY")
            || name == "CLAUDE_CODE_MAX_RETRIES"
            || (matches!(self, Self::Cloud) && is_for_cloud)
    }
}
