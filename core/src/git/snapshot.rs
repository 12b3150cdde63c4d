//! Turning a working tree into a commit, without touching its index or any ref.
//!
//! The objects go where the [`Git`] writes, so give it a store unless the work is meant to be saved.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::repository::Git;
use crate::model::Sha;
use crate::os::files;
use crate::{OrFail, Result};

/// The committer of every commit that no branch holds.
pub const SCRATCH_EMAIL: &str = "proofrun@localhost";

impl Git {
    /// The working tree as a commit, which is `HEAD` itself if nothing has changed.
    pub fn snapshot(&self, except: &[PathBuf]) -> Result<Sha> {
        let head = self.commit("HEAD")?;
        let tree = self.working_tree(except)?;
        if self.text(&["rev-parse", "HEAD^{tree}"])? == tree.as_str() {
            return Ok(head);
        }
        self.scratch_commit(&tree, &[&head], "Working tree")
    }

    /// The working tree as a tree object, with new files and the edits inside submodules. The paths
    /// in `except` are as they are in `HEAD`.
    pub fn working_tree(&self, except: &[PathBuf]) -> Result<Sha> {
        self.on_index_copy(|git| {
            git.reveal_hidden_edits()?;
            git.text(&["add", "--all", "--sparse"])?;
            for path in git.checked_out_submodules()? {
                let commit = self.submodule(&path)?.snapshot(except)?;
                let entry = [b"160000 ", commit.as_str().as_bytes(), b"\t"].concat();
                let entry = [&entry, path.as_os_str().as_bytes(), b"\0"].concat();
                git.feed(&["update-index", "-z", "--index-info"], &entry)?;
            }
            for path in except {
                if let Some(path) = path.strip_prefix(self.folder()).ok().and_then(Path::to_str) {
                    git.text(&["--literal-pathspecs", "reset", "--quiet", "HEAD", "--", path])?;
                }
            }
            git.text(&["write-tree"])?.parse()
        })
    }

    fn checked_out_submodules(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        self.each(&["ls-files", "-z", "--format=%(objectmode) %(path)"], |entry| {
            if let Some(path) = entry.strip_prefix(b"160000 ").map(OsStr::from_bytes)
                && self.folder().join(path).join(".git").exists()
            {
                paths.push(path.into());
            }
            Ok(())
        })?;
        Ok(paths)
    }

    /// Clears the `assume-unchanged` and `skip-worktree` marks, which make git overlook an edit.
    /// Returns the paths that had one. Call it only inside [`Self::on_index_copy`].
    pub(crate) fn reveal_hidden_edits(&self) -> Result<BTreeSet<PathBuf>> {
        let mut assumed = Vec::new();
        let mut skipped = Vec::new();
        self.each(&["ls-files", "-z", "-v"], |entry| {
            if let [tag, b' ', path @ ..] = entry {
                if tag.is_ascii_lowercase() {
                    assumed.push(path.to_vec());
                }
                if tag.eq_ignore_ascii_case(&b'S') {
                    skipped.push(path.to_vec());
                }
            }
            Ok(())
        })?;
        // A file that a sparse checkout leaves out has not been deleted, so it keeps its mark.
        let sparse = ["config", "--type=bool", "--default=false", "core.sparseCheckout"];
        if !skipped.is_empty() && self.text(&sparse)? == "true" {
            let folder = self.folder();
            skipped.retain(|path| folder.join(OsStr::from_bytes(path)).symlink_metadata().is_ok());
        }
        for (flag, paths) in [("--no-assume-unchanged", &assumed), ("--no-skip-worktree", &skipped)]
        {
            if !paths.is_empty() {
                self.feed(&["update-index", flag, "-z", "--stdin"], &paths.join(&0))?;
            }
        }
        Ok(assumed.iter().chain(&skipped).map(|path| OsStr::from_bytes(path).into()).collect())
    }

    /// Gives `work` a git whose changes to the index are thrown away.
    pub fn on_index_copy<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let scratch = match self.store() {
            Some(store) => files::scratch_in(store.folder())?,
            None => files::scratch()?,
        };
        let copy = scratch.path().join("index");
        let index = self.folder().join(self.text(&["rev-parse", "--git-path", "index"])?);
        // Git rereads files that are as new as the index, so the copy keeps the index's time.
        if let Ok(modified) = index.metadata().and_then(|index| index.modified()) {
            fs::copy(&index, &copy)
                .and_then(|_| File::open(&copy)?.set_modified(modified))
                .or_fail("copy git's index")?;
        }
        let git = self
            .clone()
            .with_env("GIT_INDEX_FILE", &copy)
            // A split index would write its shared part into the repository.
            .with_config("core.splitIndex=false")
            // Each of these two lets git take a file to be unchanged without looking at it.
            .with_config("core.ignoreStat=false")
            .with_config("core.fsmonitor=false")
            // This would refuse a file whose line ends git cannot convert back.
            .with_config("core.safecrlf=false")
            .with_config("core.hooksPath=/dev/null");
        work(&git)
    }

    /// A commit that no branch holds. The same tree and parents give the same id.
    pub fn scratch_commit(&self, tree: &Sha, parents: &[&Sha], message: &str) -> Result<Sha> {
        let mut git = self.clone();
        for (author, committer, value) in [
            ("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "proofrun"),
            ("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL", SCRATCH_EMAIL),
            ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE", "2000-01-01T00:00:00Z"),
        ] {
            git = git.with_env(author, value).with_env(committer, value);
        }
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", message, tree.as_str()];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        git.text(&args)?.parse()
    }
}
