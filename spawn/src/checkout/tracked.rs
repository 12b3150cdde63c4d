//! Noticing that a run touched tracked files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags, ResolveFlags};

use super::edits::{EditWatch, Edits};
use super::files::Checkout;
use crate::sync::both;

/// The coarsest tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(10);

/// npm writes its lock file again even when it has nothing to change.
const NPM: &str = "`npm ci`, or `npm_config_save=false` in npm's environment,";
/// Lock files, and how to install without writing to each.
const LOCK_FILES: [(&str, &str); 8] = [
    ("package-lock.json", NPM),
    ("npm-shrinkwrap.json", NPM),
    ("yarn.lock", "`yarn install --frozen-lockfile`"),
    ("pnpm-lock.yaml", "`pnpm install --frozen-lockfile`"),
    ("Cargo.lock", "cargo's `--locked`"),
    ("uv.lock", "uv's `--frozen`"),
    ("go.sum", "go's `-mod=readonly`"),
    ("Gemfile.lock", "`BUNDLE_FROZEN=true`"),
];

/// How to leave alone the first of `files` that is a lock file.
pub fn lock_file_advice(files: &[String]) -> Option<String> {
    let (name, how) = files.iter().find_map(|file| lock_file(Path::new(file)))?;
    Some(format!("{how} leaves {name} as it is"))
}

fn lock_file(path: &Path) -> Option<(&'static str, &'static str)> {
    let name = path.file_name()?;
    LOCK_FILES.into_iter().find(|(known, _)| name == *known)
}

/// A run's checkout, as seen from outside the run.
pub struct View {
    /// Leads to the run's root folder.
    pub root: PathBuf,
    /// From `root`.
    pub checkout: PathBuf,
    /// If `root` is an overlay, the folder that holds all that the run has written to it.
    pub upper: Option<PathBuf>,
}

impl View {
    pub fn folder(&self) -> PathBuf {
        self.root.join(&self.checkout)
    }
}

/// What a run has done to a path of an overlay.
#[derive(Clone, Copy, PartialEq)]
enum Written {
    Nothing,
    /// It is the snapshot's folder, with changes somewhere inside.
    Inside,
    Replaced,
}

/// Asks the upper layer about paths, looking into no folder that the run has left alone.
struct UpperLayer<'a> {
    view: &'a View,
    folders: HashMap<PathBuf, Written>,
}

/// How one folder of the checkout stands.
struct FolderState<'a> {
    /// From the checkout's root.
    path: &'a Path,
    /// The run may have written to it, or to something in it.
    is_written: bool,
    is_linked: Option<bool>,
}

impl FolderState<'_> {
    /// Whether a link now stands for it, or for a folder above it.
    fn is_linked(&mut self, checkout: &Path) -> bool {
        let mut above = self.path.ancestors().filter(|it| it.parent().is_some());
        *self.is_linked.get_or_insert_with(|| above.any(|it| checkout.join(it).is_symlink()))
    }
}

impl UpperLayer<'_> {
    fn folder_state<'p>(&mut self, path: &'p Path) -> FolderState<'p> {
        let is_written = self.written(&self.view.checkout.join(path)) != Written::Nothing;
        FolderState { path, is_written, is_linked: None }
    }

    /// `path` is from the run's root.
    fn written(&mut self, path: &Path) -> Written {
        let Some(upper) = &self.view.upper else { return Written::Replaced };
        let Some(parent) = path.parent() else { return Written::Inside };
        let above = self.folders.get(parent).copied().unwrap_or_else(|| {
            let written = self.written(parent);
            self.folders.insert(parent.to_owned(), written);
            written
        });
        if above != Written::Inside {
            return above;
        }
        let path = upper.join(path);
        let is_opaque = || rustix::fs::lgetxattr(&path, "user.overlay.opaque", &mut [0; 8]).is_ok();
        match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Written::Nothing,
            Ok(about) if about.is_dir() && !is_opaque() => Written::Inside,
            _ => Written::Replaced,
        }
    }
}

/// A digest of how one tracked file stands. A large checkout has many, so it is small.
#[derive(Clone, Copy, PartialEq)]
struct Stamp(u64);

impl Stamp {
    const AS_IN_SNAPSHOT: Self = Self(0);
    const ABSENT: Self = Self(1);
}

/// How the tracked files stood.
pub struct Stamps {
    look: Look,
    /// The key of the digests, which no command knows.
    key: RandomState,
    /// Without this, every new change time counts as a write.
    watch: Option<EditWatch>,
}

struct Look {
    /// In the order of the checkout's list.
    stamps: Vec<Stamp>,
    /// Any later write gives its file a later time than this.
    time: SystemTime,
}

