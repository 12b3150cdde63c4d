//! What all the runs of one verification have in common.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use proofrun_core::agent::request::SandboxMode;
use proofrun_core::cli::log;
use proofrun_core::git::Git;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::record::Artifacts;
use proofrun_core::model::text;
use proofrun_core::os::files;
use proofrun_core::os::scratch::{self, Lifetime};
use proofrun_core::{Cause, Error, OrFail, Result};

use super::artifacts::{self, Saved};
use super::machine::trusted_path;
use super::network::{Access, Rules};
use super::snapshot::{Checkouts, Snapshot, StoredLayer};
use super::store::Store;
use crate::checkout::Origin;
use crate::stopwatch::Stopwatch;
use crate::sync::lock;

const MAX_NOTES: usize = 20;

pub struct RunContext {
    pub policy: Policy,
    pub preview: Option<String>,
    pub mode: SandboxMode,
    /// Its builds will leave this machine, so runs get no `sandbox.env` and empty package stores.
    pub is_to_be_saved: bool,
    /// Where to keep artifacts. A temporary folder is made if there are any and this is unset.
    pub artifacts_dir: Option<PathBuf>,
    /// The workflow run on whose page the artifacts will be.
    pub workflow_run: Option<u64>,
    /// What those who wait for the lane are told holds it.
    pub name: String,
    /// The folders of the real repository, its root first.
    pub repository: Vec<PathBuf>,
    pub stopwatch: Stopwatch,
    /// What came of opening each stored build, by its folder.
    pub opened_builds: Mutex<BTreeMap<PathBuf, Arc<OnceLock<Option<StoredLayer>>>>>,
    pub(super) has_started: OnceLock<()>,
    pub(super) origin: Option<Origin>,
    started: Instant,
    limit: Duration,
    notes: Mutex<Vec<String>>,
    pub(super) gap: OnceLock<String>,
    kept: OnceLock<KeptFolder>,
    /// The files of checks that have been put in that folder.
    kept_files: Mutex<BTreeSet<PathBuf>>,
    /// Those that a note has named as missing.
    lost_files: Mutex<BTreeSet<PathBuf>>,
    rules: OnceLock<Result<Arc<Rules>>>,
    pub(super) checkouts: Mutex<Arc<Checkouts>>,
    store: OnceLock<Result<Store>>,
}

impl RunContext {
    /// `limit` is for everything that is run here, from now.
    pub fn new(
        git: Option<&Git>,
        policy: Policy,
        asked: SandboxMode,
        limit: Duration,
    ) -> Result<Self> {
        let origin = git.map(Origin::open).transpose()?;
        let repository: Vec<_> = origin.iter().flat_map(Origin::folders).collect();
        let (mode, note) = match asked {
            SandboxMode::Namespaces if policy.sandbox.docker => (
                SandboxMode::Files,
                Some(
                    "Commands ran as under `--sandbox files`, which `sandbox.docker` implies, with the machine's network.",
                ),
            ),
            SandboxMode::Namespaces => (asked, None),
            SandboxMode::Files => {
                (asked, Some("Commands ran under `--sandbox files`, with the machine's network."))
            }
            SandboxMode::Off => (asked, Some("Commands ran with no sandbox: `--sandbox false`.")),
        };
        let name = match repository.first() {
            Some(root) => format!("a run of {}", root.display()),
            None => "a run".into(),
        };
        Ok(Self {
            policy,
            preview: None,
            mode,
            is_to_be_saved: false,
            artifacts_dir: None,
            workflow_run: None,
            name,
            repository,
            stopwatch: Stopwatch::default(),
            opened_builds: Mutex::default(),
            has_started: OnceLock::new(),
            origin,
            started: Instant::now(),
            limit,
            notes: Mutex::new(note.map(str::to_owned).into_iter().collect()),
            gap: OnceLock::new(),
            kept: OnceLock::new(),
            kept_files: Mutex::default(),
            lost_files: Mutex::default(),
            rules: OnceLock::new(),
            checkouts: Mutex::default(),
            store: OnceLock::new(),
        })
    }

    /// Whether two runs may exist at once, because they share nothing.
    pub fn is_parallel(&self) -> bool {
        let sandbox = &self.policy.sandbox;
        self.mode == SandboxMode::Namespaces
            && sandbox.write.is_empty()
            && sandbox.services.is_empty()
    }

    /// The variables that every run has, besides those that proofrun sets for each.
    pub fn variables(&self) -> Result<&BTreeMap<String, String>> {
        Ok(&self.store()?.variables)
    }

    /// The copies of these programs that runs can use, besides the first of each on `PATH`.
    pub fn other_versions(&self, programs: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(self.store()?.machine.other_versions(programs))
    }

    /// The mode that runs have had, if there has been one.
    pub fn mode_used(&self) -> Option<SandboxMode> {
        self.has_started.get().map(|()| self.mode)
    }

    /// An empty folder in place of a checkout.
    pub fn empty(&self) -> Result<Snapshot> {
        Ok(self.store()?.empty.clone())
    }

    /// Opened on first use, since a change that is skipped needs none.
    pub(super) fn store(&self) -> Result<&Store> {
        let open = || {
            let store =
                Store::open(&self.repository, &self.policy, self.mode, self.is_to_be_saved)?;
            for note in store.note.iter().chain(&store.machine.notes) {
                self.note(note.clone());
            }
            Ok(store)
        };
        self.store.get_or_init(open).as_ref().map_err(Error::clone)
    }

