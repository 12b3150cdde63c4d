//! Where proofrun keeps things on a machine.

use std::path::PathBuf;

use super::env;
use crate::{Error, OrFail, Result};

pub fn home() -> Option<PathBuf> {
    std::env::home_dir()
}

/// The folder that holds agents, and the lock that makes tasks run their checks in turn.
pub fn state() -> Result<PathBuf> {
    match env("PROOFRUN_STATE_DIR") {
        Some(folder) => std::path::absolute(folder).or_fail("resolve PROOFRUN_STATE_DIR"),
        None => xdg("XDG_STATE_HOME", ".local/state"),
    }
}

/// The folder that holds agent CLIs and package caches. It is safe to delete.
pub fn cache() -> Result<PathBuf> {
    xdg("XDG_CACHE_HOME", ".cache")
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
