//! Bringing the commits to verify into the workspace's repository.

use base64::prelude::{BASE64_STANDARD, Engine};
use proofrun_core::git::Git;
use proofrun_core::http;
use proofrun_core::model::Sha;
use proofrun_core::os::env;
use proofrun_core::{Cause, Error, Result};

use crate::github::help_with_obstacle;

const HEADER_VARIABLE: &str = "PROOFRUN_GIT_HEADER";

/// Fetches by SHA, never by a branch's name, and with the history that a merge base needs.
/// The token reaches git through its environment alone, and only for `url`'s host.
pub fn ensure(git: &Git, url: &str, token: &str, commits: &[&Sha]) -> Result<()> {
    let commits: Vec<_> = commits.iter().map(|sha| sha.as_str()).collect();
    let shallow = git.common_dir()?.join("shallow").exists();
    if !shallow && git.commits(&commits)?.iter().all(Option::is_some) {
        return Ok(());
    }
    let header = format!(
        "Authorization: Basic {}",
        BASE64_STANDARD.encode(format!("x-access-token:{token}"))
    );
    let mut git = git.clone().with_env(HEADER_VARIABLE, header);
    if let Some(bundle) = env("SSL_CERT_FILE").filter(|_| env("GIT_SSL_CAINFO").is_none()) {
        git = git.with_env("GIT_SSL_CAINFO", bundle);
    }
    let key = format!("http.{}/.extraHeader", http::origin(url)?);
    // The empty value drops a header that the checkout left, since GitHub refuses two.
    let (reset, ours) = (format!("{key}="), format!("--config-env={key}={HEADER_VARIABLE}"));
    let settings = [
        &reset,
        "credential.helper=",
        "http.followRedirects=false",
        "http.lowSpeedLimit=1",
        "http.lowSpeedTime=120",
    ];
    let mut args: Vec<_> = settings.into_iter().flat_map(|setting| ["-c", setting]).collect();
    args.extend([
        &ours,
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-auto-gc",
        "--no-recurse-submodules",
        "--no-write-fetch-head",
    ]);
    args.extend(shallow.then_some("--unshallow").into_iter().chain([url]).chain(commits));
    git.text(&args).map(drop).map_err(|Error { message, .. }| {
        let help = help_with(&message);
        Error::new(Cause::Network, message, help)
    })
}

/// Git passes on GitHub's reason for a 403. One that is not known here gets no advice.
fn help_with(message: &str) -> &'static str {
    let lacks_permission = message.contains("access to repository not granted");
    match help_with_obstacle(message) {
        Some(help) => help,
        None if message.contains("error: 403") && !lacks_permission => "",
        None => "give the job `contents: read`, or check out with `fetch-depth: 0`",
    }
}
