//! Temporary folders that a later process removes, if their own process could not.
//!
//! A process holds a lock on each folder that it is using. The kernel frees that however the
//! process ends, so a folder that can be locked is nobody's.

use std::fs::{self, File, Metadata, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::{OrFail, Result};

/// How long a folder that was left for others to read is kept.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// How long a folder is of use, which its name tells.
#[derive(Clone, Copy)]
pub enum Lifetime {
    WhileHeld,
    /// It may be read after its process has ended, as artifacts are.
    UntilOld,
}

impl Lifetime {
    fn prefix(self) -> &'static str {
        match self {
            Self::WhileHeld => "proofrun-run.",
            Self::UntilOld => "proofrun-tmp.",
        }
    }
}

/// The job's temporary folder, or else the system's.
pub fn parent() -> PathBuf {
    super::env("RUNNER_TEMP").map_or_else(std::env::temp_dir, Into::into)
}

pub(super) fn make(parent: &Path, lifetime: Lifetime) -> Result<TempDir> {
    tempfile::Builder::new()
        .prefix(lifetime.prefix())
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
        .or_fail(format_args!("create a folder in {}", parent.display()))
}

/// A fresh private folder in `parent`, and the lock that holds it.
pub fn make_held(parent: &Path, lifetime: Lifetime) -> Result<(TempDir, File)> {
    loop {
        let folder = make(parent, lifetime)?;
        let held = hold(folder.path());
        // Until it was held, another process could take it for abandoned.
        if folder.path().exists() {
            return Ok((folder, held?));
        }
    }
}

/// Keeps `folder` from being removed until the file is closed. Any number of processes can hold one.
pub fn hold(folder: &Path) -> Result<File> {
    let held = File::open(folder).or_fail(format_args!("open {}", folder.display()))?;
    // Where there are no locks, no folder is ever taken for abandoned either.
    let _ = held.lock_shared();
    Ok(held)
}

/// Removes this user's folders in `parent` that are past their [`Lifetime`].
pub fn sweep(parent: &Path) {
    remove_unheld(parent, |name, about| {
        let is = |lifetime: Lifetime| name.starts_with(lifetime.prefix());
        is(Lifetime::WhileHeld) || is(Lifetime::UntilOld) && is_old(about)
    });
}

pub fn is_old(folder: &Metadata) -> bool {
    folder.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_AGE))
}

/// Removes this user's folders in `parent` that `is_due` picks by name, and that nobody holds. A
/// later call retries any failure.
pub fn remove_unheld(parent: &Path, is_due: impl Fn(&str, &Metadata) -> bool) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if let Ok(about) = entry.metadata()
            && about.is_dir()
            && about.uid() == user
            && is_due(&entry.file_name().to_string_lossy(), &about)
            && let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
        {
            let _ = remove_folder(&entry.path());
        }
    }
}

/// Removes a folder, if it is there, even if a command has made parts of it read-only.
pub fn remove_folder(path: &Path) -> Result<()> {
    let remove = || match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    };
    if remove().is_ok() {
        return Ok(());
    }
    // If this fails, so does the second removal, which says why.
    let _ = Command::new("chmod").args(["-R", "u+rwx"]).arg(path).stderr(Stdio::null()).status();
    remove().or_fail(format_args!("remove {}", path.display()))
}
