//! Finding a change's preview, and waiting until it answers.

use std::thread;
use std::time::{Duration, Instant};

use proofrun_core::cli::log;
use proofrun_core::http::{self, Http, Request};
use proofrun_core::model::Sha;
use proofrun_core::{Cause, Error, Result};
use url::Url;

use crate::gate::target::duration;
use crate::github::GitHub;
use crate::github::types::DeploymentState;

const MAX_URL: usize = 2048;
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const DEPLOYMENT: &str = "deployment";

#[derive(clap::Args)]
pub struct Preview {
    /// The address of this change's preview, or `deployment` to wait for the head's GitHub deployment
    #[arg(long, value_name = "URL", value_parser = source)]
    preview_url: Option<String>,
    /// With `deployment`, the environment to wait for. By default, the head's newest deployment
    #[arg(long, value_name = "NAME")]
    preview_environment: Option<String>,
    /// How long to wait for the preview to be deployed and to answer on the policy's `health` path
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    preview_timeout: Duration,
}

fn source(raw: &str) -> Result<String> {
    if raw.eq_ignore_ascii_case(DEPLOYMENT) { Ok(DEPLOYMENT.into()) } else { address(raw) }
}

/// The address must be plain, because checks append paths to it and reports show it.
fn address(raw: &str) -> Result<String> {
    let is_plain = |url: Url| {
        let has_login = !url.username().is_empty() || url.password().is_some();
        !has_login && url.query().is_none() && url.fragment().is_none()
    };
    if raw.len() > MAX_URL || http::origin(raw).is_err() || !Url::parse(raw).is_ok_and(is_plain) {
        let help = "give an http:// or https:// address with no login, query or fragment, or the word `deployment`";
        return Err(Error::input("the preview's address is not a plain URL", help));
    }
    Ok(raw.trim_end_matches('/').to_owned())
}

impl Preview {
    pub fn is_wanted(&self) -> bool {
        self.preview_url.is_some()
    }

    /// The preview's address, once `health` answers there.
    pub fn wait(&self, github: &GitHub, head: &Sha, health: &str) -> Result<Option<String>> {
        let (started, http) = (Instant::now(), Http::default());
        let url = match self.preview_url.as_deref() {
            None => return Ok(None),
            Some(DEPLOYMENT) => self.poll(started, || self.deployed(github, head))?,
            Some(url) => url.to_owned(),
        };
        let health = format!("{url}{health}");
        self.poll(started, || {
            let request = Request {
                method: "GET",
                url: &health,
                headers: &[],
                body: None,
                timeout: PROBE_TIMEOUT,
            };
            Ok(match http.send(&request) {
                Ok(response) if (200..300).contains(&response.status) => Ok(Some(url.clone())),
                Ok(response) => Err(format!("{health} answers {}", response.status)),
                Err(error) => Err(error.message),
            })
        })
    }

    fn deployed(&self, github: &GitHub, head: &Sha) -> Result<Result<String, String>> {
        let commit = head.short();
        let broken = |what: &str| {
            Error::new(
                Cause::Setup,
                format!("the deployment of {commit} {what}"),
                "fix the deployment, then re-run this job",
            )
        };
        let Some(status) = github.deployment(head, self.preview_environment.as_deref())? else {
            return Ok(Err(format!("{commit} has no deployment")));
        };
        match (status.state, status.environment_url.as_deref()) {
            (DeploymentState::Success, None | Some("")) => Err(broken("has no `environment_url`")),
            (DeploymentState::Success, Some(url)) => address(url).map(Ok),
            (DeploymentState::Failure, _) => Err(broken("failed")),
            (DeploymentState::Inactive, _) => {
                Ok(Err(format!("the deployment of {commit} is inactive")))
            }
            (DeploymentState::InProgress, _) => {
                Ok(Err(format!("the deployment of {commit} is in progress")))
            }
        }
    }

    /// `look` gives what is awaited, or says why it is not there yet.
    fn poll<T>(&self, started: Instant, look: impl Fn() -> Result<Result<T, String>>) -> Result<T> {
        let mut said = String::new();
        loop {
            let why = match look()? {
                Ok(found) => return Ok(found),
                Err(why) => why,
            };
            let left = self.preview_timeout.saturating_sub(started.elapsed());
            if left.is_zero() {
                let message = format!(
                    "the preview was not ready within {}: {why}",
                    humantime::format_duration(self.preview_timeout)
                );
                return Err(Error::new(
                    Cause::Timeout,
                    message,
                    "check the deployment and the policy's `health`, or raise `preview-timeout`",
                ));
            }
            if why != said {
                log::say(&format!("Waiting for the preview: {why}"));
                said = why;
            }
            thread::sleep(
                (started.elapsed() / 4)
                    .clamp(Duration::from_millis(250), Duration::from_secs(15))
                    .min(left),
            );
        }
    }
}
