//! Where each vendor's CLI may get its key or login.

use std::path::PathBuf;

use crate::os::{env, places};

pub struct Sources {
    /// The first that is set wins.
    pub keys: [&'static str; 3],
    /// Variables that have the CLI log in by itself.
    pub delegated: &'static [&'static str],
    /// What a person runs to log in.
    pub command: &'static str,
    folder_variable: &'static str,
    folder: &'static str,
    file: &'static str,
}

pub const CLAUDE_CLOUDS: [&str; 2] = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"];
pub const CLAUDE_GATEWAY: &str = "ANTHROPIC_AUTH_TOKEN";

pub const CLAUDE: Sources = Sources {
    keys: ["PROOFRUN_API_KEY", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"],
    delegated: &[CLAUDE_CLOUDS[0], CLAUDE_CLOUDS[1], CLAUDE_GATEWAY],
    command: "claude auth login",
    folder_variable: "CLAUDE_CONFIG_DIR",
    folder: ".claude",
    file: ".credentials.json",
};

pub const CODEX: Sources = Sources {
    keys: ["PROOFRUN_API_KEY", "CODEX_API_KEY", "OPENAI_API_KEY"],
    delegated: &[],
    command: "codex login",
    folder_variable: "CODEX_HOME",
    folder: ".codex",
    file: "auth.json",
};

impl Sources {
    /// The file that holds the person's own login, if there is one.
    pub fn stored(&self) -> Option<PathBuf> {
        let folder = env(self.folder_variable).map(PathBuf::from);
        let folder = folder.or_else(|| Some(places::home()?.join(self.folder)))?;
        Some(folder.join(self.file)).filter(|file| file.exists())
    }
}
