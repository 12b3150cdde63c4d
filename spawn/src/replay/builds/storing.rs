//! Finding a build in the store, and putting one there.

use std::collections::BTreeSet;
use std::path::PathBuf;

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::evidence::{Executed, Trial};
use proofrun_core::model::record::Observed;
use proofrun_core::model::sha256;
use proofrun_core::os::build_store::{Build, BuildStore, Entry, READ};
use proofrun_core::os::now;
use serde_json::json;

use super::built::Built;
use super::layer::Layer;
use super::request::BuildRequest;
use crate::replay::scripts::joined;
use crate::sandbox::{Reached, Snapshot, StoredLayer};
use crate::sync::lock;

/// A build that has been run, and what the store needs to know of it.
pub struct Ran {
    pub trial: Trial,
    pub snapshot: Snapshot,
    pub reached: Reached,
    pub opened: Option<BTreeSet<PathBuf>>,
    /// The files to store with it.
    pub beside: PathBuf,
}

impl BuildRequest<'_> {
    /// A job opens each stored build once, since checking its seal walks all of its files.
    pub(super) fn open(self, entry: Entry) -> Option<(Build, StoredLayer)> {
        let (context, build) = (self.context, entry.build.clone());
        let opened = lock(&context.opened_builds).entry(entry.folder.clone()).or_default().clone();
        let layer = opened.get_or_init(|| context.open_stored(entry)).clone()?;
        Some((build, layer))
    }
}

impl Layer<'_> {
    /// The same build from the store, if it is there, is whole and will do.
    pub fn stored(self, will_do: impl Fn(&Built) -> bool) -> Result<Option<Built>> {
        let BuildRequest { context, side, .. } = self.request;
        if context.why_not_stored().is_some() {
            return Ok(None);
        }
        let key = self.stored_key()?;
        let entries = BuildStore::here()?.list().into_iter();
        let mut entries = entries.filter(|entry| entry.build.key == key);
        let found = entries.find_map(|entry| self.request.open(entry));
        let Some((build, layer)) = found else { return Ok(None) };

        let scripts = joined(&self.executor().scripts(self.step, self.preparation));
        let passed = Observed::ran(Some(0), String::new(), Vec::new(), Vec::new());
        let mut trial = self.before.trial.clone();
        trial.steps.push((self.step, Executed { scripts, ..Executed::new(passed, build.took) }));
        self.add_opened(&mut trial, build.opened.clone());
        trial.is_from_cache |= build.is_from_cache;
        let built = Built {
            trial,
            snapshot: context.stored_snapshot(&layer, &self.before.snapshot)?,
            id: id_of(&build),
            is_earlier: true,
            used_network: self.before.used_network || build.used_network,
            is_stored: true,
        };
        if !will_do(&built) {
            return Ok(None);
        }
        log::say(&format!("Using {} on the {} as it was stored.", self.step.name(), side.name()));
        Ok(Some(built))
    }

    /// Stores a build that passed, unless something that the store does not hold went into it.
    pub(super) fn keep(self, ran: Ran) -> Result<Built> {
        let BuildRequest { context, side, .. } = self.request;
        let Ran { trial, snapshot, reached, opened, beside } = ran;
        let used_network = reached > Reached::Nothing || context.why_not_stored().is_some();
        let built = Built {
            snapshot,
            id: fastrand::u128(..).to_string(),
            is_earlier: self.before.is_earlier,
            used_network: self.before.used_network || used_network,
            is_stored: false,
            trial,
        };
        let may_be_stored = self.is_first() || self.before.is_stored;
        let is_whole = built.passed() && built.trial.touched.is_empty();
        if !may_be_stored || !is_whole || context.why_not_stored().is_some() {
            return Ok(built);
        }
        let not_stored = |why: &str| {
            log::say(&format!("The {}'s build is not stored: {why}.", side.name()));
        };
        if reached == Reached::Service {
            not_stored("it connected to a service");
            return Ok(built);
        }
        let is_clean = beside.join(READ).exists();
        let build = Build {
            key: self.stored_key()?,
            repository: context.repository.last().cloned().unwrap_or_default(),
            commit: side.commit.clone(),
            clean: is_clean.then(|| self.request.recipe()).transpose()?,
            layout: context.layout()?,
            ended: now(),
            took: built.trial.steps.last().map(|(_, it)| it.took).unwrap_or_default(),
            used_network,
            is_from_cache: built.trial.is_from_cache,
            installed: context.installed_digest()?.map(str::to_owned),
            opened: opened.map(|all| all.into_iter().filter(|it| it.to_str().is_some()).collect()),
        };
        let id = id_of(&build);
        match context.store_snapshot(&built.snapshot, build, &beside) {
            Ok(layer) => {
                let snapshot = context.stored_snapshot(&layer, &built.snapshot)?;
                Ok(Built { snapshot, id, is_stored: true, ..built })
            }
            Err(error) => {
                not_stored(&error.message);
                Ok(built)
            }
        }
    }

    /// A digest of everything that goes into it.
    pub fn stored_key(self) -> Result<String> {
        let BuildRequest { context, watched, side, .. } = self.request;
        let given = json!({
            "build": self.build_of_commit(),
            "checkout": self.before.snapshot.surroundings(),
            "policy": self.request.policy_folder()?,
            "changed": side.is_head.then_some(watched),
            "machine": context.machine_digest()?,
            "passed": context.passed_digest()?,
            "preview": context.preview,
        });
        Ok(sha256(given.to_string()))
    }

    /// Like [`Self::key`], but the same whichever commit is trusted, since the default branch moves
    /// more often than its policy does.
    fn build_of_commit(self) -> String {
        let below =
            if self.is_first() { self.request.side.commit.as_str() } else { &self.before.id };
        format!("{below} {}", self.scripts_key())
    }
}

/// Two builds of one key may differ, and what was built on one does not belong to the other.
fn id_of(build: &Build) -> String {
    format!("{} {}", build.key, build.ended)
}
