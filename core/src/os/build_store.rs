//! The builds that are stored on this machine, which any number of jobs share.
//!
//! Each is a folder with a manifest and a layer. It is put together elsewhere and renamed into
//! place, so the store never has half of one. A job holds a lock on each that it uses, and only one
//! that nobody holds is removed. Nothing here fails a job: a build that is in doubt is built again.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::seal::Seal;
use super::{files, now, places, scratch};
use crate::model::Sha;
use crate::{Error, OrFail, Result};

/// A build of another format is dropped.
pub const FORMAT: u32 = 1;
pub const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
pub const MAX_BYTES: u64 = 20 << 30;
pub const MAX_BUILDS: usize = 200;
/// How many of the clean builds that were used last are kept before any other build.
const FAVOURED_CLEAN_BUILDS: usize = 4;

/// The folder of a stored build that has its files.
pub const LAYER: &str = "layer";
/// The file of a clean build that lists the tracked files which it read, each ended by a NUL.
pub const READ: &str = "read";
const MANIFEST: &str = "manifest.json";

/// What a build was, and what it did.
#[derive(Clone, Serialize, Deserialize)]
pub struct Build {
    /// A digest of everything that made it.
    pub key: String,
    pub repository: PathBuf,
    pub commit: Sha,
    /// Set if it is a clean build of the default branch. Only such a build is the start of another.
    pub clean: Option<Recipe>,
    /// The machine's folders that the layer's numbered folders lie over, from number 1.
    pub layout: Vec<PathBuf>,
    /// When it ended, in milliseconds since 1970.
    pub ended: u64,
    pub took: Duration,
    pub used_network: bool,
    /// It started from what another commit had built.
    pub is_from_cache: bool,
    /// A digest of the times of the toolchains' files. A build that was made to be saved has none.
    pub installed: Option<String>,
    /// The changed files that it opened, if that is known.
    pub opened: Option<BTreeSet<PathBuf>>,
}

impl Build {
    /// Whether it is a clean build that holds no secret, and needs nothing of its machine's stores.
    pub fn is_made_to_be_saved(&self) -> bool {
        self.clean.as_ref().is_some_and(|recipe| recipe.passed.is_none())
    }
}

/// Digests of what made a build, besides its commit.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// The toolchains, the machine's variables and the sandbox's settings.
    pub machine: String,
    /// The policy's `build` and `env`.
    pub scripts: String,
    /// The values of `sandbox.env`. A build that was made to be saved had none.
    pub passed: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// Runs do not wait for the disk, so a crash of the machine could lose a file's content.
    boot: String,
    seal: Seal,
    build: Build,
}

pub struct Entry {
    pub folder: PathBuf,
    pub build: Build,
    seal: Seal,
    last_used: SystemTime,
}

/// A stored build that is whole, and that stays until this is dropped.
pub struct Held {
    pub entry: Entry,
    _lock: File,
}

pub struct BuildStore {
    folder: PathBuf,
}

