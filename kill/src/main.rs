//! Ends an agent and every process that it started.

use std::process::ExitCode;

use clap::Parser;
use proofrun_core::Result;
use proofrun_core::agent::flags::{API_KEY, BackendArgs};
use proofrun_core::cli::{self, App, Exit, Output, Outputs, SecretInput, Switch, log};
use proofrun_core::model::Slug;

/// Ends an agent and every process that it started
#[derive(Parser)]
#[command(name = "proofrun-kill")]
struct Kill {
    /// The agent's name
    #[arg(long)]
    slug: Slug,
    /// Succeed even if there is no such agent
    #[arg(long, value_name = "BOOL", default_value = "true")]
    tolerate_missing: Switch,
    #[command(flatten)]
    backend: BackendArgs,
}

impl App for Kill {
    fn secrets(_: Option<&str>) -> &'static [SecretInput] {
        &[API_KEY]
    }

    fn outputs(_: Option<&str>) -> &'static [Output] {
        &[]
    }

    fn run(self, _: &mut Outputs) -> Result<Exit> {
        let slug = &self.slug;
        if self.backend.open()?.kill(slug)? {
            log::say(&format!("Agent `{slug}` has ended."));
            return Ok(Exit::Yes);
        }
        log::say(&format!("There is no agent `{slug}`."));
        Ok(if self.tolerate_missing { Exit::Yes } else { Exit::No })
    }
}

fn main() -> ExitCode {
    cli::main::<Kill>()
}
