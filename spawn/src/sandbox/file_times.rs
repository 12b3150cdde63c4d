//! The times of a checkout's tracked files, by which a compiler decides what to build again.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proofrun_core::{OrFail, Result};
use rustix::fs::{AtFlags, Timespec, Timestamps, UTIME_OMIT};

use super::cache::Cache;
use super::context::RunContext;
use super::folders;
use super::run::Run;
use super::snapshot::Snapshot;

/// The kernel's clock for files lags by up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const UNCHANGED: Timespec = Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT };

impl RunContext {
    /// Gives each tracked file of a new run the time that it had in the cache's build, and makes the
    /// `changed` ones newer than anything which that built. `ended` is when that build ended.
    pub fn date_as_cached(
        &self,
        run: &Run<'_>,
        snapshot: &Snapshot,
        cache: &Cache,
        changed: &BTreeSet<PathBuf>,
        ended: u64,
    ) -> Result<()> {
        // Some tools know a file's time only to the second. That second must also be over, or git
        // would read the changed files, and so hide that the build itself had not.
        let next_second = ended / 1000 + 1;
        let over = SystemTime::UNIX_EPOCH + Duration::from_secs(next_second + 1) + CLOCK_TICK;
        std::thread::sleep(over.duration_since(SystemTime::now()).unwrap_or_default());
        let later = Timespec { tv_sec: next_second.cast_signed(), tv_nsec: 0 };

        let theirs = cache.source.0.folder.join("0").join(&self.store()?.checkout);
        let mut ours = Dater::new(run)?;
        let newer: HashSet<_> = changed.iter().flat_map(|path| path.ancestors()).collect();
        let mut date = |path: &Path| {
            let before = theirs.join(path).symlink_metadata().ok();
            let before = before.filter(|_| !newer.contains(path));
            let time = before
                .map_or(later, |it| Timespec { tv_sec: it.mtime(), tv_nsec: it.mtime_nsec() });
            ours.set(path, time)
        };
        let mut last_folder = PathBuf::new();
        for file in snapshot.tracked_files() {
            let folder = file.parent().unwrap_or(&file);
            let entered = folder.ancestors().take_while(|it| !last_folder.starts_with(it));
            entered.chain([&*file]).try_for_each(&mut date).or_fail("set a tracked file's time")?;
            folder.clone_into(&mut last_folder);
        }
        // These may include files of the policy's folder that this commit does not have.
        newer.iter().try_for_each(|path| date(path)).or_fail("set a tracked file's time")
    }
}

/// Sets times in a run's checkout. It follows no link, and passes over what is not there.
struct Dater {
    checkout: OwnedFd,
    /// The folder of the last path, which most paths share.
    last: (PathBuf, Option<OwnedFd>),
}

impl Dater {
    fn new(run: &Run<'_>) -> Result<Self> {
        let open = || folders::open(&run.checkout_folder()).or_fail("open the checkout");
        Ok(Self { checkout: open()?, last: (PathBuf::new(), Some(open()?)) })
    }

    fn set(&mut self, path: &Path, time: Timespec) -> io::Result<()> {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return Ok(()) };
        if self.last.0 != folder {
            self.last = (folder.to_owned(), folders::open_beneath(&self.checkout, folder).ok());
        }
        let Some(folder) = &self.last.1 else { return Ok(()) };
        let times = Timestamps { last_access: UNCHANGED, last_modification: time };
        match rustix::fs::utimensat(folder, name, &times, AtFlags::SYMLINK_NOFOLLOW) {
            Err(rustix::io::Errno::NOENT) => Ok(()),
            set => Ok(set?),
        }
    }
}
