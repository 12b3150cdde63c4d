//! The files that git would now store, but that a task leaves out.
//!
//! There is one rule: what has kept a path's content out of git at any snapshot of the task does so
//! for the rest of it, whoever changes the rules, and even if the file is made later. Only a file
//! whose content the writer already knows is exempt.
//!
//! A snapshot is taken before and after each of the writer's attempts, and at each review, `commit`
//! and `kill`. A rule that comes and goes between two snapshots is not remembered, and nor is one
//! outside the worktree, such as those in `.git/info/exclude`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::rules::Covers;
use super::tree::{differing, update_index};
use super::worktree::{Worktree, list_of, path_set, paths};
use crate::git::Git;
use crate::os::files;
use crate::{OrFail, Result};

const DELETIONS: &str = "deletions.json";

/// Paths of a commit, each with its mode, type and id as `git ls-tree` gives them.
pub(super) type Committed = BTreeMap<PathBuf, String>;

impl Worktree {
    /// Remembers the rules, and which committed files are deleted. `git` supplies the index.
    pub(super) fn remember_covers(&self, git: &Git) -> Result<()> {
        if !self.has_folder() {
            return Ok(());
        }
        self.keep_rules(git)?;
        let mut deleted = self.staged(git, "--diff-filter=D")?;
        deleted.extend(path_set(&git.feed(&["ls-files", "-z", "--deleted"], b"")?));
        let before = self.deletions();
        let mut deletions = before.clone();
        deletions.extend(self.committed(&deleted)?);
        if deletions == before {
            return Ok(());
        }
        // A path need not be UTF-8, so it cannot be a key in JSON.
        let entries = Vec::from_iter(deletions.iter().map(|(path, it)| (path.as_os_str(), it)));
        let json = serde_json::to_vec(&entries).or_fail("list the deleted files")?;
        files::replace(&self.notes().join(DELETIONS), json)
    }

    /// Takes the private content out of a copy of the index, where a person's `git add --all` puts
    /// it. Returns the paths that had some.
    pub(super) fn unstage_private(&self, copy: &Git) -> Result<BTreeSet<PathBuf>> {
        self.remember_covers(copy)?;
        let edited = self.staged(copy, "--diff-filter=MT")?;
        let unfiltered = self.private_edits(&edited)?;
        set_entries(copy, &self.committed(&unfiltered)?)?;
        let mut private = self.private_new_files(&self.staged(copy, "--diff-filter=A")?)?;
        private.extend(self.private_replacements(&edited)?);
        update_index(copy, &["--force-remove"], &list_of(&private))?;
        private.extend(unfiltered);
        Ok(private)
    }

    /// Those of these new files that have lost a cover, or are in a nested repository. Git lists
    /// the files of one that is made in a tracked folder, and does not read its rules.
    pub(super) fn private_new_files(&self, new: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        let mut private = uncovered(&self.ignore_history(new)?);
        private.extend(uncovered(&self.filter_history(new)?));
        let is_nested = |path: &&PathBuf| self.entry(path).parents().any(|it| it.is_repository());
        private.extend(new.iter().filter(is_nested).cloned());
        Ok(self.unknown_to_writer(private))
    }

    /// Those of these tracked files that have lost their filter.
    pub(super) fn private_edits(&self, edited: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        Ok(self.unknown_to_writer(uncovered(&self.filter_history(edited)?)))
    }

    /// Those of these files that have ever had a filter, so that git may not hold their content.
    pub(super) fn filtered_among(&self, files: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        Ok(ever_covered(self.filter_history(files)?))
    }

