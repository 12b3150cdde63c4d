//! Files from which any number of runs can start.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use proofrun_core::Result;
use proofrun_core::os::build_store::Held;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::folders;
use crate::checkout::{Checkout, Comparison, Plan};

/// It lasts no longer than the context that made it.
#[derive(Clone)]
pub struct Snapshot {
    /// Newest first. Without namespaces there is one, which is whole.
    pub(super) layers: Vec<Arc<Layer>>,
    pub(super) checkout: Option<Arc<CleanCheckout>>,
}

/// The checkout that a snapshot began as, which nothing ever writes to.
pub(super) struct CleanCheckout {
    pub files: Checkout,
    pub _layer: Arc<Layer>,
}

/// A folder of the store, which is removed when no snapshot has it any more.
pub(super) struct Layer {
    pub folder: PathBuf,
    /// The stored build that the folder's links lead to, if it is only links.
    pub held: Option<Held>,
}

/// A stored build's files, as this job's runs need them.
#[derive(Clone)]
pub struct StoredLayer(pub(super) Arc<Layer>);

impl StoredLayer {
    /// Makes sure that no later job uses it.
    pub fn forget(&self) {
        self.0.held.iter().for_each(Held::forget);
    }

    /// The stored build's own folder.
    pub fn folder(&self) -> &Path {
        self.0.held.as_ref().map_or(&self.0.folder, |held| &held.entry.folder)
    }
}

/// The checkouts of one change.
#[derive(Default)]
pub(super) struct Checkouts {
    pub comparison: Option<Comparison>,
    pub plan: OnceLock<Result<Plan>>,
    /// By commit. Two commits can be checked out at once.
    pub made: Mutex<HashMap<String, Arc<OnceLock<Result<Snapshot>>>>>,
}

impl Snapshot {
    /// The tracked files of the checkout that it began as, those of submodules included.
    pub fn tracked_files(&self) -> impl Iterator<Item = PathBuf> {
        self.checkout.iter().flat_map(|checkout| checkout.files.files()).map(|file| file.path())
    }

    /// A digest of what its checkout has besides its commit's files.
    pub fn surroundings(&self) -> String {
        self.checkout.as_ref().map(|checkout| checkout.files.surroundings()).unwrap_or_default()
    }

    /// Opens a tracked file as it was checked out. `None` if it is a link, or one is on the way to it.
    pub fn open_clean(&self, path: &Path) -> Option<File> {
        let path = self.checkout.as_ref()?.files.folder.join(path);
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok().map(File::from)
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        let folder = std::mem::take(&mut self.folder);
        std::thread::spawn(move || folders::remove(&folder));
    }
}
