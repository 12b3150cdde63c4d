//! Finding Node and a browser among the run's programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proofrun_core::os::{env, files};

use super::lack::Lack;

/// What the pinned playwright-core needs.
const OLDEST_NODE: u32 = 20;
/// Chrome is first, since Ubuntu's Chromium is a snap, which cannot start in a run.
const BROWSERS: [&str; 4] =
    ["google-chrome", "google-chrome-stable", "chromium", "chromium-browser"];

/// The first that is new enough. A project may have put an older one before the system's.
pub fn node() -> Result<PathBuf, Lack> {
    let is_new_enough = |node: &PathBuf| major_version(node).is_some_and(|it| it >= OLDEST_NODE);
    on_path("node").into_iter().find(is_new_enough).ok_or(Lack::Node)
}

pub fn browser() -> Result<PathBuf, Lack> {
    let named = env("CHROME_BIN").into_iter().flat_map(|name| on_path(&name));
    named.chain(BROWSERS.into_iter().flat_map(on_path)).next().ok_or(Lack::Browser)
}

/// Every program of that name, in order. An absolute path stands for itself.
fn on_path(name: &str) -> Vec<PathBuf> {
    let path = env("PATH").unwrap_or_default();
    let candidates = std::env::split_paths(&path).map(|folder| folder.join(name));
    candidates.filter(|program| files::is_executable(program)).collect()
}

/// A command for Node without the project's options, which are meant for its own code.
pub fn plain_node(node: &Path) -> Command {
    let mut command = Command::new(node);
    command.env_remove("NODE_OPTIONS").env("NODE_NO_WARNINGS", "1");
    command
}

fn major_version(node: &Path) -> Option<u32> {
    let output = plain_node(node).arg("--version").stdin(Stdio::null()).output().ok()?;
    str::from_utf8(&output.stdout).ok()?.strip_prefix('v')?.split('.').next()?.parse().ok()
}
