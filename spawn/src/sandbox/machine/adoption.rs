//! Making another user's toolchains writable in a run, where they are on the machine.
//!
//! An overlay cannot write in a folder whose owner or group the run's user namespace lacks, even
//! where the same write works by hand. So such a folder is *adopted*: it is made again, as this
//! user's, in a layer above the machine's. A hosted runner has very many, and a project uses few.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use proofrun_core::os::env;
use rustix::fs::Access;
use rustix::process::{getegid, geteuid};

use super::survey::Machine;
use super::{toolchains, visible};

/// The folders that hold many unrelated toolchains, besides the runner's tool cache.
const SHARED: &str = "/usr /usr/local /opt";
/// How far below a shared folder one toolchain begins, as `lib/android` or `Python/3.13.0` does.
const TOOLCHAIN_DEPTH: usize = 2;

/// Whole toolchains that were adopted after the image was made.
#[derive(Clone)]
pub struct Adopted {
    pub toolchains: BTreeSet<PathBuf>,
    /// The layer that has their folders.
    pub layer: PathBuf,
}

impl Adopted {
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.toolchains.contains(folder))
    }
}

/// How much of a toolchain to adopt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// As far down as lets another toolchain or a global package be installed in a shared folder.
    Top,
    /// All but what is inside a folder of this user's, so that their own toolchains are not searched.
    UpToOwn,
    Whole,
}

/// What is adopted before any run: the installations on `PATH`, the package stores, and the way to
/// each toolchain that is this user's own.
pub fn in_use(machine: &Machine) -> Vec<(PathBuf, Extent)> {
    let path = machine.passed.get("PATH").map(std::env::split_paths);
    let bins = visible::real(path.into_iter().flatten());
    let stores = toolchains::all_parts(&machine.home, &machine.repository, |place| place.stores);
    let (stores, shared) = (visible::real(stores), shared());
    let is_on_path =
        |folder: &Path| bins.iter().any(|bin| bin == folder || bin.parent() == Some(folder));
    let used =
        machine.toolchains.iter().filter(|it| is_on_path(it) || stores.contains(*it) || is_own(it));
    let extent = |it: &PathBuf| if shared.contains(it) { Extent::Top } else { Extent::UpToOwn };
    used.map(|toolchain| (toolchain.clone(), extent(toolchain))).collect()
}

/// Every toolchain that is another user's.
pub fn all_of_others(machine: &Machine) -> impl Iterator<Item = PathBuf> {
    machine.toolchains.iter().filter(|it| it.is_dir() && !is_own(it)).cloned()
}

/// The toolchain that has `folder`, which lies in the overlay over `overlaid`.
pub fn toolchain_of(folder: &Path, overlaid: &Path, machine: &Machine) -> PathBuf {
    let is_top = |it: &&Path| *it == overlaid || machine.toolchains.contains(*it);
    let top = folder.ancestors().find(is_top).unwrap_or(overlaid);
    let depth = if shared().contains(top) { TOOLCHAIN_DEPTH } else { 0 };
    folder.iter().take(top.iter().count() + depth).collect()
}

/// Whether a real folder can be written to by hand, and in a run only once the way to it is adopted.
pub fn is_closed(folder: &Path, is_adopted: impl Fn(&Path) -> bool) -> bool {
    let mut way = folder.ancestors().take_while(|it| !is_adopted(it));
    is_writable(folder) && way.any(|it| !is_own(it))
}

/// Makes each folder of `toolchain` that needs it, at the `place` that a layer has for it.
pub fn adopt(
    toolchain: &Path,
    extent: Extent,
    machine: &Machine,
    place: impl Fn(&Path) -> PathBuf,
) -> io::Result<()> {
    let mut pending = vec![(toolchain.to_owned(), 0)];
    while let Some((folder, depth)) = pending.pop() {
        let is_own = is_own(&folder);
        if !folder.is_dir() || !machine.shows(&folder) {
            continue;
        }
        // To write in a folder, an overlay copies each one on the way to it.
        if is_own
            && let Some(parent) = folder.parent()
            && has_another_users(parent, machine)
        {
            fs::create_dir_all(place(parent))?;
        }
        if is_own && extent != Extent::Whole {
            continue;
        }
        let is_needed = !is_own && is_writable(&folder);
        if is_needed {
            fs::create_dir_all(place(&folder))?;
        }
        let is_near_top = depth < TOOLCHAIN_DEPTH;
        // A folder that cannot be written is searched only near a toolchain's top.
        let may_hold_more = is_needed || is_own || is_near_top && !folder.ends_with("bin");
        if may_hold_more && (is_near_top || extent != Extent::Top) && folder != Path::new("/usr") {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(inner.map(|entry| (entry.path(), depth + 1)));
        }
    }
    Ok(())
}

/// Whether `folder`, or one above it that runs are shown, is another user's.
fn has_another_users(folder: &Path, machine: &Machine) -> bool {
    folder.ancestors().take_while(|it| machine.visible.contains(it)).any(|it| !is_own(it))
}

fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, Access::WRITE_OK).is_ok()
}

fn is_own(folder: &Path) -> bool {
    let (uid, gid) = (geteuid(), getegid().as_raw());
    let about = folder.symlink_metadata();
    about.is_ok_and(|it| it.uid() == uid.as_raw() && (uid.is_root() || it.gid() == gid))
}

fn shared() -> BTreeSet<PathBuf> {
    visible::real(visible::paths(SHARED).chain(env("RUNNER_TOOL_CACHE").map(PathBuf::from)))
}
