//! Ending an agent whose stored state is damaged or missing.

use super::store::{Agent, Folder, Locked, Stored};
use crate::Result;
use crate::agent::status::Phase;
use crate::cli::log;
use crate::git::Git;
use crate::model::Slug;
use crate::model::queue::Queue;
use crate::task::{self, Worktree};

/// The repository that has the agent's worktree, if it has one.
pub(super) fn repository(agent: &Agent) -> Option<Git> {
    agent.settings.task.as_ref().map(|task| Git::at(&task.root)).or_else(Git::discover)
}

/// Locks the agent's folder, unless neither it nor a worktree in the current repository is left.
pub(super) fn lock_remains(folder: &Folder) -> Result<Option<Locked<'_>>> {
    if has_worktree(folder) { folder.create().map(Some) } else { folder.lock() }
}

fn has_worktree(folder: &Folder) -> bool {
    Git::discover().is_some_and(|git| !Worktree::of_agent(&git, folder.path()).is_empty())
}

/// The agent that is about to be ended or replaced. Where its state is lost, this stores one that
/// has ended and has no settings, which is enough to stop its processes and save its work.
pub(super) fn recover(locked: &Locked<'_>, slug: &Slug) -> Result<Option<Agent>> {
    let folder = locked.folder;
    let stored = folder.load()?;
    if let Stored::Intact(agent) = &stored
        && let Some(task) = &agent.settings.task
    {
        task::restore_git_dir(&Git::at(&task.root), &task.worktree, folder.path())?;
    }
    if let Some(git) = Git::discover() {
        let state_is_lost = !matches!(stored, Stored::Intact(_));
        task::restore_marker(&git, slug, folder.path(), state_is_lost)?;
    }
    match stored {
        Stored::Intact(agent) => return Ok(Some(*agent)),
        Stored::Missing if !has_worktree(folder) => return Ok(None),
        Stored::Missing => {}
        Stored::Damaged(_) => {
            let copy = locked.keep_damaged()?;
            log::warn(&format!("The agent's state is damaged. It is kept as {}", copy.display()));
        }
    }
    // A client may still be waiting for one of its turns, so their numbers are not used again.
    let queue = Queue::after(folder.last_turn());
    let mut agent = Agent { queue, ended: Some(Phase::Canceled), ..Agent::default() };
    locked.save(&mut agent)?;
    Ok(Some(agent))
}
