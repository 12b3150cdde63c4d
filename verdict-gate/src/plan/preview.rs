//! Finding a change's preview, and waiting until it answers.

use std::thread;
use std::time::{Duration, Instant};

use proofrun_core::cli::{SecretInput, log};
use proofrun_core::http;
use proofrun_core::model::Sha;
use proofrun_core::model::policy::Policy;
use proofrun_core::preview::PreviewClient;
use proofrun_core::secrets::PREVIEW_HEADERS;
use proofrun_core::{Cause, Error, Result};
use url::Url;

use crate::gate::target::duration;
use crate::github::GitHub;
use crate::github::types::DeploymentState;

const MAX_URL: usize = 2048;
const DEPLOYMENT: &str = "deployment";

pub const HEADERS: SecretInput = SecretInput {
    name: "preview-headers",
    env: PREVIEW_HEADERS,
    help: "The headers that a protected preview needs, one `Name: value` to a line",
    default: None,
};

/// What is awaited, or why it is not there yet.
type Awaited<T> = Result<T, String>;

#[derive(clap::Args)]
pub struct Preview {
    /// The address of this change's preview, or `deployment` to wait for its GitHub deployment
    #[arg(long, value_name = "URL", value_parser = source)]
    preview_url: Option<String>,
    /// With `deployment`, the environment to wait for. By default, the change's newest deployment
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

    /// The preview's address, once the policy's `health` answers there and its `version` is `head`.
    pub fn wait(&self, github: &GitHub, head: &Sha, policy: &Policy) -> Result<Option<String>> {
        let Some(source) = self.preview_url.as_deref() else { return Ok(None) };
        let client = PreviewClient::from_env()?;
        let look = || {
            let url = match source {
                DEPLOYMENT => self.deployed(github, head, policy)?,
                url => Ok(url.to_owned()),
            };
            match url {
                Ok(url) => Ok(probe(&client, &url, head, policy)?.map(|()| url)),
                Err(why) => Ok(Err(why)),
            }
        };
        self.poll(look).map(Some)
    }

    fn deployed(&self, github: &GitHub, head: &Sha, policy: &Policy) -> Result<Awaited<String>> {
        let about = |what: &str| format!("the deployment of {} {what}", head.short());
        let broken = |what: &str| {
            let message = format!("the preview is not ready: {}", about(what));
            Error::new(Cause::Setup, message, "fix the deployment, then re-run all jobs")
        };
        let Some(deployment) = github.deployment(head, self.preview_environment.as_deref())? else {
            return Ok(Err(format!("{} has no deployment", head.short())));
        };
        let statuses = &deployment.statuses;
        let succeeded = statuses.iter().any(|status| status.state == DeploymentState::Success);
        let why_not = match statuses.first().map(|status| status.state) {
            Some(DeploymentState::Failure) => return Err(broken("failed")),
            None | Some(DeploymentState::InProgress) => "is in progress",
            Some(DeploymentState::Inactive) if deployment.transient_environment || !succeeded => {
                "was destroyed"
            }
            // GitHub marks a deployment inactive when a later one to its environment succeeds. Its
            // address may then serve either commit, and only `version` can tell which.
            Some(DeploymentState::Inactive) if policy.version.is_none() => {
                "is inactive, and the policy has no `version` to show what its address now serves"
            }
            Some(DeploymentState::Success | DeploymentState::Inactive) => {
                let mut urls = statuses.iter().filter_map(|it| it.environment_url.as_deref());
                let url = urls.find(|url| !url.is_empty());
                return address(url.ok_or_else(|| broken("has no `environment_url`"))?).map(Ok);
            }
        };
        Ok(Err(about(why_not)))
    }

    fn poll<T>(&self, look: impl Fn() -> Result<Awaited<T>>) -> Result<T> {
        let (started, mut said) = (Instant::now(), String::new());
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
                    "check the deployment and the policy's `health` and `version`, or raise `preview-timeout`",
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

fn probe(client: &PreviewClient, url: &str, head: &Sha, policy: &Policy) -> Result<Awaited<()>> {
    let answer = match (client.get(&format!("{url}{}", policy.health))?, &policy.version) {
        (Ok(_), Some(path)) => client.prints_commit(&format!("{url}{path}"), head)?,
        (health, _) => health.map(drop),
    };
    Ok(answer.map_err(|why| why.to_string()))
}
