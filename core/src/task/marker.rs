//! The note that says which agent a worktree belongs to.
//!
//! It lies in the worktree's own folder under the repository's `.git`, which the writer cannot
//! reach. It is enough to end a task, even if the agent's own state is lost.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::os::files;
use crate::{OrFail, Result};

const FILE: &str = "proofrun-task.json";
/// Starts the reason of the lock that a worktree has while it is being added.
const LOCK_PREFIX: &str = "proofrun is adding this worktree: ";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Marker {
    /// The agent's folder, which is named after its slug.
    pub agent: PathBuf,
    pub worktree: PathBuf,
    pub identity: Option<Identity>,
    #[serde(default)]
    pub stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// Git is registering the worktree, and has checked nothing out.
    Adding,
    #[default]
    InUse,
    /// Its work has been saved.
    Removing,
}

/// Tells a folder from a later one at the same path, by its inode and when it was made.
pub(super) type Identity = (u64, Option<SystemTime>);

pub(super) fn identity(folder: &Path) -> Option<Identity> {
    folder.metadata().ok().map(|about| (about.ino(), about.created().ok()))
}

impl Marker {
    pub fn new(agent: &Path, worktree: &Path, stage: Stage) -> Self {
        let identity = identity(worktree);
        Self { agent: agent.to_owned(), worktree: worktree.to_owned(), identity, stage }
    }

    pub fn at(&self, stage: Stage) -> Self {
        Self { stage, ..self.clone() }
    }

    /// `None` if the worktree with this git folder is not a task's.
    pub fn read(git_dir: &Path) -> Result<Option<Self>> {
        Ok(files::load(&git_dir.join(FILE))?.or_else(|| Self::in_lock(git_dir)))
    }

    pub fn write(&self, git_dir: &Path) -> Result<()> {
        files::store(&git_dir.join(FILE), self)
    }

    /// The marker as the reason for `git worktree add --lock`. The lock is the first file that git
    /// writes, so there is no moment at which the worktree exists and has no marker.
    pub fn lock_reason(&self) -> Result<String> {
        let json = serde_json::to_string(self).or_fail("describe the worktree")?;
        Ok(format!("{LOCK_PREFIX}{json}"))
    }

    fn in_lock(git_dir: &Path) -> Option<Self> {
        let reason = fs::read_to_string(git_dir.join("locked")).ok()?;
        serde_json::from_str(reason.strip_prefix(LOCK_PREFIX)?).ok()
    }
}

/// Removes the lock that the worktree was added with. A person's own lock stays.
pub(super) fn unlock(git_dir: &Path) -> Result<()> {
    if Marker::in_lock(git_dir).is_some() {
        fs::remove_file(git_dir.join("locked")).or_fail("unlock the worktree")?;
    }
    Ok(())
}

pub(super) fn remove(git_dir: &Path) -> Result<()> {
    unlock(git_dir)?;
    fs::remove_file(git_dir.join(FILE)).or_fail("release the worktree")
}

/// The git folder of each linked worktree.
pub(super) fn git_dirs(repository: &Git) -> Vec<PathBuf> {
    let Ok(common) = repository.common_dir() else { return Vec::new() };
    let entries = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// The folder of the agent whose worktree has this git folder, if it is a task's.
pub fn agent_of(git_dir: &Path) -> Result<Option<PathBuf>> {
    Ok(Marker::read(git_dir)?.map(|marker| marker.agent))
}
