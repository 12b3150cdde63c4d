//! Letting commands use git in a task's worktree, without the real repository.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proofrun_core::model::Sha;
use proofrun_core::os::files;
use proofrun_core::{Error, OrFail, Result};

use super::process::{Grants, ProcessTree};
use super::{RunContext, trusted_path};

const SHIM: &str = include_str!("worktree-git.sh");

impl RunContext {
    /// Makes a git folder at `head` that goes with the processes, and that proofrun never reads again.
    /// Returns the variables that the `git` in the processes's home needs.
    pub(super) fn lend_git(
        &self,
        processes: &ProcessTree,
        worktree: &Path,
        head: &Sha,
        grants: &mut Grants,
    ) -> Result<[(&'static str, PathBuf); 3]> {
        let (origin, git_dir) = (self.origin()?, processes.make("git")?);
        origin.lend(&git_dir, worktree, head)?.text(&["read-tree", head.as_str()])?;
        grants.read.extend(origin.objects());
        grants.write.push(git_dir.clone());

        let shim = processes.make("home/.local/bin")?.join("git");
        files::replace(&shim, SHIM)?;
        fs::set_permissions(&shim, Permissions::from_mode(0o755)).or_fail("install git")?;
        let path = trusted_path(&self.repository);
        let git = std::env::split_paths(&path).map(|it| it.join("git")).find(|it| it.is_file());
        Ok([
            ("PROOFRUN_GIT", git.ok_or_else(|| Error::system("git is not on PATH"))?),
            ("PROOFRUN_GIT_DIR", git_dir),
            ("PROOFRUN_WORKTREE", worktree.to_owned()),
        ])
    }
}