impl BuildStore {
    pub fn here() -> Result<Self> {
        Ok(Self { folder: places::cache()?.join("builds") })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The builds that may be used, newest first.
    pub fn list(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = self.folders().filter_map(Entry::read).collect();
        entries.sort_by_key(|entry| Reverse(entry.build.ended));
        entries
    }

    /// Adds the folder `made`, which has a [`LAYER`] and is on the store's file system. The builds
    /// that go to make room are moved into `trash`. After an error, `made` is where it was.
    pub fn add(&self, made: &Path, build: Build, trash: &Path) -> Result<Held> {
        files::make_private(&self.folder)?;
        let seal = Seal::of(made, MANIFEST).or_fail("read the build's files")?;
        let lock = scratch::hold(made)?;
        self.make_room(&build, seal.bytes, trash)?;
        let manifest = Manifest { format: FORMAT, boot: boot(), seal, build };
        let json = serde_json::to_vec(&manifest).or_fail("describe the build")?;
        let folder = self.folder.join(format!("{:032x}", fastrand::u128(..)));
        fs::write(made.join(MANIFEST), json)
            .and_then(|()| fs::rename(made, &folder))
            .or_fail("store the build")?;
        let Manifest { seal, build, .. } = manifest;
        Ok(Held { entry: Entry { folder, build, seal, last_used: SystemTime::now() }, _lock: lock })
    }

    /// Removes every build that no job is using. Returns how many are still in use.
    pub fn empty(&self) -> Result<usize> {
        let mut in_use = 0;
        for folder in self.folders() {
            match take_unheld(&folder) {
                Some(_lock) => {
                    forget(&folder);
                    files::remove_folder(&folder)?;
                }
                None => in_use += usize::from(folder.exists()),
            }
        }
        Ok(in_use)
    }

    /// Keeps clean builds before others, and then those that were used last.
    fn make_room(&self, new: &Build, bytes: u64, trash: &Path) -> Result<()> {
        let discard = |folder: &Path| {
            let Some(_lock) = take_unheld(folder) else { return };
            let _ = fs::rename(folder, trash.join(folder.file_name().unwrap_or_default()));
        };
        let mut entries = Vec::new();
        for folder in self.folders() {
            match Entry::read(folder.clone()) {
                Some(entry) if !entry.is_replaced_by(new) => entries.push(entry),
                _ => discard(&folder),
            }
        }
        let disk = rustix::fs::statvfs(&self.folder).or_fail("measure the disk")?;
        let stored = bytes + entries.iter().map(Entry::bytes).sum::<u64>();
        let limit = MAX_BYTES.min((disk.f_bavail * disk.f_frsize + stored) / 2);
        let Some(mut room) = limit.checked_sub(bytes) else {
            return Err(Error::system(format!(
                "it has {} MiB, and the store may have {} MiB on this disk",
                bytes >> 20,
                limit >> 20
            )));
        };
        entries.sort_by_key(|entry| Reverse(entry.last_used));
        let clean = entries.extract_if(.., |entry| entry.build.clean.is_some());
        let favoured: Vec<_> = clean.take(FAVOURED_CLEAN_BUILDS).collect();
        for (index, entry) in favoured.iter().chain(&entries).enumerate() {
            match room.checked_sub(entry.bytes()).filter(|_| index + 1 < MAX_BUILDS) {
                Some(left) => room = left,
                None => discard(&entry.folder),
            }
        }
        Ok(())
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

impl Entry {
    /// `None` if it is unreadable, too old, from the future or from before the machine started.
    fn read(folder: PathBuf) -> Option<Self> {
        let Manifest { format, boot: booted, seal, build } =
            files::load(&folder.join(MANIFEST)).ok()??;
        let age = Duration::from_millis(now().checked_sub(build.ended)?);
        let last_used = folder.metadata().and_then(|about| about.modified()).ok()?;
        let is_current = format == FORMAT && booted == boot() && age <= MAX_AGE;
        is_current.then_some(Self { folder, build, seal, last_used })
    }

    /// What it takes of the disk.
    pub fn bytes(&self) -> u64 {
        self.seal.bytes
    }

    /// `None` if it has gone. One that has been altered is dropped.
    pub fn hold(self) -> Option<Held> {
        let lock = File::open(&self.folder).ok()?;
        lock.try_lock_shared().ok()?;
        if !Seal::of(&self.folder, MANIFEST).is_ok_and(|seal| seal == self.seal) {
            forget(&self.folder);
            return None;
        }
        let _ = lock.set_modified(SystemTime::now());
        Some(Held { entry: self, _lock: lock })
    }

    fn is_replaced_by(&self, new: &Build) -> bool {
        self.build.key == new.key && (new.clean.is_some() || self.build.clean.is_none())
    }
}

impl Held {
    pub fn forget(&self) {
        forget(&self.entry.folder);
    }
}

/// Makes sure that no later job uses a build. Its files go when room is next made.
fn forget(folder: &Path) {
    let _ = fs::remove_file(folder.join(MANIFEST));
}

fn take_unheld(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.try_lock().is_ok())
}

fn boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
