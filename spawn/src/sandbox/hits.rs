//! The folder in which a probe records its hit, by making a folder named after itself.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proofrun_core::Result;
use proofrun_core::evidence::ProbeId;

use super::context::RunContext;
use super::folders;
use super::store::GIVEN;

/// Tells `proofrun-browse` where to record the hits of a page.
pub const VARIABLE: &str = "PROOFRUN_HITS";

impl RunContext {
    /// Where commands find it. It is the same in every run of a job, since a probe's text names it.
    pub fn hits_folder(&self) -> Result<PathBuf> {
        let store = self.store()?;
        Ok(if store.image.is_some() { Path::new(GIVEN) } else { &store.root }.join("hits"))
    }
}

/// Empties the folder, so that the next command's hits can be told from these.
pub fn take(folder: &Path) -> BTreeSet<ProbeId> {
    let take_one = |hit: PathBuf| {
        let (file, probe) = hit.file_name()?.to_str()?.split_once('-')?;
        let id = (file.parse().ok()?, probe.parse().ok()?);
        fs::remove_dir(&hit).ok().map(|()| id)
    };
    folders::children(folder).filter_map(take_one).collect()
}
