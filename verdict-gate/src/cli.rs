//! The command line: each command keeps its own flags, outputs and secrets.

use clap::{Parser, Subcommand};
use proofrun_core::Result;
use proofrun_core::agent::flags::API_KEY;
use proofrun_core::cli::{App, Exit, Output, Outputs, SecretInput};

use crate::tools::{commit, doctor, hook, init, page, schema, status};
use crate::{gate, plan};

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
    /// Link a record to its uploaded report page. The actions run this.
    Page(page::Page),
    /// List this repository's agents, or show one with its progress, last verdict and spend.
    Status(status::Status),
    /// Write a pinned workflow, a starter policy and a persona. Overwrites nothing.
    Init(init::Init),
    /// Check this machine and this repository, and name the fix for each problem.
    Doctor(doctor::Doctor),
    /// Print the JSON Schema of the policy or of a verdict.
    Schema(schema::Schema),
    /// Commit a task's attested tree, or nothing.
    Commit(commit::Commit),
    /// Install or serve git's hooks: no secret, no unattested task, no push to trunk.
    Hook(hook::Hook),
}

impl App for Cli {
    fn secrets(subcommand: Option<&str>) -> &'static [SecretInput] {
        match subcommand {
            None => gate::SECRETS,
            Some("plan") => plan::SECRETS,
            Some("status") => &[API_KEY],
            Some("doctor") => doctor::SECRETS,
            Some(_) => &[],
        }
    }

    fn outputs(subcommand: Option<&str>) -> &'static [Output] {
        match subcommand {
            None => gate::OUTPUTS,
            Some("plan") => plan::OUTPUTS,
            Some("page") => page::OUTPUTS,
            Some("status") => &status::OUTPUTS,
            Some("init") => &init::OUTPUTS,
            Some("doctor") => &doctor::OUTPUTS,
            Some("commit") => &commit::OUTPUTS,
            Some(_) => &[],
        }
    }

    fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        match self.command {
            None => gate::run(&self.gate, outputs),
            Some(Command::Plan(args)) => plan::run(&args, outputs),
            Some(Command::Page(page)) => page.run(outputs),
            Some(Command::Status(status)) => status.run(outputs),
            Some(Command::Init(init)) => init.run(outputs),
            Some(Command::Doctor(doctor)) => doctor.run(outputs),
            Some(Command::Schema(schema)) => schema.run(),
            Some(Command::Commit(commit)) => commit.run(outputs),
            Some(Command::Hook(hook)) => hook.run(),
        }
    }
}
