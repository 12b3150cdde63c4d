//! The worktree's files as a git tree. Every review, save and commit takes its files from here.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::worktree::{Worktree, list_of, new_files, paths, some_of};
use crate::cli::log;
use crate::git::{Git, ObjectStore};
use crate::model::Sha;
use crate::{Error, Result};

impl Worktree {
    /// Every file that is not ignored, as a tree in `store`. The index is not touched.
    pub fn tree(&self, store: &ObjectStore) -> Result<Sha> {
        let (tree, uncovered) = self.tree_of(&self.reader()?.with_store(store)?)?;
        if !uncovered.is_empty() {
            log::warn(&format!(
                "These files are left out, because they were ignored until the writer changed the \
                 rules: {}. If one belongs in the change, commit it with `git commit --no-verify`.",
                some_of(&uncovered)
            ));
        }
        Ok(tree)
    }

    /// Writes the files to the repository itself, for a commit. They must still make up `tree`.
    pub fn write_to_repository(&self, tree: &Sha) -> Result<()> {
        if self.tree_of(&self.reader()?)?.0 == *tree {
            return Ok(());
        }
        Err(Error::input(
            format!("{} changed while it was being committed", self.folder.display()),
            format!("review it again with `proofrun-queue-add --slug {} --wait`", self.slug),
        ))
    }

    /// The tree, and the uncovered files that it leaves out.
    pub(super) fn tree_of(&self, git: &Git) -> Result<(Sha, BTreeSet<PathBuf>)> {
        git.on_index_copy(|copy| {
            self.unstage_uncovered(copy)?;
            self.refuse_hidden_edits(copy)?;
            stage_deletions(copy, &[])?;
            let uncovered = self.stage_present(copy, &[], &BTreeSet::new())?;
            Ok((write_tree(copy)?, uncovered))
        })
    }

    /// An edit that a person has told git to overlook may be a password, or may be part of the
    /// change, so it can be neither taken nor left out. The writer's own edits are revealed.
    fn refuse_hidden_edits(&self, copy: &Git) -> Result<()> {
        let mut hidden = copy.reveal_hidden_edits()?;
        if hidden.is_empty() {
            return Ok(());
        }
        copy.text(&["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"])?;
        let edited = differing(copy, "--diff-filter=d", &[])?;
        let edited = BTreeSet::from_iter(paths(&edited));
        hidden.retain(|path| edited.contains(path.as_path()));
        let hidden = self.unknown_to_writer(hidden);
        if hidden.is_empty() {
            return Ok(());
        }
        Err(Error::input(
            format!("git is told to overlook your edits to {}", some_of(&hidden)),
            "undo an edit that is private; to make one part of the change, run `git update-index \
             --no-assume-unchanged PATH` or `git update-index --no-skip-worktree PATH`",
        ))
    }

    /// Takes the uncovered files out of a copy of the index. A person's `git add --all` stages them.
    pub(super) fn unstage_uncovered(&self, copy: &Git) -> Result<()> {
        if !self.has_rule_changes() {
            return Ok(());
        }
        let committed = self.parent()?.1;
        let added = ["diff-index", "--cached", "-z", "--name-only", "--diff-filter=A"];
        let added = copy.feed(&[&added[..], &[committed.as_str(), "--"]].concat(), b"")?;
        update_index(copy, &["--force-remove"], &list_of(self.uncovered_among(&added)?))
    }

    /// Stages every new or edited file but those in `except` and the uncovered ones, and returns
    /// the latter. `git add` would run git inside each submodule, under its own configuration.
    pub(super) fn stage_present(
        &self,
        copy: &Git,
        pathspecs: &[&str],
        except: &BTreeSet<PathBuf>,
    ) -> Result<BTreeSet<PathBuf>> {
        let edited = differing(copy, "--diff-filter=d", pathspecs)?;
        let new = new_files(copy, pathspecs)?;
        let uncovered = self.uncovered_among(&new)?;
        let present = paths(&edited).chain(paths(&new));
        let present = present.filter(|path| !uncovered.contains(*path) && !except.contains(*path));
        update_index(copy, &["--add", "--remove", "--replace"], &list_of(present))?;
        Ok(uncovered)
    }

    /// The paths in the tree, those that are deleted from it, and the tracked files of submodules.
    pub(super) fn paths_for_writer(&self) -> Result<BTreeSet<PathBuf>> {
        self.reader()?.on_index_copy(|copy| {
            self.unstage_uncovered(copy)?;
            self.refuse_hidden_edits(copy)?;
            let tracked = copy.feed(&["ls-files", "-z"], b"")?;
            // This has a submodule's files in the place of its folder.
            let recursive = copy.feed(&["ls-files", "-z", "--recurse-submodules"], b"")?;
            let new = new_files(copy, &[])?;
            let uncovered = self.uncovered_among(&new)?;
            let new = paths(&new).filter(|path| !uncovered.contains(*path));
            Ok(paths(&tracked).chain(paths(&recursive)).chain(new).map(PathBuf::from).collect())
        })
    }
}

pub(super) fn stage_deletions(copy: &Git, pathspecs: &[&str]) -> Result<()> {
    update_index(copy, &["--force-remove"], &differing(copy, "--diff-filter=D", pathspecs)?)
}

pub(super) fn write_tree(copy: &Git) -> Result<Sha> {
    copy.text(&["write-tree"])?.parse()
}

/// The paths that differ from the index, each ended by a NUL.
fn differing(git: &Git, filter: &str, pathspecs: &[&str]) -> Result<Vec<u8>> {
    let diff = ["diff-files", "-z", "--name-only", "--ignore-submodules=dirty", filter, "--"];
    git.feed(&[&diff, pathspecs].concat(), b"")
}

fn update_index(git: &Git, flags: &[&str], paths: &[u8]) -> Result<()> {
    if !paths.is_empty() {
        git.feed(&[&["update-index"], flags, &["-z", "--stdin"]].concat(), paths)?;
    }
    Ok(())
}
