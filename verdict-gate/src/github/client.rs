//! One request: its headers, its deadline, rate limits and bounded retries.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use proofrun_core::cli::log;
use proofrun_core::http::{self, Http, Request, Response};
use proofrun_core::os::env;
use proofrun_core::{Cause, Error, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::Call;
use super::failure::{Failure, refusal, refused};

pub const API_VERSION: &str = "2022-11-28";
const GRAPHQL: &str = "/graphql";
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);
const BACKOFF_MS: [u64; 4] = [200, 1000, 3000, 8000];

/// One repository, as one token. It has no `Debug`, so that the token cannot be printed.
#[derive(Clone)]
pub struct GitHub {
    pub(super) http: Http,
    api: String,
    graphql: String,
    repository: String,
    token: String,
    version: String,
    /// For one call, with its retries and waits.
    timeout: Duration,
}

impl GitHub {
    pub fn from_env(version: &str, timeout: Duration) -> Result<Self> {
        Self::open(env("GITHUB_REPOSITORY"), version, timeout)
    }

    pub fn open(repository: Option<String>, version: &str, timeout: Duration) -> Result<Self> {
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        };
        let repository = repository.filter(|full| {
            full.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
        });
        let repository = repository.ok_or_else(|| {
            Error::input("GITHUB_REPOSITORY does not name a repository", "set it to OWNER/NAME")
        })?;
        let token = env("GITHUB_TOKEN").ok_or_else(|| {
            Error::input(
                "there is no GitHub token",
                "pass the `github-token` input, or set GITHUB_TOKEN",
            )
        })?;
        let api = env("GITHUB_API_URL")
            .unwrap_or("https://api.github.com".into())
            .trim_end_matches('/')
            .to_owned();
        // The token goes to one host, even if only one of the two addresses was changed.
        let origin = http::origin(&api)?;
        let graphql = env("GITHUB_GRAPHQL_URL")
            .filter(|url| http::origin(url).is_ok_and(|other| other == origin));
        let graphql = graphql.unwrap_or_else(|| format!("{}/graphql", api.trim_end_matches("/v3")));
        Ok(Self {
            http: Http::default(),
            api,
            graphql,
            repository,
            token: token.trim().into(),
            version: version.into(),
            timeout,
        })
    }

    /// Returns a client that shares these connections and uses another token.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.trim().into(), ..self.clone() }
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn repository(&self) -> &str {
        &self.repository
    }

    pub(super) fn rest(&self, call: &Call<'_>) -> Result<Response, Failure> {
        self.send(&format!("{}/repos/{}{}", self.api, self.repository, call.path), call)
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str, needs: &str) -> Result<T, Failure> {
        Ok(parse(&self.rest(&Call::new("GET", path, needs))?)?)
    }

    /// Sends a GraphQL query whose variables are `$owner`, `$name` and a pull request's `$number`.
    pub(super) fn query_pull(&self, document: &str, number: u64) -> Result<Value, Failure> {
        let (owner, name) = self.repository.split_once('/').unwrap_or_default();
        let variables = json!({"owner": owner, "name": name, "number": number});
        self.graphql(document, &variables, "pull-requests: read")
    }

    /// Returns the reply's `data`. GraphQL reports its errors under HTTP 200.
    pub(super) fn graphql(
        &self,
        document: &str,
        variables: &Value,
        needs: &str,
    ) -> Result<Value, Failure> {
        let body = Some(json!({"query": document, "variables": variables}));
        let call = Call {
            body,
            repeatable: document.starts_with("query"),
            ..Call::new("POST", GRAPHQL, needs)
        };
        let mut reply: Value = parse(&self.send(&self.graphql, &call)?)?;
        // Merge queues have a permission that no workflow can grant, and nothing depends on the entry.
        let matters = |error: &&Value| {
            !error["path"].as_array().is_some_and(|path| path.contains(&json!("mergeQueueEntry")))
        };
        let Some(error) = reply["errors"].as_array().into_iter().flatten().find(matters) else {
            return Ok(reply["data"].take());
        };
        let status = match error["type"].as_str() {
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => 403,
            Some("NOT_FOUND") => 404,
            _ => 422,
        };
        Err(refusal(&call, status, error["message"].as_str().unwrap_or_default(), None))
    }

    fn send(&self, url: &str, call: &Call<'_>) -> Result<Response, Failure> {
        let (deadline, mut backoff) =
            (Instant::now() + self.timeout, BACKOFF_MS.into_iter().map(Duration::from_millis));
        let (body, bearer) =
            (call.body.as_ref().map(Value::to_string), format!("Bearer {}", self.token));
        let headers = [
            ("Authorization", bearer.as_str()),
            ("Accept", call.accept),
            ("X-GitHub-Api-Version", &self.version),
            ("Content-Type", "application/json"),
        ];
        loop {
            let timeout = deadline.saturating_duration_since(Instant::now()).min(ATTEMPT_TIMEOUT);
            let request = Request {
                method: call.method,
                url,
                headers: &headers,
                body: body.as_deref().map(str::as_bytes),
                timeout,
            };
            let (failure, requested) = match self.http.send(&request) {
                Ok(response) if call.path == GRAPHQL && is_limited(&response) => {
                    refused(call, &Response { status: 429, ..response })
                }
                Ok(response) if (200..300).contains(&response.status) => return Ok(response),
                Ok(response) if response.status == 302 && call.is_redirected => {
                    return Ok(response);
                }
                Ok(response) => refused(call, &response),
                Err(error) => (error.into(), None),
            };
            let again = match failure.error.cause {
                // A request that was limited was not carried out.
                Cause::RateLimit => true,
                Cause::Network | Cause::Timeout => call.repeatable,
                _ => false,
            };
            let pause = backoff.next().map(|usual| requested.unwrap_or(usual));
            let Some(pause) = pause.filter(|pause| {
                again && *pause < deadline.saturating_duration_since(Instant::now())
            }) else {
                return Err(failure);
            };
            log::say(&format!("{}; trying again in {:.1} s", failure.error, pause.as_secs_f64()));
            thread::sleep(pause);
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(response: &Response) -> Result<T> {
    serde_json::from_slice(&response.body).map_err(unreadable)
}

pub(super) fn unreadable(why: impl Display) -> Error {
    let message = format!("GitHub's reply cannot be read: {why}");
    Error::new(Cause::Network, message, "check GITHUB_API_URL, then run this again")
}

/// A JSON string's text. Anything else has none.
pub(super) fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// The items of a JSON array. Anything else has none.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// GraphQL reports a spent rate limit under HTTP 200, with REST's headers.
fn is_limited(response: &Response) -> bool {
    let kind = |reply: Value| Some(reply["errors"][0]["type"].as_str()?.starts_with("RATE_LIMIT"));
    parse(response).ok().and_then(kind) == Some(true)
}
