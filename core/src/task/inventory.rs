//! What the writer's copy was given, and what the worktree had at each of those paths.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::entry::Version;
use super::worktree::Worktree;
use crate::os::files;
use crate::{OrFail, Result};

const FILE: &str = "inventory.json";

/// The versions of one path on the two sides, when they last agreed.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Agreed {
    pub worktree: Version,
    pub copy: Version,
    /// The file has a filter, so the copy has what is committed and not the worktree's content.
    #[serde(default)]
    pub as_committed: bool,
}

pub(super) type Inventory = BTreeMap<PathBuf, Agreed>;

impl Worktree {
    /// `None` if it is missing or damaged. Nothing in the writer's copy is then used or removed.
    pub(super) fn inventory(&self) -> Option<Inventory> {
        let stored = fs::read(self.notes().join(FILE)).ok()?;
        let entries: Vec<(OsString, Agreed)> = serde_json::from_slice(&stored).ok()?;
        Some(entries.into_iter().map(|(path, agreed)| (path.into(), agreed)).collect())
    }

    /// Leaves out each file that is exactly as the writer left it, or was given it.
    pub(super) fn unknown_to_writer(&self, mut paths: BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        if !paths.is_empty() {
            for (path, agreed) in self.inventory().unwrap_or_default() {
                let is_known = |now: Version| now.is_file() && now == agreed.worktree;
                if paths.contains(&path)
                    && !agreed.as_committed
                    && self.entry(&path).version().is_ok_and(is_known)
                {
                    paths.remove(&path);
                }
            }
        }
        paths
    }

    pub(super) fn store_inventory(&self, inventory: &Inventory) -> Result<()> {
        // A path need not be UTF-8, so it cannot be a key in JSON.
        let entries = Vec::from_iter(inventory.iter().map(|(path, it)| (path.as_os_str(), it)));
        let json = serde_json::to_vec(&entries).or_fail("list the writer's files")?;
        files::make_private(&self.notes())?;
        files::replace(&self.notes().join(FILE), json)
    }
}