    /// What runs with namespaces may reach.
    pub(super) fn access(&self) -> Result<Access> {
        let settings = &self.store()?.machine.settings;
        Ok(Access {
            hosts: self.policy.sandbox.hosts.clone(),
            services: self.policy.sandbox.services.clone(),
            preview: self.preview.clone(),
            registries: settings.named.registries.iter().cloned().collect(),
            proxies: settings.named.proxies.iter().cloned().collect(),
            tool_path: trusted_path(&self.repository),
        })
    }

    pub(super) fn rules(&self) -> Result<Arc<Rules>> {
        self.rules.get_or_init(|| Rules::new(self.access()?).map(Arc::new)).clone()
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
        let mut notes = lock(&self.notes);
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn notes(&self) -> Vec<String> {
        lock(&self.notes).clone()
    }

    /// Where the artifacts are, if there were any.
    pub fn artifacts(&self) -> Option<PathBuf> {
        self.kept.get().map(|kept| kept.folder.clone())
    }

    /// What a record says of them.
    pub fn artifact_list(&self) -> Option<Artifacts> {
        self.kept.get()?;
        let kept = lock(&self.kept_files);
        Some(artifacts::listed(&kept, self.workflow_run))
    }

    /// Puts what one run saved in `subfolder` of the artifacts. A note names any that it could not.
    pub fn keep_artifacts(&self, saved: &Saved, subfolder: &str) {
        if saved.is_partial {
            let (files, bytes) = (artifacts::MAX_FILES, artifacts::MAX_BYTES);
            self.note(format!(
                "Some artifacts were not kept: the limit is {files} files of {bytes} bytes."
            ));
        }
        let in_subfolder = |name: &Path| Path::new(subfolder).join(name);
        let mut lost: Vec<_> =
            saved.lost.iter().map(|(name, error)| (in_subfolder(name), error.clone())).collect();
        for (name, source) in saved.files() {
            let name = in_subfolder(&name);
            let copy = |path: &Path| std::fs::copy(&source, path).map(drop);
            match self
                .artifacts_folder()
                .and_then(|it| artifacts::write_whole(&it.join(&name), copy))
            {
                Ok(()) => drop(lock(&self.kept_files).insert(name)),
                Err(error) => lost.push((name, error)),
            }
        }
        self.note_lost(lost);
    }

    /// Puts a file of proofrun's own among the artifacts. The caller has made sure that it holds no secret.
    pub fn keep_artifact(&self, name: &str, content: &[u8]) {
        let write = |path: &Path| std::fs::write(path, content);
        match self.artifacts_folder().and_then(|it| artifacts::write_whole(&it.join(name), write)) {
            Ok(()) => drop(lock(&self.kept_files).insert(name.into())),
            Err(error) => self.note_lost(vec![(name.into(), error)]),
        }
    }

    pub fn has_artifact(&self, name: &str) -> bool {
        lock(&self.kept_files).contains(Path::new(name))
    }

    /// Says which artifacts are missing, and why the first one is. A prompt has only the log for that.
    fn note_lost(&self, mut lost: Vec<(PathBuf, Error)>) {
        lost.retain(|(name, _)| lock(&self.lost_files).insert(name.clone()));
        let Some((_, error)) = lost.first() else { return };
        let names: Vec<_> = lost.iter().map(|(name, _)| name.display().to_string()).collect();
        let names = text::some_of(&names);
        let note = format!("Missing from the artifacts: {names}. proofrun {}.", error.message);
        log::warn(&note);
        self.note(note);
    }

    /// Removes what checks saved for an earlier change, such as a task's last attempt.
    pub fn discard_artifacts(&self) {
        let Some(KeptFolder { folder, .. }) = self.kept.get() else { return };
        let mut kept = lock(&self.kept_files);
        for name in std::mem::take(&mut *kept) {
            let _ = std::fs::remove_file(folder.join(name));
        }
    }

    /// Opens a file of proofrun's own among the artifacts. The caller redacts what it writes.
    pub fn append_to_artifact(&self, name: &str) -> Result<File> {
        let open = || {
            let path = self.artifacts_folder()?.join(name);
            files::make_private(path.parent().unwrap_or(&path))?;
            File::options().create(true).append(true).open(&path).or_fail("write it")
        };
        open().inspect_err(|error| self.note_lost(vec![(name.into(), error.clone())]))
    }

    /// Makes it, if there is none yet.
    pub fn artifacts_folder(&self) -> Result<&Path> {
        if let Some(kept) = self.kept.get() {
            return Ok(&kept.folder);
        }
        let kept = match &self.artifacts_dir {
            Some(folder) => {
                files::make_private(folder)?;
                KeptFolder { folder: folder.clone(), _held: None }
            }
            None => {
                let (folder, held) = scratch::make_held(&scratch::parent(), Lifetime::UntilOld)?;
                KeptFolder { folder: folder.keep(), _held: Some(held) }
            }
        };
        Ok(&self.kept.get_or_init(|| kept).folder)
    }
}

/// Where the artifacts are.
struct KeptFolder {
    folder: PathBuf,
    _held: Option<File>,
}
