//! The local back end: a folder for each agent and, while it works, one worker process.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::recovery;
use super::store::{Agent, Folder, Locked};
use super::worker_pipe::{self, WorkerPipe};
use crate::agent::Backend;
use crate::agent::request::{FollowUp, Request, Settings};
use crate::agent::status::{Finished, Phase, Status};
use crate::cli::{actions, log};
use crate::git::{Git, ObjectStore};
use crate::model::queue::{MAX_WAITING, TurnId};
use crate::model::{Slug, sha256};
use crate::os::{env, files, now, places};
use crate::task::{self, Predecessor, Worktree};
use crate::{Cause, Error, OrFail, Result};

/// How often a waiting client shows progress. It learns of the worker's exit at once.
const TICK: Duration = Duration::from_millis(50);
/// How many workers one wait starts before it gives up.
const MAX_REVIVALS: u32 = 8;

/// One repository's agents.
pub struct Local {
    root: PathBuf,
}

impl Local {
    pub fn here() -> Result<Self> {
        Ok(Self { root: places::state()?.join("agents").join(repository_key()?) })
    }

    pub fn folder(&self, slug: &Slug) -> Folder {
        Folder::at(self.root.join(slug.as_str()))
    }

    /// Every slug that has a folder, in order.
    pub fn slugs(&self) -> Vec<Slug> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let mut slugs: Vec<_> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        slugs.sort();
        slugs
    }

    /// Removes every trace of an agent.
    pub fn forget(&self, slug: &Slug) -> Result<()> {
        let folder = self.folder(slug);
        folder.open()?.map_or(Ok(()), |(locked, mut agent)| remove(&locked, &mut agent))
    }

    /// Refuses to leave work behind on a machine that is about to vanish.
    pub fn check_can_detach() -> Result<()> {
        if !actions::hosted() {
            return Ok(());
        }
        Err(Error::input(
            "`wait: false` cannot work here: a hosted runner keeps nothing once its job ends",
            "set `wait: true`, or use a self-hosted runner or Murmur",
        ))
    }
}

impl Backend for Local {
    fn spawn(
        &self,
        slug: &Slug,
        settings: Settings,
        first: Request,
        force_new: bool,
        wait: bool,
    ) -> Result<TurnId> {
        if !wait {
            Self::check_can_detach()?;
        }
        let folder = self.folder(slug);
        task::check_request(&settings, &first)?;
        if force_new && let Some(locked) = recovery::lock_remains(&folder)? {
            recovery::recover(&locked, slug)?;
        }
        if let Some(new) = &settings.task {
            let predecessor = match folder.read()? {
                Some(_) if force_new => Predecessor::Replaced,
                Some(old) if old.ended.is_some() => Predecessor::Ended,
                _ => Predecessor::None,
            };
            task::check_vacant(new, folder.path(), predecessor)?;
        }
        let locked = folder.create()?;
        let mut agent = Agent::default();
        if let Some(mut old) = folder.read()? {
            if old.ended.is_none() && !old.expired(now()) && !force_new {
                return Err(Error::input(
                    format!("agent `{slug}` already exists ({})", old.phase().as_str()),
                    "send it a follow-up with queue-add, or replace it with `--force-new true`",
                ));
            }
            retire(&locked, &mut old)?;
            for path in [folder.record(), folder.ledger()] {
                let _ = fs::remove_file(path);
            }
            // Its counters go on, so that nothing of the old agent is taken for the new one's.
            agent.queue = old.queue;
        }
        agent.settings = settings;
        create_worktree(&locked, &mut agent)?;
        enqueue(&locked, &mut agent, &first, true)
    }

