//! One build on top of what came before it: finding it in the store, or running and storing it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use proofrun_core::cli::log;
use proofrun_core::evidence::{Executed, Trial};
use proofrun_core::model::record::Observed;
use proofrun_core::model::sha256;
use proofrun_core::model::suite::Step;
use proofrun_core::model::verdict::Preparation;
use proofrun_core::os::build_store::{Build, BuildStore, READ};
use proofrun_core::os::now;
use proofrun_core::{Error, Result};
use serde_json::json;

use super::start::{CachedStart, Start};
use super::{BuildRequest, Built, Made};
use crate::replay::execute::{self, Executor};
use crate::replay::scripts::joined;
use crate::sandbox::{Reached, ReadWatch, Run, RunOptions, Snapshot};

/// Brings git's record of each file's time up to date, or `git describe` would call them all edited.
const REFRESH_INDEX: &str = "git update-index -q --refresh
    [ ! -f .gitmodules ] || git submodule foreach -q --recursive 'git update-index -q --refresh || :'";

#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub request: BuildRequest<'a>,
    pub step: Step,
    pub preparation: &'a Preparation,
    pub before: &'a Built,
}

/// A build that has been run, and what the store needs to know of it.
struct Ran {
    trial: Trial,
    snapshot: Snapshot,
    reached: Reached,
    opened: Option<BTreeSet<PathBuf>>,
    /// The files to store with it.
    beside: PathBuf,
}

impl<'a> Layer<'a> {
    pub fn is_empty(self) -> bool {
        self.executor().scripts(self.step, self.preparation).is_empty()
    }

    /// A digest of its scripts and of the very build that it lies on.
    pub fn key(self) -> String {
        sha256(format!("{} {}", self.before.id, self.scripts_key()))
    }

    fn scripts_key(self) -> String {
        match self.step {
            Step::PolicyBuild => self.request.side.scripts.build_key(),
            _ => json!([self.preparation, self.request.side.scripts.env()]).to_string(),
        }
    }

    /// The same build from the store, if it is there and whole.
    pub fn stored(self) -> Result<Option<Built>> {
        let BuildRequest { context, side, .. } = self.request;
        if context.why_not_stored().is_some() {
            return Ok(None);
        }
        let key = self.stored_key()?;
        let entries = BuildStore::here()?.list().into_iter();
        let mut entries = entries.filter(|entry| entry.build.key == key);
        let found = entries.find_map(|it| Some((it.build.clone(), context.open_stored(it)?)));
        let Some((build, layer)) = found else { return Ok(None) };
        log::say(&format!("Using {} on the {} as it was stored.", self.step.name(), side.name()));

        let scripts = joined(&self.executor().scripts(self.step, self.preparation));
        let passed = Observed::ran(Some(0), String::new(), Vec::new(), Vec::new());
        let mut trial = self.before.trial.clone();
        trial.steps.push((self.step, Executed { scripts, ..Executed::new(passed, build.took) }));
        self.add_opened(&mut trial, build.opened.clone());
        Ok(Some(Built {
            trial,
            snapshot: context.stored_snapshot(&layer, &self.before.snapshot)?,
            id: id_of(&build),
            made: Made::Earlier,
            used_network: self.before.used_network || build.used_network,
            is_stored: true,
        }))
    }

    /// Runs the build. `why_clean` is the reason for which it must start from nothing, if it must.
    pub fn make(self, why_clean: Option<&str>) -> Result<Built> {
        let start = match why_clean {
            _ if !self.is_first() || self.step != Step::PolicyBuild => None,
            Some(why) => Some(Start::Nothing(why.to_owned())),
            None => Some(self.request.start()?),
        };
        start.iter().for_each(|start| self.announce(start));
        let cached = match &start {
            Some(Start::Cache(cached)) => Some(&**cached),
            _ => None,
        };
        let mut ran = self.run(cached)?;
        let made = match (cached, self.is_first()) {
            (Some(_), _) => Made::FromCache,
            (None, true) => Made::FromNothing,
            (None, false) => self.before.made,
        };
        if let Some((_, failed)) = ran.trial.stopped() {
            let (side, how) = (self.request.side, failed.observed.describe());
            log::say(&format!("On the {}, {} {how}.", side.name(), self.step.name()));
            // The judge builds a failing head again in any case.
            if cached.is_some() && !side.is_head && !failed.observed.timed_out() {
                return self.make(Some("its build from the cache failed"));
            }
            ran.trial.failed_from_cache = cached.is_some();
        } else if let Some(cached) = cached.filter(|it| it.cache.has_outputs)
            && let Some(why) = cached.changes.why_missed(ran.opened.as_ref())
        {
            return self.make(Some(&why));
        }
        self.keep(ran, made)
    }

