//! Applying the writer's changes to the worktree, which is the only way in which it can change it.
//!
//! A path is changed only if the worktree still has there exactly what the writer was given, which
//! has been saved, or nothing at all. Anything else is a person's, and stays.
//!
//! This may be killed at any point, and the next call finishes it.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::entry::{Entry, Version};
use super::inventory::{Agreed, Inventory};
use super::worktree::{Worktree, new_files, paths, some_of};
use super::writer_copy::Kept;
use crate::Result;
use crate::cli::log;

/// A path at which the writer's copy is not as it was given.
struct Change {
    path: PathBuf,
    before: Agreed,
    /// What the copy has now.
    now: Version,
}

impl Worktree {
    /// Applies the changes of the writer's last turn, even one that was cut short, unless that has
    /// been done. No writer may be running.
    pub fn apply_writers_changes(&self) -> Result<()> {
        if !self.turn_flag().exists() {
            return Ok(());
        }
        if let Some(mut inventory) = self.inventory().filter(|_| self.writers_copy().is_dir()) {
            let mut kept = Kept::new(self)?;
            self.unlink_copy(&mut kept)?;
            let changes = self.changes(&inventory)?;
            self.remember_covers(&self.git())?;
            self.apply_all(&changes, &mut inventory, &mut kept);
            self.remember_covers(&self.git())?;
            kept.announce();
            self.store_inventory(&inventory)?;
        }
        self.end_turn()
    }

    /// Deletions come first, since a file may be taking the place of a folder.
    fn changes(&self, inventory: &Inventory) -> Result<Vec<Change>> {
        let copy = self.writers_copy();
        let git = self.git_in(&copy);
        let (tracked, new) = (git.feed(&["ls-files", "-z"], b"")?, new_files(&git, &[])?);
        let mut candidates = BTreeSet::from_iter(inventory.keys().map(PathBuf::as_path));
        candidates.extend(paths(&tracked).chain(paths(&new)));
        let mut changes = Vec::new();
        // What is in a folder comes before the folder.
        for path in candidates.into_iter().rev() {
            let before = inventory.get(path).copied().unwrap_or_default();
            // What cannot be looked at is left as it was given.
            let now = Entry { root: &copy, path }.version().unwrap_or(before.copy);
            if now != before.copy && (now.is_file() || before.copy != Version::Absent) {
                changes.push(Change { path: path.to_owned(), before, now });
            }
        }
        changes.sort_by_key(|change| change.now.is_file());
        Ok(changes)
    }

    fn apply_all(&self, changes: &[Change], inventory: &mut Inventory, kept: &mut Kept) {
        let copy = self.writers_copy();
        let mut refused = BTreeSet::new();
        for change in changes {
            let path = &change.path;
            let theirs = Entry { root: &copy, path };
            match self.apply(change, theirs) {
                Ok(Some(Version::Absent)) => drop(inventory.remove(path)),
                Ok(Some(worktree)) => {
                    inventory.insert(
                        path.clone(),
                        Agreed { worktree, copy: change.now, as_committed: false },
                    );
                }
                Ok(None) => {
                    if change.now.is_file() {
                        // If it cannot be moved, it stays in the copy.
                        let _ = kept.take(theirs);
                    }
                    refused.insert(path);
                }
                Err(error) => {
                    let path = path.display();
                    log::warn(&format!("The writer's change to {path} was not applied: {error}"));
                }
            }
        }
        if !refused.is_empty() {
            log::warn(&format!(
                "The writer's changes to these paths were not applied, because you have edited \
                 them, or they are ignored files of yours, have a git filter or are in another \
                 repository: {}",
                some_of(refused)
            ));
        }
    }

    /// Returns what the worktree then has at the path, or `None` if the path is a person's.
    fn apply(&self, change: &Change, theirs: Entry<'_>) -> io::Result<Option<Version>> {
        let ours = self.entry(&change.path);
        let found = ours.version()?;
        let is_deletion = !change.now.is_file();
        if is_deletion && found == Version::Absent || theirs.is_same_file(ours)? {
            return Ok(Some(found));
        }
        if change.before.as_committed {
            return Ok(None);
        }
        let is_as_given = || Ok::<_, io::Error>(ours.version()? == change.before.worktree);
        if !is_as_given()? || ours.blocked_by().is_some() || is_in_another_repository(ours) {
            return Ok(None);
        }
        if is_deletion {
            return ours.remove().map(|()| Some(Version::Absent));
        }
        // The file is made outside the worktree, so that no crash leaves half of it there. It takes
        // the one name in the copy that is known to be free, and that is never applied.
        let incoming = Entry { root: theirs.root, path: Path::new(".git") };
        let replace = || {
            theirs.copy_to(incoming)?;
            if !is_as_given()? {
                return Ok(None);
            }
            if found == Version::Folder {
                ours.remove()?;
            }
            incoming.move_to(ours)?;
            ours.version().map(Some)
        };
        let replaced = replace();
        incoming.remove()?;
        replaced
    }
}

/// What is in a submodule or a nested repository is neither saved nor reviewed.
fn is_in_another_repository(entry: Entry<'_>) -> bool {
    entry.is_repository() || entry.parents().any(Entry::is_repository)
}
