//! Noticing which of all a checkout's tracked files a build reads.
//!
//! A checkout may have more files than the kernel will watch, so its folders are watched. Access
//! times would not do, since `cp` and `cat` leave them as they are.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, PipeReader, PipeWriter, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use proofrun_core::{OrFail, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::retry_on_intr;

use super::run::Run;
use super::snapshot::Snapshot;

const MAX_FOLDERS: usize = 20_000;
/// The files that a build makes among the tracked ones count too.
const MAX_OPENED: usize = 400_000;

pub struct ReadWatch {
    checkout: PathBuf,
    /// Closing the pipe ends the thread. `None` if the kernel will not watch every folder.
    reader: Option<(PipeWriter, JoinHandle<Option<Opened>>)>,
}

/// A digest of the path of each file that has been opened.
#[derive(Default)]
struct Opened {
    key: RandomState,
    digests: HashSet<u64>,
}

impl ReadWatch {
    /// Watches a new run of `snapshot`.
    pub fn start(run: &Run<'_>, snapshot: &Snapshot) -> Self {
        let checkout = run.checkout_folder();
        let start = || {
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let flags = WatchFlags::OPEN | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
            let mut folders = HashSet::new();
            for file in snapshot.tracked_files() {
                folders.insert(file.parent()?.to_owned());
                (folders.len() <= MAX_FOLDERS).then_some(())?;
            }
            let mut watched = HashMap::new();
            for folder in folders {
                match inotify::add_watch(&inotify, checkout.join(&folder), flags) {
                    Ok(watch) => drop(watched.insert(watch, folder)),
                    Err(rustix::io::Errno::NOENT | rustix::io::Errno::NOTDIR) => {}
                    Err(_) => return None,
                }
            }
            let (ended, running) = io::pipe().ok()?;
            Some((running, std::thread::spawn(move || collect(&inotify, &watched, &ended))))
        };
        Self { reader: start(), checkout }
    }

    /// Writes to `list` the tracked files that were read, each ended by a NUL. If that is not
    /// known, it lists them all. The run must not have ended.
    pub fn finish(self, snapshot: &Snapshot, list: &Path) -> Result<()> {
        let opened = self.reader.and_then(|(running, thread)| {
            drop(running);
            thread.join().ok()?
        });
        let was_read = |file: &Path| {
            let is_opened = |it: &Opened| it.digests.contains(&it.key.hash_one(file));
            // A hard link passes a file's content on without opening it.
            let is_linked =
                || self.checkout.join(file).symlink_metadata().is_ok_and(|it| it.nlink() > 1);
            opened.as_ref().is_none_or(is_opened) || is_linked()
        };
        let write = || -> io::Result<()> {
            let mut list = BufWriter::new(File::create_new(list)?);
            for file in snapshot.tracked_files().filter(|file| was_read(file)) {
                list.write_all(file.as_os_str().as_bytes())?;
                list.write_all(&[0])?;
            }
            list.flush()
        };
        write().or_fail("list the files that the build read")
    }
}

/// Reads events until `ended` closes. `None` if some were lost.
fn collect(
    inotify: &OwnedFd,
    watched: &HashMap<i32, PathBuf>,
    ended: &PipeReader,
) -> Option<Opened> {
    let (mut opened, mut buffer) = (Opened::default(), [MaybeUninit::uninit(); 16 * 1024]);
    let mut fds = [PollFd::new(ended, PollFlags::IN), PollFd::new(inotify, PollFlags::IN)];
    loop {
        retry_on_intr(|| poll(&mut fds, None)).ok()?;
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let is_lost = event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            if is_lost || opened.digests.len() > MAX_OPENED {
                return None;
            }
            if let (Some(folder), Some(name)) = (watched.get(&event.wd()), event.file_name()) {
                let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                opened.digests.insert(opened.key.hash_one(path.as_path()));
            }
        }
        if !fds[0].revents().is_empty() {
            return Some(opened);
        }
    }
}