    fn announce(self, start: &Start) {
        let side = self.request.side.name();
        log::say(&match start {
            Start::Nothing(why) => format!("Building the {side} from nothing, because {why}."),
            Start::Cache(cached) => match (&cached.left_out, cached.commit.short()) {
                (None, commit) => format!("Building the {side} from the cache of {commit}."),
                (Some(why), commit) => format!(
                    "Building the {side} from nothing but the downloads of {commit}, because {why}."
                ),
            },
        });
    }

    fn run(self, cached: Option<&CachedStart>) -> Result<Ran> {
        let Self { request, step, preparation, before } = self;
        let (mut trial, is_head) = (before.trial.clone(), request.side.is_head);
        let (mut run, beside) = (self.start(cached)?, request.context.make_folder()?);
        let may_be_clean = cached.is_none() && self.may_be_clean();
        let reads = may_be_clean.then(|| ReadWatch::start(&run, &before.snapshot));
        self.executor().step(&mut run, step, preparation, &mut trial)?;
        if request.stop.load(Ordering::Relaxed) {
            return Err(Error::system("the build was no longer needed"));
        }
        let (reached, opened) = (run.reached(), run.opened());
        if trial.stopped().is_some() {
            let is_outdated = run.is_outdated();
            run.close();
            // A toolchain that this run could not write to has been opened to later ones.
            if is_outdated {
                return self.run(cached);
            }
            return Ok(Ran { trial, snapshot: before.snapshot.clone(), reached, opened, beside });
        }
        match step {
            _ if !is_head => {}
            Step::PolicyBuild => execute::refuse_altered(&mut run)?,
            _ => trial.touched = run.touched(),
        }
        self.add_opened(&mut trial, opened.clone());
        // Without that list it is stored like any other build, and is the start of none.
        let list = beside.join(READ);
        if reads.is_some_and(|reads| reads.finish(&before.snapshot, &list).is_err()) {
            let _ = std::fs::remove_file(list);
        }
        Ok(Ran { trial, snapshot: run.into_snapshot()?, reached, opened, beside })
    }

    fn start(self, cached: Option<&CachedStart>) -> Result<Run<'a>> {
        let BuildRequest { context, side, watched, stop, yields, .. } = self.request;
        let (snapshot, cache) = (&self.before.snapshot, cached.map(|it| &it.cache));
        let options = RunOptions { plain_copy: true, cache, yields, ..RunOptions::default() };
        let mut run = self.executor().start(snapshot, self.preparation, options)?;
        run.stop = stop.clone();
        if let Some(CachedStart { cache, newer, ended, .. }) = cached
            && cache.has_outputs
        {
            context.date_as_cached(&run, snapshot, cache, newer, *ended)?;
            run.execute(REFRESH_INDEX.into())?;
        }
        if side.is_head {
            run.touched();
        }
        match cached {
            Some(cached) => run.watch_opens(&Vec::from_iter(&cached.newer)),
            None if side.is_head => run.watch_opens(watched),
            None => {}
        }
        Ok(run)
    }

    /// Stores a build that passed, unless something that the store does not hold went into it.
    fn keep(self, ran: Ran, made: Made) -> Result<Built> {
        let BuildRequest { context, side, .. } = self.request;
        let Ran { trial, snapshot, reached, opened, beside } = ran;
        let used_network = reached > Reached::Nothing || context.why_not_stored().is_some();
        let built = Built {
            snapshot,
            id: fastrand::u128(..).to_string(),
            made,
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

    fn add_opened(self, trial: &mut Trial, opened: Option<BTreeSet<PathBuf>>) {
        if self.request.side.is_head {
            let both = trial.opened_by_builds.take().zip(opened);
            trial.opened_by_builds = both.map(|(earlier, now)| &earlier | &now);
        }
    }

    /// Whether it starts from a clean checkout.
    fn is_first(self) -> bool {
        self.before.trial.steps.is_empty()
    }

    fn may_be_clean(self) -> bool {
        let context = self.request.context;
        let is_policys_first = self.is_first() && self.step == Step::PolicyBuild;
        is_policys_first
            && context.why_not_stored().is_none()
            && self.request.is_on_default_branch()
    }

    fn executor(self) -> Executor<'a> {
        Executor { is_live: true, ..Executor::quiet(self.request.context, self.request.side) }
    }
}

/// Two builds of one key may differ, and what was built on one does not belong to the other.
fn id_of(build: &Build) -> String {
    format!("{} {}", build.key, build.ended)
}
