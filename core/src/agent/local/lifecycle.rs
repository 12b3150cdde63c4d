//! The steps of a local agent's life. Each is taken under the agent's lock.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::store::{Agent, Folder, Locked};
use super::{recovery, worker_pipe};
use crate::agent::request::Request;
use crate::agent::status::Phase;
use crate::cli::log;
use crate::git::ObjectStore;
use crate::model::queue::{MAX_WAITING, TurnId};
use crate::os::{files, now, places};
use crate::task::{self, Worktree};
use crate::{Error, OrFail, Result};

const SWEEP_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// Makes the worktree of an agent that is a task's writer.
pub(super) fn create_worktree(locked: &Locked<'_>, agent: &mut Agent) -> Result<()> {
    let Some(task) = agent.settings.task.clone() else { return Ok(()) };
    // It is stored as failed first. If the start is cut short, a later command then cleans it up.
    agent.ended = Some(Phase::Failed);
    locked.save(agent)?;
    if let Err(error) = task::create(&task, locked.folder.path(), &locked.lock) {
        if let Err(error) = end(locked, agent) {
            log::warn(&error.message);
        }
        return Err(error);
    }
    agent.ended = None;
    Ok(())
}

/// Stores a request, queues it, and makes sure that a worker will take it.
pub(super) fn enqueue(
    locked: &Locked<'_>,
    agent: &mut Agent,
    request: &Request,
    preempt: bool,
) -> Result<TurnId> {
    let turn = agent.queue.push(preempt).ok_or_else(|| {
        Error::input(
            format!("the agent already has {MAX_WAITING} follow-ups waiting"),
            "let it catch up, or replace them with `--preempt true`",
        )
    })?;
    // The worker is stopped first. If this process then dies, the old turn is not left running.
    if preempt {
        worker_pipe::interrupt(locked);
    }
    // A folder whose removal was cut short may still hold another agent's turn of this number.
    locked.folder.forget_turn(turn);
    files::store(&locked.folder.request(turn), request)?;
    if let Request::Verify(change) = request
        && let Some(snapshot) = &change.objects
    {
        snapshot.persist(&locked.folder.objects(turn))?;
    }
    locked.folder.prune_before(turn);
    worker_pipe::save_and_wake(locked, agent)?;
    Ok(turn)
}

/// Withdraws one turn. If it is running, its processes are gone when this returns.
pub(super) fn cancel(locked: &Locked<'_>, agent: &mut Agent, turn: TurnId) -> Result<()> {
    if agent.queue.cancel(turn) {
        worker_pipe::interrupt(locked);
        worker_pipe::wait_for_processes(locked.folder)?;
        if let Some(task) = &agent.settings.task {
            // If this fails, the next turn tries again, and reports why.
            let _ = Worktree::of(task).and_then(|worktree| worktree.apply_writers_changes());
        }
    }
    agent.settle(Phase::Canceled);
    worker_pipe::save_and_wake(locked, agent)
}

/// Ends an agent and all its processes. Kill, `force-new` and expiry all come through here.
pub(super) fn end(locked: &Locked<'_>, agent: &mut Agent) -> Result<()> {
    worker_pipe::interrupt(locked);
    if agent.ended.is_none() {
        agent.queue.clear();
        agent.ended = Some(Phase::Canceled);
        locked.save(agent)?;
    }
    worker_pipe::wait_for_processes(locked.folder)?;
    locked.folder.remove_unused_objects(&agent.queue);
    if let Some(repository) = recovery::repository(agent) {
        task::archive(&repository, locked.folder.path())?;
    }
    files::remove_folder(&locked.folder.memory())
}

/// Ends an agent, and removes its folder.
pub(super) fn remove(locked: &Locked<'_>, agent: &mut Agent) -> Result<()> {
    end(locked, agent)?;
    files::remove_folder(locked.folder.path())
}

/// Removes abandoned object stores and, at most once an hour, the expired agents of every repository.
pub fn sweep() -> Result<()> {
    ObjectStore::remove_abandoned();
    let root = places::state()?.join("agents");
    let stamp = root.join("swept");
    let age =
        stamp.metadata().and_then(|stamp| stamp.modified()).ok().and_then(|t| t.elapsed().ok());
    if age.is_some_and(|age| age < SWEEP_INTERVAL) {
        return Ok(());
    }
    fs::write(&stamp, ".").or_fail("mark the sweep")?;
    let children = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten();
    for entry in children(root).flat_map(|repository| children(repository.path())) {
        let folder = Folder::at(entry.path());
        // The first look takes no lock, so that a busy agent does not hold the sweep up. An agent
        // that cannot be read or saved, such as a later release's, is left as it is.
        if folder.read().is_ok_and(|agent| agent.is_some_and(|agent| agent.expired(now())))
            && let Ok(Some((locked, mut agent))) = folder.open()
            && agent.expired(now())
        {
            let _ = remove(&locked, &mut agent);
        }
    }
    Ok(())
}
