//! The folder in which the writer works, which is never the worktree itself.
//!
//! It is given only the files that a review would see. So the writer cannot read, copy or destroy
//! anything else of a person's, whatever it does to the ignore rules, and however large that is.
//! A filter may encrypt, so a file that has one is given as it is committed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::entry::{Entry, Version};
use super::inventory::{Agreed, Inventory};
use super::unused_name;
use super::worktree::Worktree;
use crate::cli::log;
use crate::git::Git;
use crate::os::files;
use crate::{Error, OrFail, Result};

impl Worktree {
    /// Brings the writer's copy up to date, saves the worktree, and returns the copy's folder. The
    /// changes of the last turn must have been applied, with [`Self::apply_writers_changes`].
    pub fn prepare_writers_copy(&self) -> Result<PathBuf> {
        self.update_copy()?;
        // This comes second, so every version in the inventory that is still there has been saved.
        self.save_before_writer()?;
        files::replace(&self.turn_flag(), "")?;
        Ok(self.writers_copy())
    }

    pub(super) fn writers_copy(&self) -> PathBuf {
        self.beside("writer")
    }

    /// A file that exists from the start of a turn until its changes have been applied.
    pub(super) fn turn_flag(&self) -> PathBuf {
        self.notes().join("turn")
    }

    fn update_copy(&self) -> Result<()> {
        let copy = self.writers_copy();
        let mut inventory = match self.inventory() {
            Some(inventory) if copy.is_dir() => inventory,
            _ => self.keep_rest_of_copy().map(|()| Inventory::new())?,
        };
        let given = self.paths_for_writer()?;
        // These are listed before they are copied, so no crash makes them look like the writer's.
        for path in &given {
            inventory.entry(path.clone()).or_default();
        }
        self.store_inventory(&inventory)?;
        files::make_private(&copy)?;

        let mut kept = Kept::new(self)?;
        let failed = |path: &Path, error: io::Error| {
            Error::input(
                format!("{} could not be copied for the writer: {error}", path.display()),
                format!("check that you can read it, or delete {}", copy.display()),
            )
        };
        // What is out of date goes first, since a folder may be taking the place of a file.
        let mut missing = Vec::new();
        for (path, agreed) in std::mem::take(&mut inventory) {
            let (ours, theirs) = (self.entry(&path), Entry { root: &copy, path: &path });
            let version = if given.contains(&path) { ours.version() } else { Ok(Version::Absent) };
            let version = version.map_err(|error| failed(&path, error))?;
            let in_copy = theirs.version().map_err(|error| failed(&path, error))?;
            if version.is_file() && agreed.worktree == version && agreed.copy == in_copy {
                inventory.insert(path, agreed);
                continue;
            }
            withdraw(theirs, agreed.copy, ours, &mut kept).map_err(|error| failed(&path, error))?;
            if version.is_file() || version == Version::Folder {
                missing.push((path, version));
            }
        }
        // Git never filters a link.
        let is_link = |path: &Path| self.folder.join(path).is_symlink();
        let files = missing.iter().filter(|(path, version)| version.is_file() && !is_link(path));
        let filtered = self.filtered_among(&files.map(|(path, _)| path.clone()).collect())?;
        let committed = self.committed(&filtered)?;
        for (path, worktree) in missing {
            let theirs = Entry { root: &copy, path: &path };
            let as_committed = filtered.contains(&path);
            let given = match committed.get(&path) {
                Some(entry) => give_committed(&self.git(), entry, theirs, &mut kept),
                None if as_committed => continue,
                None => give(self.entry(&path), worktree, theirs, &mut kept),
            };
            let copy = given.map_err(|error| failed(&path, error))?;
            inventory.insert(path, Agreed { worktree, copy, as_committed });
        }
        self.unlink_copy(&mut kept)?;
        files::replace(&copy.join(".git"), self.link())?;
        kept.announce();
        self.store_inventory(&inventory)
    }

    /// Takes the copy's `.git` away, so that a person's git never reads one that the writer made.
    pub(super) fn unlink_copy(&self, kept: &mut Kept) -> Result<()> {
        let link = Entry { root: &self.writers_copy(), path: Path::new(".git") };
        let is_repository = link.version().is_ok_and(|it| it == Version::Folder);
        let removed = if is_repository { kept.take(link) } else { link.remove() };
        removed.or_fail("remove `.git` from the writer's copy")
    }

    pub(super) fn end_turn(&self) -> Result<()> {
        match fs::remove_file(self.turn_flag()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.or_fail("end the writer's turn"),
        }
    }

    /// Frees the name of the copy, and keeps whatever is in it.
    pub(super) fn keep_rest_of_copy(&self) -> Result<()> {
        let copy = self.writers_copy();
        if copy.symlink_metadata().is_ok() {
            let kept = unused_name::move_to(&copy, &Kept::stem(self))?;
            log::say(&format!("What is left of the writer's copy is kept in {kept}"));
        }
        Ok(())
    }
}

/// Takes a file out of the copy. It is kept, unless it is as it was `given` or the worktree has it.
fn withdraw(theirs: Entry<'_>, given: Version, ours: Entry<'_>, kept: &mut Kept) -> io::Result<()> {
    match theirs.version()? {
        Version::Absent | Version::Folder => Ok(()),
        now if now == given || theirs.is_same_file(ours)? => theirs.remove(),
        _ => kept.take(theirs),
    }
}

/// Puts what the worktree has, at `version`, in the copy. Returns its version there.
fn give(
    ours: Entry<'_>,
    version: Version,
    theirs: Entry<'_>,
    kept: &mut Kept,
) -> io::Result<Version> {
    if version == Version::Folder && theirs.version()? == Version::Folder {
        return Ok(Version::Folder);
    }
    kept.take(theirs.blocked_by().unwrap_or(theirs))?;
    if version == Version::Folder { theirs.make_folder() } else { ours.copy_to(theirs) }?;
    theirs.version()
}

/// Puts the content of `entry`, which is from `git ls-tree`, in the copy. Returns its version there.
fn give_committed(
    git: &Git,
    entry: &str,
    theirs: Entry<'_>,
    kept: &mut Kept,
) -> io::Result<Version> {
    let id = entry.rsplit(' ').next().unwrap_or_default();
    let mode = if entry.starts_with("100755") { 0o777 } else { 0o666 };
    let content = git.feed(&["cat-file", "blob", id], b"").map_err(io::Error::other)?;
    kept.take(theirs.blocked_by().unwrap_or(theirs))?;
    theirs.create(&content, mode)?;
    theirs.version()
}

/// A new folder for what has to leave the writer's copy and is nowhere else.
pub(super) struct Kept {
    folder: PathBuf,
}

impl Kept {
    pub fn new(worktree: &Worktree) -> Result<Self> {
        let is_taken = |name: &str| Path::new(name).symlink_metadata().is_ok();
        Ok(Self { folder: unused_name::first(&Self::stem(worktree), is_taken)?.into() })
    }

    fn stem(worktree: &Worktree) -> String {
        worktree.beside("writer.kept").to_string_lossy().into_owned()
    }

    /// Moves whatever is there, if anything, to the same path in this folder.
    pub fn take(&mut self, entry: Entry<'_>) -> io::Result<()> {
        if entry.version()? == Version::Absent {
            return Ok(());
        }
        files::make_private(&self.folder).map_err(io::Error::other)?;
        entry.move_to(Entry { root: &self.folder, ..entry })
    }

    pub fn announce(self) {
        if self.folder.exists() {
            log::say(&format!("The writer's own files are kept in {}", self.folder.display()));
        }
    }
}
