//! Noticing which files of a checkout a run opens or executes.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

pub struct Opens {
    watcher: OwnedFd,
    checkout: PathBuf,
    /// Each watch reports once. Hard links to one file share a watch.
    watched: HashMap<i32, Vec<PathBuf>>,
    opened: BTreeSet<PathBuf>,
    recent: BTreeSet<PathBuf>,
    /// The kernel has refused a watch or dropped events.
    is_incomplete: bool,
}

impl Opens {
    /// `None` if the kernel will not watch at all. A file that does not exist is never opened.
    pub fn watch<'a>(checkout: &Path, paths: impl Iterator<Item = &'a Path>) -> Option<Self> {
        let mut opens = Self {
            watcher: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            checkout: checkout.to_owned(),
            watched: HashMap::new(),
            opened: BTreeSet::new(),
            recent: BTreeSet::new(),
            is_incomplete: false,
        };
        paths.for_each(|path| opens.add_watch(path));
        Some(opens)
    }

    /// Those opened so far, or `None` if that is not known of them all.
    pub fn opened(&mut self) -> Option<BTreeSet<PathBuf>> {
        self.read_events();
        (!self.is_incomplete).then(|| self.opened.clone())
    }

    /// Those known to have been opened since this was last asked.
    pub fn take_recent(&mut self) -> BTreeSet<PathBuf> {
        self.read_events();
        let recent = std::mem::take(&mut self.recent);
        recent.iter().for_each(|path| self.add_watch(path));
        recent
    }

    fn add_watch(&mut self, path: &Path) {
        let flags = WatchFlags::OPEN | WatchFlags::ONESHOT | WatchFlags::DONT_FOLLOW;
        match inotify::add_watch(&self.watcher, self.checkout.join(path), flags) {
            Ok(watch) => self.watched.entry(watch).or_default().push(path.to_owned()),
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            Err(_) => self.is_incomplete = true,
        }
    }

    fn read_events(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.watcher, &mut buffer);
        loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::OPEN) => {
                    let paths = self.watched.remove(&event.wd()).unwrap_or_default();
                    self.opened.extend(paths.iter().cloned());
                    self.recent.extend(paths);
                }
                Ok(event) => {
                    self.is_incomplete |= event.events().contains(ReadFlags::QUEUE_OVERFLOW)
                }
                Err(error) => return self.is_incomplete |= error != Errno::AGAIN,
            }
        }
    }
}
