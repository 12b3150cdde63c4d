//! `$PROOFRUN_DATA`: the folder that a seed fills, and that later runs start with a copy of.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use proofrun_core::evidence::{BadData, MAX_DATA_BYTES, MAX_DATA_FILES};
use proofrun_core::os::files;
use proofrun_core::{OrFail, Result};

use super::folders;
use super::snapshot::Layer;
use super::store::{GIVEN, Store};

/// The kernel's clock for files moves on at least this often.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);

/// What a seed has left. It is removed with its last clone.
#[derive(Clone)]
pub struct Data(Arc<Layer>);

/// The folder of one run.
pub(super) struct DataFolder {
    pub on_machine: PathBuf,
    /// Where commands find it. That is the same in every run of a job, since data may name its own path.
    pub seen: PathBuf,
}

/// The size of each file in a folder and when it last changed, as far as one file past the limit.
#[derive(PartialEq, Eq)]
pub struct Listing(BTreeMap<PathBuf, (u64, i64, i64)>);

impl Data {
    /// Tells it from what any other seeding has left.
    pub fn id(&self) -> &Path {
        &self.0.folder
    }
}

impl DataFolder {
    /// For the run whose own folder is `own`.
    pub fn of(store: &Store, own: &Path) -> Self {
        if store.image.is_some() {
            return Self { on_machine: own.join("data"), seen: Path::new(GIVEN).join("data") };
        }
        Self { on_machine: store.root.join("data"), seen: store.root.join("data") }
    }

    /// Owners and modes are kept, and an empty folder is private, both of which PostgreSQL needs.
    pub fn fill(&self, data: Option<&Data>) -> Result<()> {
        // Without namespaces, a build's snapshot has brought that build's folder along.
        match self.on_machine.symlink_metadata() {
            Ok(about) if about.is_dir() => files::remove_folder(&self.on_machine)?,
            Ok(_) => fs::remove_file(&self.on_machine).or_fail("empty $PROOFRUN_DATA")?,
            Err(_) => {}
        }
        match data {
            Some(Data(layer)) => folders::copy(&layer.folder, &self.on_machine, false),
            None => files::make_private(&self.on_machine),
        }
    }

    /// Any write after this returns makes a later listing differ.
    pub fn list_before_seed(&self) -> Result<Listing> {
        let listing = self.list();
        std::thread::sleep(FILE_CLOCK_TICK);
        listing
    }

    /// Takes the folder from a run whose processes have ended.
    pub fn keep(&self, store: &Store, before: &Listing) -> Result<Result<Data, BadData>> {
        let after = self.list()?;
        let bytes = after.0.values().fold(0_u64, |sum, (size, ..)| sum.saturating_add(*size));
        if after.0.len() > MAX_DATA_FILES || bytes > MAX_DATA_BYTES {
            return Ok(Err(BadData::TooLarge));
        }
        if after.0.is_empty() || after == *before {
            return Ok(Err(BadData::Unchanged));
        }
        let layer = store.new_layer();
        fs::rename(&self.on_machine, &layer.folder).or_fail("keep $PROOFRUN_DATA")?;
        Ok(Ok(Data(layer)))
    }

    fn list(&self) -> Result<Listing> {
        Listing::of(&self.on_machine).or_fail("read $PROOFRUN_DATA").map_err(|error| {
            error.with_help("leave all of it readable by the user that proofrun runs as")
        })
    }
}

impl Listing {
    /// No link is followed. A folder's own time is left out, since a lock file that comes and goes alters it.
    fn of(top: &Path) -> io::Result<Self> {
        let mut found = BTreeMap::new();
        let is_folder = top.symlink_metadata().is_ok_and(|about| about.is_dir());
        let mut pending = Vec::from_iter(is_folder.then(|| top.to_owned()));
        while let Some(folder) = pending.pop() {
            let Some(entries) = unless_gone(fs::read_dir(folder))? else { continue };
            for entry in entries.take(MAX_DATA_FILES + 1 - found.len()) {
                let Some(entry) = unless_gone(entry)? else { break };
                let Some(about) = unless_gone(entry.metadata())? else { continue };
                if about.is_dir() {
                    found.insert(entry.path(), Default::default());
                    pending.push(entry.path());
                } else {
                    found.insert(entry.path(), (about.len(), about.ctime(), about.ctime_nsec()));
                }
            }
        }
        Ok(Self(found))
    }
}

/// A server that is still running may remove a file at any time.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
