//! Noticing that a run renames a folder which it started with, as only a plain copy lets it do.

use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

pub struct Renames(OwnedFd);

impl Renames {
    /// Watches as many of the checkout's folders as the kernel allows. A rename that is missed
    /// costs only time: the check then has to pass as often as an unsteady one does.
    pub fn watch(checkout: &Path) -> Option<Self> {
        let watcher = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let flags = WatchFlags::MOVE_SELF | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        let mut folders = vec![checkout.to_owned()];
        while let Some(folder) = folders.pop() {
            if inotify::add_watch(&watcher, &folder, flags) == Err(rustix::io::Errno::NOSPC) {
                break;
            }
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.extend(inner.map(|entry| entry.path()));
        }
        Some(Self(watcher))
    }

    pub fn happened(self) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::MOVE_SELF) {
                return true;
            }
        }
        false
    }
}
