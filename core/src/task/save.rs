//! Saving a worktree's uncommitted work under `refs/proofrun/saved`.
//!
//! The ref is `SLUG.before-writer` before an attempt, `SLUG.before-commit` for what was staged and
//! differs from the files, and `SLUG` when the task ends. Only these saves and `commit` add objects
//! to the repository. A review adds none.

use std::path::Path;

use super::tree::{stage_deletions, write_tree};
use super::unused_name;
use super::worktree::{Worktree, branch_ref, list_of, paths};
use crate::cli::log;
use crate::git::Git;
use crate::model::Sha;
use crate::{Error, Result};

const SAVED: &str = "refs/proofrun/saved";

impl Worktree {
    /// Saves whatever the writer's changes are about to be able to replace.
    pub(super) fn save_before_writer(&self) -> Result<()> {
        let save = || {
            let staged = self.git().on_index_copy(|copy| self.staged_tree(copy))?;
            let (tree, _) = self.tree_of(&self.reader()?)?;
            self.save_as(&format!("{SAVED}/{}.before-writer", self.slug), &staged, &tree)
        };
        save().map_err(|error| self.not_saved("the writer was not started", error))
    }

    /// Saves the work of a worktree that is about to be removed. Returns the files that git now
    /// holds, each ended by a NUL. That leaves out those that need a filter which must not run, the
    /// private ones, and those that git is told to overlook, whose edits may be private.
    pub(super) fn save_before_removal(&self) -> Result<Vec<u8>> {
        let save = || {
            let exclude = |name| format!(":(exclude,attr:filter={name})");
            let pathspecs = Vec::from_iter(self.untrusted_filters()?.into_iter().map(exclude));
            let pathspecs = Vec::from_iter(pathspecs.iter().map(String::as_str));
            self.reader()?.on_index_copy(|copy| {
                let staged = self.staged_tree(copy)?;
                // A damaged index has no marks left to read.
                let overlooked =
                    self.unknown_to_writer(copy.reveal_hidden_edits().unwrap_or_default());
                // A new index has no file times, so git reads every file before any is deleted.
                copy.text(&["read-tree", "--empty"])?;
                copy.text(&["read-tree", staged.as_str()])?;
                // The index may have been unusable, so that this one is `HEAD`'s.
                self.unstage_private(copy)?;
                if self.is_checked_out() {
                    stage_deletions(copy, &pathspecs)?;
                }
                let private = self.stage_present(copy, &pathspecs, &overlooked)?;
                let tree = write_tree(copy)?;
                self.save_as(&format!("{SAVED}/{}", self.slug), &staged, &tree)?;
                let held = copy.feed(&[&["ls-files", "-z", "--"], &pathspecs[..]].concat(), b"")?;
                let is_saved =
                    |path: &&Path| !overlooked.contains(*path) && !private.contains(*path);
                Ok(list_of(paths(&held).filter(is_saved)))
            })
        };
        save().map_err(|error| self.not_saved("it stays", error))
    }

    /// Saves what is staged, if committing `tree` would drop it.
    pub fn save_before_commit(&self, tree: &Sha) -> Result<()> {
        let save = || {
            let staged = self.git().on_index_copy(|copy| self.staged_tree(copy))?;
            if staged == *tree {
                return Ok(());
            }
            self.save_as(&format!("{SAVED}/{}.before-commit", self.slug), &staged, &staged)
        };
        save().map_err(|error| self.not_saved("nothing was committed", error))
    }

    /// Saves what outlives a deleted folder: what was staged, and any commits on a detached `HEAD`.
    pub(super) fn save_without_folder(&self) -> Result<()> {
        let remains = self.without_folder();
        let save = || {
            let staged = remains.git().on_index_copy(|copy| remains.staged_tree(copy))?;
            remains.save_as(&format!("{SAVED}/{}", self.slug), &staged, &staged)
        };
        save().map_err(|error| self.not_saved("git still lists it", error))
    }

    /// `HEAD`'s commit and tree. An orphan or deleted branch has no commit, so an empty one is made.
    pub(super) fn parent(&self) -> Result<(Sha, Sha)> {
        let git = self.git();
        let error = match self.head() {
            Ok(head) => return Ok((head.commit, head.tree)),
            Err(error) => error,
        };
        if git.find_commit("HEAD")?.is_some() {
            return Err(error);
        }
        let empty = String::from_utf8_lossy(&git.feed(&["mktree"], b"")?).trim().parse()?;
        Ok((git.scratch_commit(&empty, &[], "No commit was checked out")?, empty))
    }

    /// Git writes the index last, so a checkout that was cut short has none.
    fn is_checked_out(&self) -> bool {
        self.git_dir.join("index").exists()
    }

    /// What is staged, or `HEAD`'s tree if the index is missing, is damaged or has conflicts.
    fn staged_tree(&self, copy: &Git) -> Result<Sha> {
        if let Err(error) = self.unstage_private(copy) {
            let is_damaged = copy.feed(&["ls-files", "--unmerged"], b"").is_err();
            return if is_damaged { Ok(self.parent()?.1) } else { Err(error) };
        }
        match copy.text(&["write-tree"]) {
            Ok(tree) if self.is_checked_out() => tree.parse(),
            _ => Ok(self.parent()?.1),
        }
    }

    /// Commits the two trees on top of `HEAD`, and gives the result a ref unless it has one.
    fn save_as(&self, stem: &str, staged: &Sha, tree: &Sha) -> Result<()> {
        let git = self.git();
        let (mut tip, committed) = self.parent()?;
        for (before, after, what) in [(&committed, staged, "Staged"), (staged, tree, "Uncommitted")]
        {
            if before != after {
                tip =
                    git.scratch_commit(after, &[&tip], &format!("{what} work of {}", self.slug))?;
            }
        }
        if git.find_commit(&branch_ref(&self.slug))?.as_ref() != Some(&tip) {
            // This is tried twice, because the git of a process that was killed may be taking the
            // same name at this moment.
            let name = name_commit(&git, stem, &tip).or_else(|_| name_commit(&git, stem, &tip))?;
            log::say(&format!(
                "Apart from private files, submodules and nested repositories, uncommitted work is \
                 saved as {name}"
            ));
        }
        Ok(())
    }

    pub(super) fn not_saved(&self, consequence: &str, error: Error) -> Error {
        let folder = self.folder.display();
        let message = format!("the work in {folder} was not saved, so {consequence}: {error}");
        Error { message, ..error }
    }
}

/// Finds or creates a ref to `commit` among `stem`, `stem.2` and so on, and overwrites none.
fn name_commit(git: &Git, stem: &str, commit: &Sha) -> Result<String> {
    let format = "--format=%(refname) %(objectname)";
    let refs = git.text(&["for-each-ref", format, &format!("{stem}*")])?;
    let refs: Vec<_> = refs.lines().filter_map(|line| line.split_once(' ')).collect();
    let target = |name: &str| refs.iter().find(|(it, _)| *it == name).map(|(_, id)| *id);
    let name =
        unused_name::first(stem, |name| target(name).is_some_and(|id| id != commit.as_str()))?;
    if target(&name).is_none() {
        // The empty old value makes git refuse a name that exists.
        git.run_to_completion(&["update-ref", &name, commit.as_str(), ""], None)?;
    }
    Ok(name)
}
