//! A place outside the user's repository for the objects that proofrun writes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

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
        // Until the new store has its own lock, this one stops others from taking it for abandoned.
        let _creating = lock(&parent)?;
        let folder = files::scratch_in(&parent)?;
        let store = Self::open(folder.path().to_owned())?;
        let temporary = Temporary { _lock: lock(folder.path())?, _folder: folder };
        Ok(Self { _temporary: Some(Arc::new(temporary)), ..store })
    }

    /// Removes the temporary stores of processes that were killed. A later call retries any failure.
    pub fn remove_abandoned() {
        let Ok(parent) = temporary_stores() else { return };
        let Ok(_removing) = lock(&parent) else { return };
        for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
            if File::open(entry.path()).is_ok_and(|store| store.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(entry.path());
            }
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

fn lock(folder: &Path) -> Result<File> {
    let locked = File::open(folder).and_then(|file| file.lock().map(|()| file));
    locked.or_fail(format_args!("lock {}", folder.display()))
}
