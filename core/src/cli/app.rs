//! What a binary declares: its flags, secrets, outputs and exit code.

use serde::Serialize;

use super::outputs::Outputs;
use crate::Result;
use crate::model::record::Standing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Yes = 0,
    No = 1,
    CouldNotTell = 2,
}

impl From<Standing> for Exit {
    fn from(standing: Standing) -> Self {
        match standing {
            Standing::Error => Self::CouldNotTell,
            _ if standing.passes() => Self::Yes,
            _ => Self::No,
        }
    }
}

/// One binary. Its flags are its action's inputs.
pub trait App: clap::Parser {
    /// The inputs that reach it only through the environment.
    fn secrets(subcommand: Option<&str>) -> &'static [SecretInput];
    fn outputs(subcommand: Option<&str>) -> &'static [Output];
    fn run(self, outputs: &mut Outputs) -> Result<Exit>;
}

#[derive(Clone, Copy, Serialize)]
pub struct Output {
    pub name: &'static str,
    pub help: &'static str,
}

/// An action input that is an environment variable rather than a flag.
#[derive(Clone, Copy, Serialize)]
pub struct SecretInput {
    pub name: &'static str,
    pub env: &'static str,
    pub help: &'static str,
    /// An Actions expression.
    pub default: Option<&'static str>,
}
