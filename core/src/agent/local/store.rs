//! A local agent's folder. Every change to it is made under its lock, by an atomic write.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agent::request::{OnIdle, Settings};
use crate::agent::status::Phase;
use crate::model::known_format;
use crate::model::queue::{MAX_WAITING, Queue, TurnId};
use crate::os::{files, now};
use crate::{OrFail, Result};

pub const FORMAT: u32 = 1;
/// 14 days.
const LIFETIME_MS: u64 = 14 * 24 * 60 * 60 * 1000;

/// `agent.json`. Its format covers the whole folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub format: u32,
    pub settings: Settings,
    pub queue: Queue,
    /// Set once it takes no more follow-ups.
    pub ended: Option<Phase>,
    /// The last turn that ran to its end.
    pub published: Option<TurnId>,
    pub updated: u64,
}

impl Agent {
    pub fn phase(&self) -> Phase {
        self.ended.unwrap_or(match self.settings.on_idle {
            _ if !self.queue.is_empty() => Phase::Running,
            OnIdle::KeepAlive => Phase::Idle,
            OnIdle::Sleep | OnIdle::Terminate => Phase::Sleeping,
        })
    }

    pub fn expired(&self, now: u64) -> bool {
        !matches!(self.phase(), Phase::Running | Phase::Idle)
            && now.saturating_sub(self.updated) > LIFETIME_MS
    }

    /// Ends an agent that has run out of work and was not asked to stay.
    pub fn settle(&mut self, phase: Phase) {
        if self.queue.is_empty() && self.settings.on_idle == OnIdle::Terminate {
            self.ended.get_or_insert(phase);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

/// The folder's lock, held until this is dropped or the process dies.
pub struct Locked<'a> {
    pub folder: &'a Folder,
    _lock: File,
}

impl Folder {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Conversations, and whatever else lasts as long as the agent can be woken.
    pub fn memory(&self) -> PathBuf {
        self.0.join("memory")
    }

    /// The newest record.
    pub fn record(&self) -> PathBuf {
        self.0.join("record.json")
    }

    /// Spend, written as it happens, so that a preempted turn's is counted too.
    pub fn ledger(&self) -> PathBuf {
        self.0.join("spend.json")
    }

    pub fn request(&self, turn: TurnId) -> PathBuf {
        self.0.join(format!("{turn}.request.json"))
    }

    pub fn progress(&self, turn: TurnId) -> PathBuf {
        self.0.join(format!("{turn}.log"))
    }

    pub fn result(&self, turn: TurnId) -> PathBuf {
        self.0.join(format!("{turn}.result.json"))
    }

    /// Removes what is left of the turn so far back that nobody can be waiting for it.
    pub fn prune_before(&self, turn: TurnId) {
        if let Some(old) = turn.checked_sub(2 * MAX_WAITING as u64) {
            self.forget_turn(old);
        }
    }

    pub fn forget_turn(&self, turn: TurnId) {
        for path in [self.request(turn), self.progress(turn), self.result(turn)] {
            let _ = fs::remove_file(path);
        }
    }

    pub fn read(&self) -> Result<Option<Agent>> {
        let path = self.0.join("agent.json");
        let Some(json) = files::load::<serde_json::Value>(&path)? else { return Ok(None) };
        known_format(&json, FORMAT, &path.display().to_string())?;
        serde_json::from_value(json).or_fail(format_args!("read {}", path.display()))
    }

    /// `None` if the folder is not there.
    pub fn lock(&self) -> Result<Option<Locked<'_>>> {
        let doing = format!("lock {}", self.0.display());
        loop {
            let lock = match File::open(&self.0) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                lock => lock.or_fail(&doing)?,
            };
            lock.lock().or_fail(&doing)?;
            // The holder before us may have removed the folder, and another made it anew.
            let inode = lock.metadata().or_fail(&doing)?.ino();
            if self.0.metadata().is_ok_and(|now| now.ino() == inode) {
                return Ok(Some(Locked { folder: self, _lock: lock }));
            }
        }
    }

    pub fn create(&self) -> Result<Locked<'_>> {
        loop {
            files::make_private(&self.0)?;
            if let Some(locked) = self.lock()? {
                return Ok(locked);
            }
        }
    }

    /// The agent, under its lock.
    pub fn open(&self) -> Result<Option<(Locked<'_>, Agent)>> {
        let Some(locked) = self.lock()? else { return Ok(None) };
        Ok(self.read()?.map(|agent| (locked, agent)))
    }
}

impl Locked<'_> {
    pub fn save(&self, agent: &mut Agent) -> Result<()> {
        (agent.format, agent.updated) = (FORMAT, now());
        files::store(&self.folder.0.join("agent.json"), agent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_agent_at_rest_for_two_weeks_expires() {
        let mut agent = Agent::default();
        agent.settings.on_idle = OnIdle::Sleep;
        assert!(!agent.expired(LIFETIME_MS) && agent.expired(LIFETIME_MS + 1));
        agent.settings.on_idle = OnIdle::KeepAlive;
        assert!(!agent.expired(u64::MAX));
        agent.settings.on_idle = OnIdle::Sleep;
        agent.queue.push(false);
        assert!(!agent.expired(u64::MAX));
    }
}