impl Stamps {
    pub fn take(checkout: &Checkout, view: &View) -> Self {
        let key = RandomState::new();
        let (watch, look) = both(
            || EditWatch::start(checkout, &view.folder()),
            || Look::take(checkout, view, &key),
        );
        Self { look, key, watch }
    }

    /// The files whose content or mode has changed since the last look, even if it was put back.
    pub fn touched(&mut self, checkout: &Checkout, view: &View) -> Vec<String> {
        let before = std::mem::replace(&mut self.look, Look::take(checkout, view, &self.key));
        let edits = self.watch.as_ref().map(EditWatch::take);
        let is_unedited = |path: &Path, edits: &Edits| {
            // A write through a memory map or a hard link has no event, but it does set this time.
            let modified = view.folder().join(path).symlink_metadata().and_then(|it| it.modified());
            let is_explained =
                modified.is_ok_and(|time| time <= before.time) || edits.had_attributes_set(path);
            is_explained && !edits.may_have_changed(path) && is_clean(checkout, view, path)
        };
        let stamps = before.stamps.iter().zip(&self.look.stamps);
        let restamped = checkout.files().zip(stamps).filter(|(_, (was, is))| was != is);
        restamped
            .map(|(file, _)| file.path())
            .filter(|path| !edits.as_ref().is_some_and(|edits| is_unedited(path, edits)))
            .map(|path| path.display().to_string())
            .collect()
    }
}

impl Look {
    /// Returns once any further edit is sure to get a later time.
    fn take(checkout: &Checkout, view: &View, key: &RandomState) -> Self {
        let (folder, mut upper) = (view.folder(), UpperLayer { view, folders: HashMap::new() });
        let (mut stamps, mut newest) = (Vec::new(), Duration::ZERO);
        let mut parent = upper.folder_state(Path::new(""));
        for file in checkout.files() {
            // The list is sorted, so most files lie in the same folder as the one before.
            if parent.path.as_os_str() != file.folder.as_os_str() {
                parent = upper.folder_state(file.folder);
            }
            let is_written = parent.is_written
                && upper.written(&view.checkout.join(file.path())) != Written::Nothing;
            if !is_written {
                stamps.push(Stamp::AS_IN_SNAPSHOT);
            } else if !parent.is_linked(&folder)
                && let Some((stamp, changed)) = stamp(&folder.join(file.path()), key)
            {
                newest = newest.max(changed);
                stamps.push(stamp);
            } else {
                stamps.push(Stamp::ABSENT);
            }
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        std::thread::sleep((newest + TICK).saturating_sub(now).min(TICK));
        Self { stamps, time: SystemTime::now() - TICK }
    }
}

/// Also returns the file's change time. No command can set that, so an edit shows even after it has
/// been undone.
fn stamp(file: &Path, key: &RandomState) -> Option<(Stamp, Duration)> {
    let about = file.symlink_metadata().ok()?;
    let changed = Duration::new(about.ctime() as u64, about.ctime_nsec() as u32);
    Some((Stamp(key.hash_one((about.ino(), changed))), changed))
}

/// Whether a run's file has the content and the mode that the clean checkout's has.
pub fn is_clean(checkout: &Checkout, view: &View, path: &Path) -> bool {
    let (clean, theirs) = (checkout.folder.join(path), view.checkout.join(path));
    File::open(&view.root).and_then(|root| is_same(&clean, &root, &theirs)).unwrap_or(false)
}

/// Follows no link of the run's, and opens nothing of it but a plain file.
fn is_same(clean: &Path, root: &File, path: &Path) -> io::Result<bool> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let theirs = rustix::fs::openat2(root, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    let (theirs, ours) = (File::from(theirs), clean.symlink_metadata()?);
    let about = theirs.metadata()?;
    if (about.file_type(), about.len()) != (ours.file_type(), ours.len()) {
        return Ok(false);
    }
    if about.is_symlink() {
        let target = rustix::fs::readlinkat(&theirs, "", Vec::new())?;
        return Ok(target.as_bytes() == fs::read_link(clean)?.as_os_str().as_encoded_bytes());
    }
    let mut theirs = File::open(format!("/proc/self/fd/{}", theirs.as_raw_fd()))?;
    let (mut clean, mut left, mut right) = (File::open(clean)?, [0; 16 * 1024], [0; 16 * 1024]);
    loop {
        let length = clean.read(&mut left)?;
        theirs.read_exact(&mut right[..length])?;
        if length == 0 || left[..length] != right[..length] {
            return Ok(length == 0 && about.mode() & 0o100 == ours.mode() & 0o100);
        }
    }
}
