//! What a binary says of itself when given `--describe`.

use std::path::Path;

use serde::Deserialize;

use crate::Result;
use crate::project::{BINARIES, Run, command};

/// The four binaries, by folder.
pub struct Interfaces(pub Vec<(&'static str, Interface)>);

#[derive(Clone, Default, Deserialize)]
pub struct Interface {
    pub name: String,
    pub about: String,
    pub inputs: Vec<Input>,
    pub secrets: Vec<Secret>,
    pub outputs: Vec<Output>,
    pub subcommands: Vec<Interface>,
}

#[derive(Clone, Deserialize)]
pub struct Input {
    pub name: String,
    pub help: String,
    pub default: Option<String>,
    pub values: Vec<String>,
    pub required: bool,
    pub list: bool,
    pub hidden: bool,
    pub positional: bool,
}

#[derive(Clone, Deserialize)]
pub struct Secret {
    pub name: String,
    pub env: String,
    pub help: String,
    /// An Actions expression.
    pub default: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Output {
    pub name: String,
    pub help: String,
}

impl Interfaces {
    pub fn load(binaries: &Path) -> Result<Self> {
        let describe = |folder| {
            let json =
                command(binaries.join(format!("proofrun-{folder}"))).arg("--describe").read();
            Ok((folder, serde_json::from_str(&json?)?))
        };
        BINARIES.into_iter().map(describe).collect::<Result<_>>().map(Self)
    }

    /// A binary, such as `kill`, or a subcommand, such as `verdict-gate plan`.
    pub fn get(&self, name: &str) -> Result<&Interface> {
        let (binary, subcommand) = name.split_once(' ').unwrap_or((name, ""));
        let binary = self.0.iter().find(|(folder, _)| *folder == binary).map(|(_, found)| found);
        let found = match subcommand {
            "" => binary,
            _ => binary.and_then(|it| it.subcommands.iter().find(|it| it.name == subcommand)),
        };
        Ok(found.ok_or(format!("there is no command `{name}`"))?)
    }
}

impl Interface {
    /// The inputs that people are told about.
    pub fn public_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| !input.hidden)
    }

    pub fn takes(&self, name: &str) -> bool {
        self.inputs.iter().any(|input| input.name == name)
    }
}

impl Input {
    /// Its help, with the values that it may have.
    pub fn description(&self) -> String {
        let mut text = sentence(&self.help);
        if !self.values.is_empty() && self.values != ["true", "false"] {
            text += &format!(" One of `{}`.", self.values.join("`, `"));
        }
        if self.list {
            text += " A list, with one entry a line.";
        }
        text
    }
}

/// clap drops the full stop from a line of help.
pub fn sentence(help: &str) -> String {
    let words = help.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}.", words.trim_end_matches('.'))
}
