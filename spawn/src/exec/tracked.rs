//! Noticing that a run touched tracked files.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use proofrun_core::Result;

use super::checkout::Checkout;

/// The coarsest tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(10);

/// Each tracked file's inode and change time. No command can set that time, so an edit shows even
/// after it has been undone.
pub struct Stamps(Vec<Option<(u64, Duration)>>);

impl Stamps {
    /// Returns once any further edit is sure to get a later time.
    pub fn take(checkout: &Checkout) -> Self {
        let stamps = read(checkout);
        let newest = stamps.iter().flatten().map(|(_, changed)| *changed).max().unwrap_or_default();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        std::thread::sleep((newest + TICK).saturating_sub(now).min(TICK));
        Self(stamps)
    }

    /// The files written to since the last look, even with the content that they had.
    pub fn touched(&mut self, checkout: &Checkout) -> Vec<String> {
        let now = Self::take(checkout);
        let files = checkout.files.iter().zip(self.0.iter().zip(&now.0));
        let touched = files.filter(|(_, (before, after))| before != after);
        let touched = touched.map(|(path, _)| path.display().to_string()).collect();
        *self = now;
        touched
    }
}

fn read(checkout: &Checkout) -> Vec<Option<(u64, Duration)>> {
    let stamp = |path: &Path| {
        let about = checkout.folder.join(path).symlink_metadata().ok()?;
        Some((about.ino(), Duration::new(about.ctime() as u64, about.ctime_nsec() as u32)))
    };
    checkout.files.iter().map(|path| stamp(path)).collect()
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
