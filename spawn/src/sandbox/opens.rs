//! Noticing which files of a checkout a run opens or executes.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

pub struct Opens {
    watcher: OwnedFd,
    /// Hard links to one file share a watch.
    unopened: HashMap<i32, Vec<PathBuf>>,
    opened: BTreeSet<PathBuf>,
}

impl Opens {
    /// `None` if the kernel will not watch them all. A file that does not exist is never opened.
    pub fn watch<'a>(checkout: &Path, paths: impl Iterator<Item = &'a Path>) -> Option<Self> {
        let watcher = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let flags = WatchFlags::OPEN | WatchFlags::ONESHOT | WatchFlags::DONT_FOLLOW;
        let mut unopened = HashMap::<_, Vec<_>>::new();
        for path in paths {
            match inotify::add_watch(&watcher, checkout.join(path), flags) {
                Ok(watch) => unopened.entry(watch).or_default().push(path.to_owned()),
                Err(Errno::NOENT | Errno::NOTDIR) => {}
                Err(_) => return None,
            }
        }
        Some(Self { watcher, unopened, opened: BTreeSet::new() })
    }

    /// Those opened so far, or `None` if the kernel dropped events.
    pub fn opened(&mut self) -> Option<BTreeSet<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.watcher, &mut buffer);
        loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => return None,
                Ok(event) if event.events().contains(ReadFlags::OPEN) => {
                    self.opened.extend(self.unopened.remove(&event.wd()).unwrap_or_default());
                }
                Ok(_) => {}
                Err(Errno::AGAIN) => return Some(self.opened.clone()),
                Err(_) => return None,
            }
        }
    }
}
