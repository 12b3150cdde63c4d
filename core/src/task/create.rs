//! Making a task's branch and worktree, in steps after any of which it can be archived.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::hooks;
use super::marker::{self, Marker, Stage};
use super::worktree::{Worktree, branch_ref, notes_of};
use crate::git::{self, Git};
use crate::model::Sha;
use crate::model::task::Task;
use crate::os::files;
use crate::{Error, OrFail, OrNotRun, Result};

/// A little more than the second to which git's index rounds file times.
const INDEX_TICK: Duration = Duration::from_millis(1020);

/// What came before a new task under its slug.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Predecessor {
    None,
    /// An agent that has ended. Its branch is used again if it has no commits of its own.
    Ended,
    /// An agent that `--force-new` replaces. The new task goes on from its branch.
    Replaced,
}

/// Refuses a task whose branch or folder is taken, unless the agent in the folder `agent` has it.
pub fn check_vacant(task: &Task, agent: &Path, predecessor: Predecessor) -> Result<()> {
    let branch = task.branch();
    let folder = task.worktree.display();
    let branch_is_taken = match predecessor {
        Predecessor::None => branch_tip(task)?.is_some(),
        Predecessor::Ended => unmerged_tip(task)?.is_some(),
        Predecessor::Replaced => false,
    };
    if branch_is_taken {
        return Err(Error::input(
            format!("the branch {branch} already exists"),
            format!("choose another slug, or delete it with `git branch -d {branch}`"),
        ));
    }
    let worktrees = Worktree::of_agent(&Git::at(&task.root), agent);
    let is_ours = worktrees.iter().any(|it| it.folder == task.worktree && it.is_there());
    if task.worktree.symlink_metadata().is_ok() && !is_ours {
        let help = "choose another slug, or move it away";
        return Err(Error::input(format!("the folder {folder} already exists"), help));
    }
    // Git would make the branch first, and leave it behind.
    let parent = task.worktree.parent().unwrap_or(&task.worktree);
    rustix::fs::access(parent, rustix::fs::Access::WRITE_OK).map_err(|error| {
        let help = "clone the repository into a folder that you can write";
        Error::input(format!("the folder {folder} cannot be made: {error}"), help)
    })
}

fn branch_tip(task: &Task) -> Result<Option<Sha>> {
    Git::at(&task.root).find_commit(&branch_ref(task.slug.as_str()))
}

/// The tip of the task's branch, if it has commits that the task's base lacks.
fn unmerged_tip(task: &Task) -> Result<Option<Sha>> {
    let git = Git::at(&task.root);
    let is_merged = |tip: &Sha| git.merge_base(&task.base, tip).is_ok_and(|common| common == *tip);
    Ok(branch_tip(task)?.filter(|tip| !is_merged(tip)))
}

/// Makes the worktree. A branch left by the task that this one replaces keeps its commits.
///
/// `lock` is the agent's lock. Git holds it too while it writes the worktree, so if this process
/// is killed, the next command waits for git instead of racing it.
pub fn create(task: &Task, agent: &Path, lock: &File) -> Result<()> {
    let start = unmerged_tip(task)?.unwrap_or_else(|| task.base.clone());
    let share_lock = || lock.try_clone().or_fail("share the agent's lock");
    let reason = Marker::new(agent, &task.worktree, Stage::Adding).lock_reason()?;
    let branch = task.branch();
    let folder = task.worktree.to_string_lossy();
    let add = ["worktree", "add", "--quiet", "--no-checkout", "--lock", "--reason", &reason];
    let add = [&add[..], &["-B", &branch, &folder, start.as_str()]].concat();
    Git::at(&task.root).run_to_completion(&add, Some(share_lock()?)).map_err(|error| {
        let help = "if an earlier worktree of this branch was deleted, run `git worktree prune`";
        Error::input(error.message, help)
    })?;

    let git = Git::at(&task.worktree);
    let git_dir = PathBuf::from(git.text(&["rev-parse", "--absolute-git-dir"])?);
    // These are left if a person had git remove an earlier worktree of this name.
    files::remove_folder(&notes_of(&git_dir))?;
    Marker::new(agent, &task.worktree, Stage::InUse).write(&git_dir)?;
    marker::unlock(&git_dir)?;

    let check_out = ["reset", "--hard", "--quiet", "--no-recurse-submodules"];
    let output = git.command(&check_out).stdin(share_lock()?).output().or_not_run("git")?;
    if !output.status.success() {
        return Err(git::failure(&check_out, &output));
    }
    run_post_checkout(&git, &start)?;
    if !Worktree::of(task)?.untrusted_filters()?.is_empty() {
        // Git rereads a file that is from the same second as the index, which takes its filter.
        // Such a filter cannot run once the writer has started, so the index is made newer now.
        std::thread::sleep(INDEX_TICK);
        git.text(&["update-index", "-q", "--refresh", "--force-write-index"])?;
    }
    hooks::install(&task.worktree, &git_dir)
}

/// Runs the repository's hook as `git worktree add` would have, but without the agent's lock, so
/// that a hook which hangs cannot hold up `kill` once this process has gone.
fn run_post_checkout(git: &Git, head: &Sha) -> Result<()> {
    let no_commit = "0".repeat(head.as_str().len());
    let hook = ["hook", "run", "--ignore-missing", "post-checkout", "--"];
    let output = git.output(&[&hook[..], &[&no_commit, head.as_str(), "1"]].concat(), b"")?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::input(
        format!("the repository's post-checkout hook failed ({}): {}", output.status, said.trim()),
        "make the hook succeed in a new worktree, then start the task again",
    ))
}
