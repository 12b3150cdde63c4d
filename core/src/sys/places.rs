//! Where proofrun keeps things on a machine.

use std::path::PathBuf;

use super::env;
use super::git::Git;
use crate::model::{Slug, sha256};
use crate::{Error, OrFail, Result};

pub fn home() -> Option<PathBuf> {
    std::env::home_dir()
}

/// Agents and the lane.
pub fn state() -> Result<PathBuf> {
    match env("PROOFRUN_STATE_DIR") {
        Some(folder) => std::path::absolute(folder).or_fail("resolve PROOFRUN_STATE_DIR"),
        None => xdg("XDG_STATE_HOME", ".local/state"),
    }
}

/// Agent CLIs and package caches. Safe to delete.
pub fn cache() -> Result<PathBuf> {
    xdg("XDG_CACHE_HOME", ".cache")
}

/// A folder name for the repository that this process works on: the workflow's, or else the one
/// that it is in. Worktrees share one.
pub fn repository_key() -> Result<String> {
    let (name, identity) = match (env("GITHUB_REPOSITORY"), Git::discover()) {
        (Some(name), _) => {
            let server = env("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".into());
            (name.clone(), format!("{server}/{name}").to_lowercase())
        }
        (None, Some(git)) => {
            let common = git.common_dir()?.canonicalize().or_fail("find the repository")?;
            let name = common.parent().and_then(|root| root.file_name()).unwrap_or_default();
            (name.to_string_lossy().into_owned(), common.display().to_string())
        }
        (None, None) => return Ok("no-repository".into()),
    };
    Ok(format!("{}-{}", Slug::nearest(&name), &sha256(identity)[..12]))
}

fn xdg(variable: &str, default: &str) -> Result<PathBuf> {
    let given = env(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = given.or_else(|| Some(home()?.join(default)));
    base.map(|base| base.join("proofrun"))
        .ok_or_else(|| Error::input("there is no home folder", format!("set HOME or {variable}")))
}

/// Another of the four binaries. They are installed side by side.
pub fn binary(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe().or_fail("find this program")?.with_file_name(name);
    if path.is_file() {
        return Ok(path);
    }
    Err(Error::input(
        format!("{} is missing", path.display()),
        "install all four proofrun binaries in one folder",
    ))
}
