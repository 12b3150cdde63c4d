//! Noticing that a run touched tracked files.

use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use proofrun_core::Result;
use proofrun_core::model::sha256;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{Mode, OFlags};

use super::Checkout;

/// The coarsest tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(10);
const MAX_LOCK_FILE: u64 = 64 * 1024 * 1024;
const MAX_WATCHED: usize = 2000;

/// Lock files, and how to install without changing each.
const LOCK_FILES: [(&str, &str); 8] = [
    ("package-lock.json", "`npm ci` or `npm install --no-save`"),
    ("npm-shrinkwrap.json", "`npm ci` or `npm install --no-save`"),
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

#[derive(PartialEq)]
enum Stamp {
    Absent,
    /// No command can set the change time, so an edit shows even after it has been undone.
    File {
        inode: u64,
        changed: Duration,
        executable: bool,
    },
    /// Installers write a lock file again even when they have nothing to change.
    Lock {
        digest: String,
    },
}

/// How each tracked file stood.
pub struct Stamps {
    stamps: Vec<Stamp>,
    /// npm sets the mode of a package's programs whenever it links them, which moves their change
    /// time. This tells that from an edit.
    programs: Option<OwnedFd>,
}

impl Stamps {
    /// Returns once any further edit is sure to get a later time.
    pub fn take(checkout: &Checkout) -> Self {
        let stamps: Vec<_> = checkout
            .files()
            .map(|path| stamp(&checkout.folder.join(path)).unwrap_or(Stamp::Absent))
            .collect();
        let programs = watch_programs(checkout, &stamps);
        let times = stamps.iter().filter_map(|stamp| match stamp {
            Stamp::File { changed, .. } => Some(*changed),
            _ => None,
        });
        let newest = times.max().unwrap_or_default();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        std::thread::sleep((newest + TICK).saturating_sub(now).min(TICK));
        Self { stamps, programs }
    }

    /// The files written to since the last look, even with the content that they had.
    pub fn touched(&mut self, checkout: &Checkout) -> Vec<String> {
        let now = Self::take(checkout);
        let unedited =
            self.programs.as_ref().is_some_and(|it| rustix::io::ioctl_fionread(it) == Ok(0));
        let only_linked = |before: &Stamp, after: &Stamp| {
            unedited && before.program().is_some_and(|inode| after.program() == Some(inode))
        };
        let files = checkout.files().zip(self.stamps.iter().zip(&now.stamps));
        let touched =
            files.filter(|(_, (before, after))| before != after && !only_linked(before, after));
        let touched = touched.map(|(path, _)| path.display().to_string()).collect();
        *self = now;
        touched
    }
}

impl Stamp {
    /// The inode of an executable file.
    fn program(&self) -> Option<u64> {
        match self {
            Self::File { inode, executable: true, .. } => Some(*inode),
            _ => None,
        }
    }
}

fn stamp(file: &Path) -> Option<Stamp> {
    let about = file.symlink_metadata().ok()?;
    if lock_file(file).is_some() && about.is_file() && about.len() <= MAX_LOCK_FILE {
        // A server that is still running could have swapped it for a link or a pipe.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let (file, mut content) = (rustix::fs::open(file, flags, Mode::empty()).ok()?, Vec::new());
        File::from(file).take(MAX_LOCK_FILE).read_to_end(&mut content).ok()?;
        return Some(Stamp::Lock { digest: sha256(&content) });
    }
    Some(Stamp::File {
        inode: about.ino(),
        changed: Duration::new(about.ctime() as u64, about.ctime_nsec() as u32),
        executable: about.is_file() && about.mode() & 0o100 != 0,
    })
}

/// In a Node project, something that has an event to read once an executable file is written to or
/// moved. Without it, every change time counts.
fn watch_programs(checkout: &Checkout, stamps: &[Stamp]) -> Option<OwnedFd> {
    checkout.files().find(|path| path.ends_with("package.json"))?;
    let programs = checkout.files().zip(stamps).filter(|(_, it)| it.program().is_some());
    if !(1..=MAX_WATCHED).contains(&programs.clone().count()) {
        return None;
    }
    let edits = WatchFlags::MODIFY
        | WatchFlags::CLOSE_WRITE
        | WatchFlags::MOVE_SELF
        | WatchFlags::DELETE_SELF;
    let watcher = inotify::init(CreateFlags::CLOEXEC).ok()?;
    for (path, _) in programs {
        inotify::add_watch(&watcher, checkout.folder.join(path), edits | WatchFlags::DONT_FOLLOW)
            .ok()?;
    }
    Some(watcher)
}

/// Those of `touched` whose content or mode now differs. The checkout's own git folder may have
/// been tampered with, so this uses a new one at `git_dir`.
pub fn altered(checkout: &Checkout, touched: Vec<String>, git_dir: &Path) -> Result<Vec<String>> {
    if touched.is_empty() {
        return Ok(touched);
    }
    let git = checkout.origin.lend(git_dir, &checkout.folder, &checkout.commit)?;
    git.text(&["read-tree", checkout.commit.as_str()])?;
    git.text(&["update-index", "-q", "--ignore-submodules", "--refresh"])?;
    let differing = git.list(&["diff-files", "-z", "--name-only", "--ignore-submodules"])?;
    let differing: std::collections::HashSet<_> = differing.into_iter().collect();
    Ok(touched.into_iter().filter(|path| differing.contains(path)).collect())
}
