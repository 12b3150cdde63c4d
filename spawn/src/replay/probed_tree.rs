//! What an evaluation remembers of the probed tree.

use std::path::Path;
use std::sync::Arc;

use proofrun_core::evidence::{Executed, FileToCover};
use proofrun_core::model::suite::Step;

use crate::sandbox::{FileEdit, Snapshot};

/// Some files, and the edits that put their probes in place.
pub struct Probed {
    pub files: Arc<[FileToCover]>,
    pub edits: Vec<FileEdit>,
}

/// The probed tree's files, or the step that failed on it.
pub type ProbedBuild = Result<Snapshot, Box<(Step, Executed)>>;

impl Probed {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.edits.iter().map(|edit| edit.path.as_path())
    }
}
