//! Watching what is done to tracked files as it happens.
//!
//! A file's change time moves for much that leaves it as it is: `touch`, a hard link, or being
//! opened for writing in an overlay. Afterwards that looks the same as an edit which was undone.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, PipeReader, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::{Errno, retry_on_intr};

use super::files::Checkout;
use crate::sync::lock;

const MAX_FOLDERS: usize = 20_000;
/// Four times what Linux queues by default, so that a busy server cannot keep a read from ending.
const MAX_EVENTS_AT_ONCE: usize = 65_536;
const EVENTS: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE);

/// What has been seen, by paths from the checkout's root.
#[derive(Clone, Default)]
pub struct Edits {
    /// The files that were written, replaced, removed or given another mode.
    files: HashSet<PathBuf>,
    /// The folders that were moved or replaced, and so are no longer watched.
    folders: HashSet<PathBuf>,
    /// The files whose times or mode were set.
    attributes: HashSet<PathBuf>,
    /// The kernel dropped events.
    is_incomplete: bool,
}

impl Edits {
    pub fn may_have_changed(&self, path: &Path) -> bool {
        self.is_incomplete
            || self.files.contains(path)
            || path.ancestors().any(|folder| self.folders.contains(folder))
    }

    pub fn had_attributes_set(&self, path: &Path) -> bool {
        self.attributes.contains(path)
    }
}

pub struct EditWatch {
    watcher: Arc<Watcher>,
    /// Closing this ends the thread that reads the events.
    _running: PipeWriter,
}

struct Watcher {
    inotify: OwnedFd,
    /// The folder that each watch is on, from the checkout's root.
    watched: HashMap<i32, PathBuf>,
    /// The run's checkout, and the clean one.
    folder: PathBuf,
    clean: PathBuf,
    edits: Mutex<Edits>,
}

impl EditWatch {
    /// Watches a run's `folder`. `None` if the kernel will not watch all of it.
    pub fn start(checkout: &Checkout, folder: &Path) -> Option<Self> {
        let mut folders = HashSet::new();
        let mut last = None;
        for file in checkout.files() {
            if last.replace(file.folder.as_os_str()) != Some(file.folder.as_os_str()) {
                folders.extend(file.folder.ancestors());
            }
        }
        if folders.len() > MAX_FOLDERS {
            return None;
        }
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let flags = EVENTS | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        let mut watched = HashMap::new();
        for path in folders {
            match inotify::add_watch(&inotify, folder.join(path), flags) {
                Ok(watch) => drop(watched.insert(watch, path.to_owned())),
                Err(Errno::NOENT | Errno::NOTDIR) => {}
                Err(_) => return None,
            }
        }
        let watcher = Arc::new(Watcher {
            inotify,
            watched,
            folder: folder.to_owned(),
            clean: checkout.folder.clone(),
            edits: Mutex::default(),
        });
        let (ended, running) = io::pipe().ok()?;
        let reader = watcher.clone();
        std::thread::spawn(move || reader.read_until(&ended));
        Some(Self { watcher, _running: running })
    }

    /// What was done since this was last asked.
    pub fn take(&self) -> Edits {
        self.watcher.read();
        let mut edits = lock(&self.watcher.edits);
        let files = std::mem::take(&mut edits.files);
        let attributes = std::mem::take(&mut edits.attributes);
        Edits { files, attributes, ..edits.clone() }
    }
}

impl Watcher {
    /// Reads each event at once, since an event does not say what mode a file was given.
    fn read_until(&self, ended: &PipeReader) {
        let mut fds =
            [PollFd::new(ended, PollFlags::IN), PollFd::new(&self.inotify, PollFlags::IN)];
        while retry_on_intr(|| poll(&mut fds, None)).is_ok() && fds[0].revents().is_empty() {
            self.read();
        }
    }

    fn read(&self) {
        let mut edits = lock(&self.edits);
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        for _ in 0..MAX_EVENTS_AT_ONCE {
            let Ok(event) = events.next() else { return };
            edits.is_incomplete |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            if let (Some(folder), Some(name)) = (self.watched.get(&event.wd()), event.file_name()) {
                let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                self.note(path, event.events(), &mut edits);
            }
        }
        edits.is_incomplete = true;
    }

    fn note(&self, path: PathBuf, event: ReadFlags, edits: &mut Edits) {
        let Ok(clean) = self.clean.join(&path).symlink_metadata() else { return };
        if !event.contains(ReadFlags::ATTRIB) {
            let edited = if clean.is_dir() { &mut edits.folders } else { &mut edits.files };
            edited.insert(path);
            return;
        }
        // Git stores none of the permissions of other users, and a run has no other user.
        let now = self.folder.join(&path).symlink_metadata();
        if now.is_ok_and(|now| now.mode() & 0o700 == clean.mode() & 0o700) {
            edits.attributes.insert(path);
        } else {
            edits.files.insert(path);
        }
    }
}