    /// What `HEAD` has at these paths.
    pub(super) fn committed(&self, wanted: &BTreeSet<PathBuf>) -> Result<Committed> {
        let mut committed = Committed::new();
        if wanted.is_empty() {
            return Ok(committed);
        }
        self.git().each(&["ls-tree", "-r", "-z", self.parent()?.1.as_str()], |line| {
            let mut fields = line.splitn(2, |&byte| byte == b'\t');
            if let Some(entry) = fields.next()
                && let Some(path) = fields.flat_map(paths).next()
                && wanted.contains(path)
            {
                committed.insert(path.to_owned(), String::from_utf8_lossy(entry).into_owned());
            }
            Ok(())
        })?;
        Ok(committed)
    }

    /// The ignored files that stand where a committed one was deleted. Git does not ignore them
    /// until the deletion is staged. `staged` has the paths at which the index differs from `HEAD`.
    fn private_replacements(&self, staged: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        let deletions = self.deletions();
        let is_back = |path: &&PathBuf| {
            staged.contains(*path) || self.folder.join(path).symlink_metadata().is_ok()
        };
        let back = deletions.keys().filter(is_back).cloned().collect();
        let ignored = self.unknown_to_writer(ever_covered(self.ignore_history(&back)?));
        let mut replaced = self.committed(&ignored)?;
        // A path at which another version has since been committed is meant to be tracked.
        replaced.retain(|path, entry| deletions.get(path) == Some(entry));
        let edited = self.differing_from(&replaced)?;
        Ok(replaced.into_keys().filter(|it| staged.contains(it) || edited.contains(it)).collect())
    }

    /// The paths at which the worktree has something other than these entries.
    fn differing_from(&self, entries: &Committed) -> Result<BTreeSet<PathBuf>> {
        if entries.is_empty() {
            return Ok(BTreeSet::new());
        }
        self.reader()?.on_index_copy(|copy| {
            copy.text(&["read-tree", "--empty"])?;
            set_entries(copy, entries)?;
            // If this fails, as it does at a filter that must not run, every file counts as edited.
            copy.output(&["update-index", "-q", "--ignore-submodules", "--refresh"], b"")?;
            Ok(path_set(&differing(copy, "--diff-filter=d", &[])?))
        })
    }

    /// The committed files that have been seen deleted, each as it was then committed.
    fn deletions(&self) -> Committed {
        let stored = fs::read(self.notes().join(DELETIONS)).unwrap_or_default();
        let entries: Vec<(OsString, String)> = serde_json::from_slice(&stored).unwrap_or_default();
        entries.into_iter().map(|(path, entry)| (path.into(), entry)).collect()
    }

    /// The paths at which the index differs from `HEAD` in the way that `filter` selects.
    fn staged(&self, git: &Git, filter: &str) -> Result<BTreeSet<PathBuf>> {
        let committed = self.parent()?.1;
        let diff =
            ["diff-index", "--cached", "-z", "--name-only", filter, committed.as_str(), "--"];
        Ok(path_set(&git.feed(&diff, b"")?))
    }
}

/// The paths that had a cover under one set of rules, and not the same one under the next.
fn uncovered(history: &[Covers]) -> BTreeSet<PathBuf> {
    let mut uncovered = BTreeSet::new();
    for (before, after) in history.iter().zip(history.iter().skip(1)) {
        let lost = before.iter().filter(|(path, cover)| after.get(*path) != Some(cover));
        uncovered.extend(lost.map(|(path, _)| path.clone()));
    }
    uncovered
}

fn ever_covered(history: Vec<Covers>) -> BTreeSet<PathBuf> {
    history.into_iter().flat_map(Covers::into_keys).collect()
}

/// Puts these entries in a copy of the index.
fn set_entries(copy: &Git, entries: &Committed) -> Result<()> {
    let line = |path: &Path, entry: &str| {
        [entry.as_bytes(), b"\t", path.as_os_str().as_bytes(), b"\0"].concat()
    };
    let lines = Vec::from_iter(entries.iter().flat_map(|(path, entry)| line(path, entry)));
    if !lines.is_empty() {
        copy.feed(&["update-index", "-z", "--index-info"], &lines)?;
    }
    Ok(())
}
