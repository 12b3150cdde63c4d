//! Whether the default branch requires the gate's status.

use std::time::Duration;

use proofrun_core::Result;
use proofrun_core::git::Git;
use proofrun_core::os::env;
use url::Url;

use super::args::Doctor;
use super::finding::{Finding, Level};
use crate::github::{API_VERSION, GitHub};

const CALL_LIMIT: Duration = Duration::from_secs(20);

pub fn examine(doctor: &Doctor) -> Result<Vec<Finding>> {
    let skip =
        |why: &str, fix| Ok(vec![Level::Skipped.finding(format!("not checked: {why}"), fix)]);
    if env("GITHUB_TOKEN").is_none() {
        return skip("there is no token", "set GITHUB_TOKEN, perhaps to `$(gh auth token)`");
    }
    let origin = || Git::here().and_then(|git| git.text(&["remote", "get-url", "origin"])).ok();
    let Some(repository) = env("GITHUB_REPOSITORY").or_else(|| on_github(&origin()?)) else {
        let fix = "set GITHUB_REPOSITORY to OWNER/NAME and, on another server, GITHUB_API_URL";
        return skip("`origin` is not on github.com", fix);
    };
    let protection = GitHub::open(Some(repository), API_VERSION, CALL_LIMIT)?.default_branch()?;
    let (branch, status) = (&protection.name, doctor.name.as_str());
    let requires = |name: &str| protection.required.iter().any(|it| it.eq_ignore_ascii_case(name));
    let mut findings = vec![if requires(status) {
        Finding::ok(format!("`{branch}` requires the status `{status}`"))
    } else {
        Level::Problem.finding(
            format!("`{branch}` does not require the status `{status}`, so nothing is blocked"),
            "add it to the required checks in the branch's ruleset or protection",
        )
    }];
    for job in ["verify", "gate"].into_iter().filter(|job| requires(job)) {
        findings.push(Level::Warning.finding(
            format!("`{branch}` requires `{job}`: a skipped job passes, and a failed one cannot be accepted"),
            format!("if that is proofrun's job, require only the status `{status}`"),
        ));
    }
    Ok(findings)
}

/// `OWNER/NAME`, from a remote's URL. A token for another server must not go to github.com.
fn on_github(url: &str) -> Option<String> {
    // Git reads `host:path` as short for `ssh://host/path`.
    let url = if url.contains("://") {
        url.to_owned()
    } else {
        format!("ssh://{}", url.replacen(':', "/", 1))
    };
    let url = Url::parse(&url).ok()?;
    let repository = url.path().trim_matches('/').trim_end_matches(".git");
    (url.host_str() == Some("github.com")).then(|| repository.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_remote_on_github_names_a_repository() {
        for url in ["git@github.com:a/b.git", "https://github.com/a/b/", "ssh://git@github.com/a/b"]
        {
            assert_eq!(on_github(url).as_deref(), Some("a/b"), "{url}");
        }
        for url in ["https://github.com.example/a/b", "git@example.com:a/b", "/srv/github.com/a"] {
            assert_eq!(on_github(url), None, "{url}");
        }
    }
}
