//! Files from which any number of runs can start.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folders;
use crate::checkout::Checkout;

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
}

impl Snapshot {
    /// The tracked files of the checkout that it began as, those of submodules included.
    pub fn tracked_files(&self) -> impl Iterator<Item = PathBuf> {
        self.checkout.iter().flat_map(|checkout| checkout.files.files()).map(|file| file.path())
    }

    pub fn cached_paths(&self) -> impl Iterator<Item = &Path> {
        self.checkout.iter().flat_map(|checkout| &checkout.files.cached).map(PathBuf::as_path)
    }

    /// Where a tracked file can be read as it was checked out. No link is on the way to it.
    pub fn clean_path(&self, path: &Path) -> Option<PathBuf> {
        let root = &self.checkout.as_ref()?.files.folder;
        let mut folders = path.ancestors().skip(1).map(|folder| root.join(folder));
        (!folders.any(|folder| folder.is_symlink())).then(|| root.join(path))
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        let folder = std::mem::take(&mut self.folder);
        std::thread::spawn(move || folders::remove(&folder));
    }
}
