//! A request that failed, in words: GitHub's own reason, and the advice that fits it.

use std::time::{Duration, SystemTime};

use proofrun_core::http::Response;
use proofrun_core::model::text;
use proofrun_core::{Cause, Error};
use serde_json::Value;

use super::call::Call;

/// How GitHub's message starts when a token lacks a permission.
const NO_PERMISSION: &str = "resource not accessible";

/// What GitHub's message has, in lower case, and what to do about it. Most of these come with the
/// status 403, and some also with 422 or as an error of GraphQL.
const OBSTACLES: &[(&[&str], &str)] = &[
    (
        &["ip allow list"],
        "add the runner's address to the IP allow list, or run this job on a runner that is on it",
    ),
    (
        &["saml enforcement", "saml sso"],
        "have the token's owner authorise it for the organisation's single sign-on",
    ),
    (
        &["forbids access via", "oauth app access restrictions"],
        "pass a kind of token that the organisation allows, such as an installed App's",
    ),
    (&["was archived", "is archived"], "unarchive the repository"),
    (
        &["repository has been locked", "repository is locked"],
        "wait for the repository's migration to end, or have an owner unlock it",
    ),
    (&["issue is locked", "conversation is locked"], "unlock the pull request's conversation"),
    (
        &["installation has been suspended"],
        "have an owner unsuspend the App's installation, or pass another token",
    ),
    (&["account was suspended", "account is suspended"], "pass the token of another account"),
    (
        &["actions has been disabled", "actions is disabled"],
        "enable Actions in the repository's settings, or ask GitHub's support if it is enabled there",
    ),
    (&["disabled workflow"], "enable the workflow on the repository's Actions page"),
    (&["without `workflows` permission"], "give the token the permission `workflows: write`"),
    (&["without `workflow` scope"], "give the token the scope `workflow`"),
];

#[derive(Debug)]
pub struct Failure {
    /// Absent if GitHub did not answer.
    pub status: Option<u16>,
    pub error: Error,
}

impl Failure {
    /// The request may have been carried out.
    pub fn is_unsure(&self) -> bool {
        self.status.is_none_or(|status| status >= 500)
    }

    pub fn is_forbidden(&self) -> bool {
        self.status == Some(403) && self.error.cause == Cause::Auth
    }

    /// As opposed to being forbidden for any other reason.
    pub fn lacks_permission(&self) -> bool {
        self.is_forbidden() && self.says(NO_PERMISSION)
    }

    /// Whether GitHub names an obstacle that has nothing to do with the request or a permission.
    pub fn has_obstacle(&self) -> bool {
        help_with_obstacle(&self.error.message).is_some()
    }

    pub fn says(&self, words: &str) -> bool {
        self.error.message.to_lowercase().contains(words)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { status: None, error }
    }
}

/// The failure, and how long GitHub asks for before the next attempt.
pub(super) fn refused(call: &Call<'_>, response: &Response) -> (Failure, Option<Duration>) {
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    // "Validation Failed" has its cause in `errors`, and a stack's merge has it in `details`.
    let parts = [&body, &body["errors"][0], &body["details"]];
    let messages: Vec<_> = parts.iter().filter_map(|part| part["message"].as_str()).collect();
    let message = if messages.is_empty() { "no message".into() } else { messages.join(": ") };
    let accepted = response.header("x-accepted-github-permissions");
    let mut failure = refusal(call, response.status, &message, accepted);
    // Every reply has the rate limit's headers, and this one may have used up the last request.
    if failure.lacks_permission() || failure.has_obstacle() {
        return (failure, None);
    }
    let number = |name| response.header(name)?.trim().parse::<u64>().ok();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let unspecified = (response.status == 429 || failure.says("rate limit")).then_some(60);
    let seconds = number("retry-after")
        .or(reset.map(|at| at.saturating_sub(now).saturating_add(1)))
        .or(unspecified);
    if let (403 | 429, Some(seconds)) = (response.status, seconds) {
        failure.error.cause = Cause::RateLimit;
        failure.error.help =
            Some(format!("re-run this job in {seconds} s; re-running the gate job needs no model"));
    }
    (failure, seconds.map(Duration::from_secs))
}

/// `accepted` is the header in which GitHub lists the permissions that would do. A reason that is
/// not known here is quoted, and gets no advice.
pub(super) fn refusal(
    call: &Call<'_>,
    status: u16,
    message: &str,
    accepted: Option<&str>,
) -> Failure {
    let (cause, help) = match status {
        300..=399 => (
            Cause::Input,
            "GitHub redirects to another host, where the token is not sent: correct GITHUB_API_URL"
                .into(),
        ),
        401 => (Cause::Auth, "the token is wrong or has expired: pass a valid one".into()),
        403 if message.to_lowercase().contains(NO_PERMISSION) => {
            let needed = accepted.and_then(permissions).unwrap_or(format!("`{}`", call.needs));
            (Cause::Auth, format!("give the token the permission {needed}"))
        }
        403 => (Cause::Auth, String::new()),
        404 => {
            (Cause::Input, format!("check that it exists, and that the token has `{}`", call.needs))
        }
        410 => (
            Cause::Input,
            "upgrade proofrun, or set `github-api-version` to one that GitHub supports".into(),
        ),
        500.. => (Cause::Network, "wait for GitHub to recover, then re-run this job".into()),
        _ => (Cause::Input, String::new()),
    };
    let help = help_with_obstacle(message).map_or(help, str::to_owned);
    let (path, message) =
        (call.path.split('?').next().unwrap_or_default(), text::one_line(message, 500));
    let message = format!("GitHub answered {status} to {} {path}: {message}", call.method);
    Failure { status: Some(status), error: Error::new(cause, message, help) }
}

/// The advice for a message of GitHub's, from its API or through git, that names a known obstacle.
pub fn help_with_obstacle(message: &str) -> Option<&'static str> {
    let message = message.to_lowercase();
    let known = OBSTACLES.iter().find(|(phrases, _)| phrases.iter().any(|it| message.contains(it)));
    known.map(|(_, help)| *help)
}

/// Words a header such as `issues=write,contents=read; pull_requests=write`, which has alternatives,
/// with the names that a workflow uses. Returns `None` if it holds anything else.
fn permissions(header: &str) -> Option<String> {
    let permission = |pair: &str| {
        let (name, level) = pair.trim().split_once('=')?;
        let is_name = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        (is_name && matches!(level, "read" | "write" | "admin"))
            .then(|| format!("`{}: {level}`", name.replace('_', "-")))
    };
    let all_of = |set: &str| {
        let needed: Option<Vec<_>> = set.split(',').map(permission).collect();
        Some(needed?.join(" and "))
    };
    let alternatives: Option<Vec<_>> = header.split(';').map(all_of).collect();
    Some(alternatives?.join(", or "))
}
