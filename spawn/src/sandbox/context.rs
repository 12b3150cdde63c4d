//! What all the runs of one run have in common.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use proofrun_core::git::Git;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::{Sha, Slug, sha256};
use proofrun_core::os::files;
use proofrun_core::{Cause, Error, Result};

use super::artifacts;
use super::machine::Machine;
use crate::checkout::Origin;

const MAX_NOTES: usize = 8;

/// What a run's commands start in.
#[derive(Clone, Copy)]
pub enum CheckoutKind<'a> {
    /// A fresh checkout.
    Commit(&'a Sha),
    /// The same, with a checkout of `base` beside it as `$PROOFRUN_BASE`.
    Pair { head: &'a Sha, base: &'a Sha },
    /// A task's own worktree, which is at `head`. It is kept, and has nothing to tear down.
    Worktree { folder: &'a Path, head: &'a Sha },
    /// An empty folder, with a dead preview and nothing of the policy's to tear down.
    Empty,
}

pub struct RunContext {
    pub policy: Policy,
    pub preview: Option<String>,
    pub sandboxed: bool,
    /// Where to keep artifacts. A temporary folder is made if there are any and this is unset.
    pub artifacts_dir: Option<PathBuf>,
    /// Who this run is to those that wait for the lane. Without one, it never takes the lane.
    pub lane_name: Option<String>,
    /// The folders of the real repository, its root first.
    pub repository: Vec<PathBuf>,
    origin: Option<Origin>,
    pub(super) machine: Machine,
    started: Instant,
    limit: Duration,
    notes: Mutex<Vec<String>>,
    gap: OnceLock<String>,
    kept: OnceLock<PathBuf>,
}

impl RunContext {
    /// `limit` is for everything that is run here, from now.
    pub fn new(
        git: Option<&Git>,
        policy: Policy,
        sandboxed: bool,
        limit: Duration,
    ) -> Result<Self> {
        let origin = git.map(Origin::open).transpose()?;
        let folders = |origin: &Origin| {
            // From a linked worktree, the main one is part of the real repository too.
            let main = origin.common.parent().filter(|_| origin.common.ends_with(".git"));
            [origin.root.clone(), main.unwrap_or(&origin.common).to_owned()]
        };
        let repository: Vec<_> = origin.iter().flat_map(folders).collect();
        let key = repository.last().map_or("no-repository".into(), |folder| {
            let name = Slug::nearest(&folder.file_name().unwrap_or_default().to_string_lossy());
            format!("{name}-{}", &sha256(folder.as_os_str().as_encoded_bytes())[..12])
        });
        let machine = Machine::survey(&repository, &key, &policy)?;
        Ok(Self {
            notes: Mutex::new(machine.notes().into_iter().collect()),
            policy,
            preview: None,
            sandboxed,
            artifacts_dir: None,
            lane_name: None,
            repository,
            origin,
            machine,
            started: Instant::now(),
            limit,
            gap: OnceLock::new(),
            kept: OnceLock::new(),
        })
    }

    pub(super) fn origin(&self) -> Result<&Origin> {
        self.origin.as_ref().ok_or_else(|| Error::system("there is no repository"))
    }

    /// The time that is left, or the error for having none.
    pub fn remaining(&self) -> Result<Duration> {
        self.limit.checked_sub(self.started.elapsed()).ok_or_else(|| self.timed_out("the run"))
    }

    pub fn timed_out(&self, what: &str) -> Error {
        Error::new(
            Cause::Timeout,
            format!("{what} timed out: the limit is {} s in all", self.limit.as_secs_f64()),
            "run it again; if it needs longer, raise `timeout` or the policy's `limits.minutes`",
        )
    }

    /// Adds a sentence to the report, once.
    pub fn note(&self, note: String) {
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Reports something that a checkout lacks.
    pub(super) fn note_gap(&self, gap: String) {
        self.gap.get_or_init(|| gap.clone());
        self.note(gap);
    }

    /// The first thing that a checkout lacked, and how to supply it.
    pub fn gap(&self) -> Option<&str> {
        self.gap.get().map(String::as_str)
    }

    /// Where the artifacts are, if there were any.
    pub fn artifacts(&self) -> Option<PathBuf> {
        self.kept.get().cloned()
    }

    pub(super) fn keep_artifacts(&self, folder: &Path) -> Result<()> {
        let mut found = artifacts::list(folder);
        let count = found.len();
        found.retain(|artifact| artifact.size <= artifacts::MAX_BYTES);
        found.truncate(artifacts::MAX_FILES);
        if found.len() < count {
            let (files, bytes) = (artifacts::MAX_FILES, artifacts::MAX_BYTES);
            self.note(format!(
                "Some artifacts were not kept: the limit is {files} files of {bytes} bytes."
            ));
        }
        if found.is_empty() {
            return Ok(());
        }
        let destination = match self.kept.get().or(self.artifacts_dir.as_ref()) {
            Some(folder) => folder.clone(),
            None => files::scratch()?.keep(),
        };
        artifacts::copy(folder, &found, self.kept.get_or_init(|| destination))
    }
}