    fn queue_add(&self, slug: &Slug, follow_up: FollowUp) -> Result<Option<TurnId>> {
        let folder = self.folder(slug);
        let Some((locked, mut agent)) = folder.open()? else { return Ok(None) };
        if agent.ended.is_some() || agent.expired(now()) {
            return Ok(None);
        }
        if !follow_up.wait {
            Self::check_can_detach()?;
        }
        let settings = &mut agent.settings;
        if let Request::Verify(change) = &follow_up.request {
            (settings.root, settings.trusted) = (Some(change.root.clone()), change.trusted.clone());
        }
        if let Some(persona) = &follow_up.options.agent_persona {
            settings.trusted.persona(persona)?;
        }
        task::check_writer(settings, &follow_up.options)?;
        let earlier =
            if follow_up.reset_options { Default::default() } else { settings.options.clone() };
        settings.options = follow_up.options.over(earlier);
        settings.options.check_local()?;
        task::check_request(settings, &follow_up.request)?;
        enqueue(&locked, &mut agent, &follow_up.request, follow_up.preempt).map(Some)
    }

    fn wait(&self, slug: &Slug, turn: TurnId) -> Result<Finished> {
        let folder = self.folder(slug);
        let cancelled = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, cancelled.clone()).or_fail("watch for signals")?;
        }
        let (mut progress, mut revivals) = (Progress::default(), 0);
        loop {
            let Some((locked, mut agent)) = folder.open()? else {
                return Ok(Finished { phase: Phase::Canceled, turn: None });
            };
            if !agent.queue.holds(turn) {
                let turn_result = files::load(&folder.result(turn))?;
                drop(locked);
                progress.show(&folder, turn);
                let phase = if turn_result.is_some() { agent.phase() } else { Phase::Canceled };
                return Ok(Finished { phase, turn: turn_result });
            }
            if cancelled.load(Ordering::Relaxed) {
                cancel(&locked, &mut agent, turn)?;
                return Err(Error::new(Cause::Agent, "interrupted", "run this again"));
            }
            let pipe = WorkerPipe::find(&folder);
            if pipe.is_none() {
                revivals += 1;
                if revivals > MAX_REVIVALS {
                    return Err(Error::system("the agent's worker keeps dying"));
                }
                worker_pipe::save_and_wake(&locked, &mut agent)?;
            }
            drop(locked);
            progress.show(&folder, turn);
            pipe.inspect(|pipe| pipe.pause(TICK));
        }
    }

    fn status(&self, slug: &Slug) -> Result<Option<Status>> {
        let folder = self.folder(slug);
        let Some((_locked, agent)) = folder.open()?.filter(|(_, agent)| !agent.expired(now()))
        else {
            return Ok(None);
        };
        let progress = agent.queue.current().and_then(|turn| fs::read(folder.progress(turn)).ok());
        Ok(Some(Status {
            slug: slug.clone(),
            phase: agent.phase(),
            stalled: !agent.queue.is_empty() && WorkerPipe::find(&folder).is_none(),
            pending: agent.queue.len(),
            progress: String::from_utf8_lossy(&progress.unwrap_or_default()).into_owned(),
            last: agent.published.map_or(Ok(None), |turn| files::load(&folder.result(turn)))?,
            record: files::load(&folder.record())?,
            spend: files::load(&folder.ledger())?.unwrap_or_default(),
            settings: agent.settings,
            updated: agent.updated,
        }))
    }

    fn kill(&self, slug: &Slug) -> Result<bool> {
        let folder = self.folder(slug);
        let Some(locked) = recovery::lock_remains(&folder)? else { return Ok(false) };
        let Some(mut agent) = recovery::recover(&locked, slug)? else { return Ok(false) };
        retire(&locked, &mut agent).map(|()| true)
    }
}

/// A folder name for the repository that this process works on: the workflow's, or else the one
/// that it is in. Worktrees share one.
fn repository_key() -> Result<String> {
    let (name, identity) = match (env("GITHUB_REPOSITORY"), Git::discover()) {
        (Some(name), _) => {
            let server = env("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".into());
            (name.clone(), format!("{server}/{name}").to_lowercase())
        }
        (None, Some(git)) => {
            let common = git.common_dir()?.canonicalize().or_fail("find the repository")?;
            let name = common.parent().and_then(|root| root.file_name()).unwrap_or_default();
            (name.to_string_lossy().into_owned(), common.display().to_string())
        }
        (None, None) => return Ok("no-repository".into()),
    };
    Ok(format!("{}-{}", Slug::nearest(&name), &sha256(identity)[..12]))
}

