//! Which pull request, on which GitHub, as which verifier: what the gate and the plan share.

use std::time::Duration;

use proofrun_core::cli::SecretInput;
use proofrun_core::cli::actions::Event;
use proofrun_core::model::Slug;
use proofrun_core::{Error, Result};

use crate::decide::trigger::{Kind, Trigger};
use crate::github::{API_VERSION, GitHub};

/// GitHub ends a job after six hours.
const MAX_WAIT: Duration = Duration::from_secs(6 * 60 * 60);
pub const DEFAULT_NAME: &str = "proofrun";

pub const GITHUB_TOKEN: SecretInput = SecretInput {
    name: "github-token",
    env: "GITHUB_TOKEN",
    help: "The token that reads the pull request and, in the gate, writes the status and the comment",
    default: Some("${{ github.token }}"),
};

#[derive(clap::Args)]
pub struct Target {
    /// The verifier's name, which is its status's too. A second verifier needs its own
    #[arg(long, default_value = DEFAULT_NAME)]
    pub name: Slug,
    /// The pull request's number, where the event does not give one
    #[arg(long, value_name = "NUMBER")]
    pub pull: Option<u64>,
    /// How long one call to GitHub may take, with its retries and rate-limit waits
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration)]
    github_timeout: Duration,
    /// The version of GitHub's REST API to ask for
    #[arg(long, value_name = "DATE", default_value = API_VERSION)]
    github_api_version: String,
}

pub fn duration(raw: &str) -> Result<Duration> {
    let parsed =
        humantime::parse_duration(&raw.to_lowercase()).ok().filter(|wait| *wait <= MAX_WAIT);
    parsed.ok_or_else(|| {
        Error::input(
            format!("{raw:?} is not a time of at most 6 hours"),
            "write it like `90s` or `10m`",
        )
    })
}

impl Target {
    /// `None` outside a workflow, unless a pull request was named.
    pub fn trigger(&self) -> Result<Option<Trigger>> {
        let event = Event::load()?.as_ref().map(Trigger::read).transpose()?;
        let Some(pull) = self.pull else { return Ok(event) };
        let trigger = event.unwrap_or(Trigger { kind: Kind::Manual, ..Trigger::default() });
        if let Some(other) = trigger.pull.filter(|other| *other != pull) {
            let message = format!("`pull` is {pull}, but the event is about pull request {other}");
            return Err(Error::input(message, "leave `pull` out"));
        }
        Ok(Some(Trigger { pull: Some(pull), ..trigger }))
    }

    pub fn connect(&self) -> Result<GitHub> {
        GitHub::from_env(&self.github_api_version, self.github_timeout)
    }
}
