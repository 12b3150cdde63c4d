//! Files from which any number of runs can start.

use std::path::PathBuf;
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

impl Drop for Layer {
    fn drop(&mut self) {
        let folder = std::mem::take(&mut self.folder);
        std::thread::spawn(move || folders::remove(&folder));
    }
}