/// Makes the worktree of an agent that is a task's writer.
fn create_worktree(locked: &Locked<'_>, agent: &mut Agent) -> Result<()> {
    let Some(task) = agent.settings.task.clone() else { return Ok(()) };
    // If the start is cut short, what is stored is an agent that failed, which any command can end.
    agent.ended = Some(Phase::Failed);
    locked.save(agent)?;
    if let Err(error) = task::create(&task, locked.folder.path(), &locked.lock) {
        if let Err(error) = retire(locked, agent) {
            log::warn(&error.message);
        }
        return Err(error);
    }
    agent.ended = None;
    Ok(())
}

fn enqueue(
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
    // First, so that a client killed part-way leaves a stalled agent and never a stale worker.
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
    worker_pipe::save_and_wake(locked, agent).map(|()| turn)
}

/// Withdraws one turn. If it is running, its processes are gone when this returns.
fn cancel(locked: &Locked<'_>, agent: &mut Agent, turn: TurnId) -> Result<()> {
    if agent.queue.cancel(turn) {
        worker_pipe::interrupt(locked);
        worker_pipe::quiet(locked.folder)?;
        // Its next turn says so if the worktree has gone.
        let _ = agent.settings.task.as_ref().map(Worktree::of);
    }
    agent.settle(Phase::Canceled);
    worker_pipe::save_and_wake(locked, agent)
}

/// Ends an agent and all its processes. Kill, `force-new` and expiry all come through here.
fn retire(locked: &Locked<'_>, agent: &mut Agent) -> Result<()> {
    worker_pipe::interrupt(locked);
    if agent.ended.is_none() {
        agent.queue.clear();
        agent.ended = Some(Phase::Canceled);
        locked.save(agent)?;
    }
    worker_pipe::quiet(locked.folder)?;
    locked.folder.remove_unused_objects(&agent.queue);
    if let Some(repository) = recovery::repository(agent) {
        task::archive(&repository, locked.folder.path())?;
    }
    let _ = fs::remove_dir_all(locked.folder.memory());
    Ok(())
}

fn remove(locked: &Locked<'_>, agent: &mut Agent) -> Result<()> {
    retire(locked, agent)?;
    fs::remove_dir_all(locked.folder.path()).or_fail("remove the agent's folder")
}

/// Removes abandoned object stores and, at most once an hour, the expired agents of every repository.
pub fn sweep() -> Result<()> {
    ObjectStore::remove_abandoned();
    let root = places::state()?.join("agents");
    let stamp = root.join("swept");
    let age =
        stamp.metadata().and_then(|stamp| stamp.modified()).ok().and_then(|t| t.elapsed().ok());
    if age.is_some_and(|age| age < Duration::from_secs(3600)) {
        return Ok(());
    }
    fs::write(&stamp, ".").or_fail("mark the sweep")?;
    let children = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten();
    for entry in children(root).flat_map(|repository| children(repository.path())) {
        let folder = Folder::at(entry.path());
        // One that cannot be read or saved, such as a later release's, is left as it is.
        if folder.read().is_ok_and(|agent| agent.is_some_and(|agent| agent.expired(now())))
            && let Ok(Some((locked, mut agent))) = folder.open()
            && agent.expired(now())
        {
            let _ = remove(&locked, &mut agent);
        }
    }
    Ok(())
}

/// Follows a turn's log.
#[derive(Default)]
struct Progress {
    file: Option<File>,
    unshown: Vec<u8>,
}

impl Progress {
    fn show(&mut self, folder: &Folder, turn: TurnId) {
        self.file = self.file.take().or_else(|| File::open(folder.progress(turn)).ok());
        let _ = self.file.as_mut().map(|file| file.read_to_end(&mut self.unshown));
        if let Some(end) = memchr::memrchr(b'\n', &self.unshown) {
            log::say(&String::from_utf8_lossy(self.unshown.drain(..=end).as_slice()));
        }
    }
}
