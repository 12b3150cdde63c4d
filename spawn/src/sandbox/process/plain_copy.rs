//! Copying a snapshot's layers into a run's own, before they are mounted.
//!
//! An overlay cannot rename a folder of a lower layer, and gives a lower file a new inode when it is
//! first linked to. What lies in its upper layer alone behaves as it does on the disk below.

use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use proofrun_core::{OrFail, Result};
use rustix::fs::{AtFlags, CWD, FileType, Mode, SeekFrom, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

use super::message::{self, Cached, Overlay, Root};
use crate::sandbox::folders;
use crate::sync::{in_parallel, lock};

const MAX_THREADS: usize = 8;

/// Makes the copies that `root` asks for. The runner calls this in the run's outer user namespace,
/// where it can read even a file that a build has closed to its owner.
pub fn make(root: &Root) -> Result<()> {
    // An abandoned run is mounted again for its teardown, with the copy that it had.
    let is_due = |it: &Overlay| has_copy(it) && !root.store.join(&it.upper).exists();
    if !root.overlays.iter().any(is_due) {
        return Ok(());
    }
    // The copy uses threads, and a process that has any cannot make a user namespace.
    let start = || -> io::Result<_> {
        let (socket, theirs) = message::pair()?;
        message::send(&socket, &root.overlays, &[])?;
        let mut copier = Command::new("/proc/self/exe");
        copier.arg("copy").current_dir(&root.store).stdin(theirs).status()?;
        Ok(socket)
    };
    message::answer(start().or_fail("copy a snapshot")?).map(drop)
}

fn has_copy(overlay: &Overlay) -> bool {
    !overlay.copied.is_empty() || overlay.cached.is_some()
}

/// Stdin is a socket that brings the overlays, and takes the outcome.
pub fn main() -> Result<()> {
    let copy = || match message::receive::<Vec<Overlay>>(io::stdin())? {
        Some((overlays, _)) => copy_all(&overlays),
        None => Ok(()),
    };
    message::report(io::stdin(), copy().map(|()| Vec::new()).or_fail("copy a snapshot"))
}

fn copy_all(overlays: &[Overlay]) -> io::Result<()> {
    let copier =
        Copier { links: Mutex::default(), owner: (geteuid().as_raw(), getegid().as_raw()) };
    let mut tops = Vec::new();
    for overlay in overlays.iter().filter(|it| has_copy(it)) {
        fs::create_dir_all(&overlay.upper)?;
        let (sources, target) = (overlay.copied.clone(), overlay.upper.clone());
        tops.push(Folder { sources, below: below(overlay).cloned().collect(), target });
    }
    copier.fill_all(tops)?;

    let mut cached = Vec::new();
    for overlay in overlays {
        if let Some(parts) = &overlay.cached {
            cached.extend(copier.start_on(parts, overlay)?);
        }
    }
    copier.fill_all(cached)
}

/// The folders that stay under the copy.
fn below(overlay: &Overlay) -> impl Iterator<Item = &PathBuf> {
    overlay.layers.iter().chain(&overlay.machine)
}

/// One folder of the copy, which has been made and is still empty.
struct Folder {
    /// The same folder in each of the layers that are copied, newest first.
    sources: Vec<PathBuf>,
    /// The same in those that stay under the copy.
    below: Vec<PathBuf>,
    target: PathBuf,
}

impl Folder {
    /// Makes the folder `name` in this one. The source numbered `newest` is the first to have it.
    fn make_inner(&self, name: &OsStr, newest: usize) -> io::Result<Self> {
        let target = self.target.join(name);
        fs::create_dir(&target)?;
        let (mut sources, mut hides_the_rest) = (Vec::new(), false);
        for source in self.sources[newest..].iter().map(|folder| folder.join(name)) {
            let Ok(about) = source.symlink_metadata() else { continue };
            hides_the_rest = !about.is_dir() || folders::is_opaque(&source);
            if about.is_dir() {
                sources.push(source);
            }
            if hides_the_rest {
                break;
            }
        }
        let mut below: Vec<_> = self.below.iter().map(|folder| folder.join(name)).collect();
        below.retain(|folder| folder.symlink_metadata().is_ok_and(|about| about.is_dir()));
        if hides_the_rest && !below.is_empty() {
            folders::make_opaque(&target)?;
            below.clear();
        }
        Ok(Self { sources, below, target })
    }

    fn has_below(&self, name: &OsStr) -> bool {
        self.below.iter().any(|folder| folder.join(name).symlink_metadata().is_ok())
    }
}

struct Copier {
    /// The first copy of each file that has several names, by the original's inode.
    links: Mutex<HashMap<u64, PathBuf>>,
    /// The user and group that a new file has.
    owner: (u32, u32),
}

impl Copier {
    /// Copies the folders of one depth at a time, several at once.
    fn fill_all(&self, mut level: Vec<Folder>) -> io::Result<()> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        while !level.is_empty() {
            let next = Mutex::new(Vec::new());
            in_parallel(threads, level.len(), |index| {
                self.fill(&level[index]).map(|inner| lock(&next).extend(inner))
            })?;
            level = std::mem::take(&mut lock(&next));
        }
        Ok(())
    }

    /// Copies the cached files into `overlay`, and returns the cached folders. A part is left out
    /// if the checkout has something in its place, or a link on the way to it.
    fn start_on(&self, cached: &Cached, overlay: &Overlay) -> io::Result<Vec<Folder>> {
        let (mut parts, top) = (Vec::new(), folders::open(&overlay.upper)?);
        for part in BufReader::new(File::open(&cached.list)?).split(0) {
            let part = PathBuf::from(OsString::from_vec(part?));
            let (source, target) = (cached.layer.join(&part), overlay.upper.join(&part));
            let below = below(overlay).map(|folder| folder.join(&part)).collect();
            let Some(parent) = part.parent() else {
                parts.push(Folder { sources: vec![source], below, target });
                continue;
            };
            let missing = parent.ancestors().take_while(|it| !overlay.upper.join(it).exists());
            let missing: Vec<_> = missing.collect();
            if folders::make_beneath(&top, parent).is_err() || target.symlink_metadata().is_ok() {
                continue;
            }
            // The newest layer decides a folder's mode, and `/tmp` may be on the way.
            for folder in missing {
                let mode = cached.layer.join(folder).metadata()?.mode() | 0o700;
                fs::set_permissions(overlay.upper.join(folder), Permissions::from_mode(mode))?;
            }
            let about = source.symlink_metadata()?;
            if about.is_dir() {
                fs::create_dir(&target)?;
                parts.push(Folder { sources: vec![source], below, target });
            } else if !about.file_type().is_char_device() {
                self.copy(&source, &about, &target)?;
            }
        }
        Ok(parts)
    }

    /// Copies the files of a folder, and returns the folders in it.
    fn fill(&self, folder: &Folder) -> io::Result<Vec<Folder>> {
        let (mut inner, mut seen) = (Vec::new(), HashSet::new());
        for (index, source) in folder.sources.iter().enumerate() {
            for entry in fs::read_dir(source)? {
                let entry = entry?;
                let (name, about) = (entry.file_name(), entry.metadata()?);
                if !seen.insert(name.clone()) {
                    continue;
                }
                let target = folder.target.join(&name);
                if about.is_dir() {
                    inner.push(folder.make_inner(&name, index)?);
                } else if !about.file_type().is_char_device() {
                    self.copy(&entry.path(), &about, &target)?;
                } else if folder.has_below(&name) {
                    // A whiteout with nothing to hide would be listed as a file.
                    folders::whiteout(&target)?;
                }
            }
        }
        if let Some(source) = folder.sources.first() {
            self.copy_attributes(source, &source.metadata()?, &folder.target)?;
        }
        Ok(inner)
    }

    /// Copies anything but a folder.
    fn copy(&self, source: &Path, about: &Metadata, target: &Path) -> io::Result<()> {
        let file = if about.nlink() == 1 {
            create(source, about, target)?
        } else {
            match lock(&self.links).entry(about.ino()) {
                Entry::Occupied(first) => return fs::hard_link(first.get(), target),
                Entry::Vacant(first) => create(source, about, first.insert(target.to_owned()))?,
            }
        };
        if let Some(file) = file.filter(|_| about.len() > 0) {
            copy_content(&File::open(source)?, about, &file)?;
        }
        self.copy_attributes(source, about, target)
    }

    fn copy_attributes(&self, source: &Path, about: &Metadata, target: &Path) -> io::Result<()> {
        if (about.uid(), about.gid()) != self.owner {
            // Only root's runs have other users, and only root could give a file to one.
            let _ = lchown(target, Some(about.uid()), Some(about.gid()));
        }
        if !about.is_symlink() {
            copy_extended_attributes(source, target)?;
            fs::set_permissions(target, about.permissions())?;
        }
        let times = Timestamps {
            last_access: Timespec { tv_sec: about.atime(), tv_nsec: about.atime_nsec() },
            last_modification: Timespec { tv_sec: about.mtime(), tv_nsec: about.mtime_nsec() },
        };
        Ok(rustix::fs::utimensat(CWD, target, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}

/// Makes a link, a pipe or a socket like `source`. For a plain file, it returns an empty one.
fn create(source: &Path, about: &Metadata, target: &Path) -> io::Result<Option<File>> {
    match FileType::from_raw_mode(about.mode()) {
        FileType::RegularFile => return File::create_new(target).map(Some),
        FileType::Symlink => symlink(fs::read_link(source)?, target)?,
        kind => rustix::fs::mknodat(CWD, target, kind, Mode::empty(), 0)?,
    }
    Ok(None)
}

/// The kernel does the copying, and shares the blocks where the file system can. Holes stay holes.
fn copy_content(source: &File, about: &Metadata, mut target: &File) -> io::Result<()> {
    if about.blocks() * 512 >= about.len() {
        return io::copy(&mut source.take(about.len()), &mut target).map(drop);
    }
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(source, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return target.set_len(about.len()),
            start => start?,
        };
        end = rustix::fs::seek(source, SeekFrom::Hole(start))?;
        rustix::fs::seek(source, SeekFrom::Start(start))?;
        rustix::fs::seek(target, SeekFrom::Start(start))?;
        io::copy(&mut source.take(end - start), &mut target)?;
    }
}

/// Leaves out an overlay's own, which describe the layers that lay under `source`.
fn copy_extended_attributes(source: &Path, target: &Path) -> io::Result<()> {
    let size = rustix::fs::llistxattr_query(source).unwrap_or(0);
    if size == 0 {
        return Ok(());
    }
    let mut names = vec![0; size];
    let size = rustix::fs::llistxattr(source, &mut names[..])?;
    for name in names[..size].split(|&byte| byte == 0) {
        let is_users = name.starts_with(b"user.") && !name.starts_with(b"user.overlay.");
        if is_users || name.starts_with(b"system.posix_acl_") {
            let name = OsStr::from_bytes(name);
            let mut value = vec![0; rustix::fs::lgetxattr_query(source, name)?];
            rustix::fs::lgetxattr(source, name, &mut value[..])?;
            rustix::fs::lsetxattr(target, name, &value, XattrFlags::empty())?;
        }
    }
    Ok(())
}
