//! A place outside the user's repository for the objects that proofrun writes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::os::scratch::{self, Lifetime};
use crate::os::{files, places};
use crate::{OrFail, Result};

/// The git objects and LFS files of one turn or one command: snapshots, merges and scratch commits.
///
/// A snapshot holds untracked files, so a store lies under the state folder, which runs cannot
/// read, and two changes never share one.
#[derive(Clone, Debug)]
pub struct ObjectStore {
    folder: PathBuf,
    _temporary: Option<Arc<Temporary>>,
}

/// Removes a temporary store when it is dropped. The lock shows that its process is still alive.
#[derive(Debug)]
struct Temporary {
    _folder: TempDir,
    _lock: File,
}

impl PartialEq for ObjectStore {
    fn eq(&self, other: &Self) -> bool {
        self.folder == other.folder
    }
}

impl ObjectStore {
    /// Opens or creates the store in `folder`. The caller is responsible for removing it.
    pub fn open(folder: PathBuf) -> Result<Self> {
        let store = Self { folder, _temporary: None };
        files::make_private(&store.git_objects())?;
        Ok(store)
    }

    /// Creates a store that is removed when its last clone is dropped.
    pub fn temporary() -> Result<Self> {
        let parent = temporary_stores()?;
        files::make_private(&parent)?;
        Self::remove_abandoned();
        let (folder, held) = scratch::make_held(&parent, Lifetime::WhileHeld)?;
        let store = Self::open(folder.path().to_owned())?;
        let temporary = Temporary { _folder: folder, _lock: held };
        Ok(Self { _temporary: Some(Arc::new(temporary)), ..store })
    }

    /// Removes the temporary stores of processes that were killed. A later call retries any failure.
    pub fn remove_abandoned() {
        if let Ok(parent) = temporary_stores() {
            scratch::remove_unheld(&parent, |_, _| true);
        }
    }

    /// Moves the objects to `folder`, where [`Self::open`] finds them after this process has gone.
    pub fn persist(&self, folder: &Path) -> Result<()> {
        files::make_private(folder.parent().unwrap_or(folder))?;
        fs::rename(&self.folder, folder).or_fail("keep the working tree's snapshot")
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn git_objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    /// The value for `lfs.storage`.
    pub(super) fn lfs(&self) -> PathBuf {
        self.folder.join("lfs")
    }
}

fn temporary_stores() -> Result<PathBuf> {
    Ok(places::state()?.join("objects"))
}
