//! The worktree's files as a git tree. Every review, save and commit takes its files from here.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::worktree::{Worktree, list_of, new_files, path_set, paths, some_of};
use crate::cli::log;
use crate::git::{Git, ObjectStore};
use crate::model::Sha;
use crate::{Error, Result};

impl Worktree {
    /// Every file that is not private, as a tree in `store`. The index is not touched.
    pub fn tree(&self, store: &ObjectStore) -> Result<Sha> {
        let (tree, private) = self.tree_of(&self.reader()?.with_store(store)?)?;
        if !private.is_empty() {
            log::warn(&format!(
                "What these files now hold is left out, because they were ignored or had a git \
                 filter earlier in the task, or are in a nested repository: {}. If one belongs in \
                 the change and holds no secret, commit it with `git commit --no-verify`.",
                some_of(&private)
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

    /// The tree, and the private files that git would have put in it.
    pub(super) fn tree_of(&self, git: &Git) -> Result<(Sha, BTreeSet<PathBuf>)> {
        git.on_index_copy(|copy| {
            let mut private = self.unstage_private(copy)?;
            self.refuse_hidden_edits(copy)?;
            stage_deletions(copy, &[])?;
            private.extend(self.stage_present(copy, &[], &BTreeSet::new())?);
            Ok((write_tree(copy)?, private))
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

    /// Stages every new or edited file but those in `except` and the private ones, and returns
    /// the latter. `git add` would run git inside each submodule, under its own configuration.
    pub(super) fn stage_present(
        &self,
        copy: &Git,
        pathspecs: &[&str],
        except: &BTreeSet<PathBuf>,
    ) -> Result<BTreeSet<PathBuf>> {
        let edited = path_set(&differing(copy, "--diff-filter=d", pathspecs)?);
        let new = path_set(&new_files(copy, pathspecs)?);
        let mut private = self.private_new_files(&new)?;
        private.extend(self.private_edits(&edited)?);
        let present = edited.iter().chain(&new);
        let present = present.filter(|path| !private.contains(*path) && !except.contains(*path));
        update_index(copy, &["--add", "--remove", "--replace"], &list_of(present))?;
        Ok(private)
    }

    /// The paths in the tree, those that are deleted from it, and the tracked files of submodules.
    pub(super) fn paths_for_writer(&self) -> Result<BTreeSet<PathBuf>> {
        self.reader()?.on_index_copy(|copy| {
            self.unstage_private(copy)?;
            self.refuse_hidden_edits(copy)?;
            let tracked = copy.feed(&["ls-files", "-z"], b"")?;
            // This has a submodule's files in the place of its folder.
            let recursive = copy.feed(&["ls-files", "-z", "--recurse-submodules"], b"")?;
            let new = path_set(&new_files(copy, &[])?);
            let private = self.private_new_files(&new)?;
            let new = new.difference(&private).map(PathBuf::as_path);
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
pub(super) fn differing(git: &Git, filter: &str, pathspecs: &[&str]) -> Result<Vec<u8>> {
    let diff = ["diff-files", "-z", "--name-only", "--ignore-submodules=dirty", filter, "--"];
    git.feed(&[&diff, pathspecs].concat(), b"")
}

pub(super) fn update_index(git: &Git, flags: &[&str], paths: &[u8]) -> Result<()> {
    if !paths.is_empty() {
        git.feed(&[&["update-index"], flags, &["-z", "--stdin"]].concat(), paths)?;
    }
    Ok(())
}
