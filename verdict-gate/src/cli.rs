//! The command line: each command keeps its own flags, outputs and secrets.

use clap::{Parser, Subcommand};
use proofrun_core::Result;
use proofrun_core::console::{App, Exit, Output, Outputs, SecretInput};

use crate::commands::{gate, plan};

/// Report a record on its pull request, and merge what passed.
#[derive(Parser)]
#[command(name = "proofrun-verdict-gate", args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    gate: gate::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Read the event, fetch missing commits and say what to verify.
    Plan(plan::Args),
}

impl App for Cli {
    fn secrets(subcommand: Option<&str>) -> &'static [SecretInput] {
        match subcommand {
            None => gate::SECRETS,
            Some("plan") => plan::SECRETS,
            Some(_) => &[],
        }
    }

    fn outputs(subcommand: Option<&str>) -> &'static [Output] {
        match subcommand {
            None => gate::OUTPUTS,
            Some("plan") => plan::OUTPUTS,
            Some(_) => &[],
        }
    }

    fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        match self.command {
            None => gate::run(&self.gate, outputs),
            Some(Command::Plan(args)) => plan::run(&args, outputs),
        }
    }
}
