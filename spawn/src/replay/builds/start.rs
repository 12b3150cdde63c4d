//! Finding the clean build of the default branch that a build starts from.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use proofrun_core::Result;
use proofrun_core::cli::actions::Event;
use proofrun_core::model::{Sha, kept, sha256};
use proofrun_core::os::build_store::{Build, BuildStore, Entry, READ, Recipe};

use super::request::BuildRequest;
use super::staleness::Changes;
use crate::replay::changed_files::{self, POLICY_FOLDER};
use crate::sandbox::{Cache, StoredLayer};

/// How many commits before the base are searched for a stored build.
const MAX_DISTANCE: usize = 1000;

pub enum Start {
    /// With the reason.
    Nothing(String),
    Cache(Box<CachedStart>),
}

pub struct CachedStart {
    pub cache: Cache,
    pub commit: Sha,
    /// When the cache's build ended.
    pub ended: u64,
    pub changes: Changes,
    /// The files that must look newer than anything in the cache.
    pub newer: BTreeSet<PathBuf>,
    /// Why the cache has only the tools' own caches, if the policy's is left out.
    pub left_out: Option<String>,
}

/// The nearest clean build.
struct Source {
    build: Build,
    layer: StoredLayer,
    changes: Changes,
    /// Why what it built may not be used, if that is so.
    why_stale: Option<String>,
    /// It is the very build that building the base would make.
    is_of_base: bool,
}

impl BuildRequest<'_> {
    /// How the first of this side's builds starts.
    pub(super) fn start(self) -> Result<Start> {
        let Self { context, side, .. } = self;
        if let Some(why) = context.why_not_stored() {
            return Ok(Start::Nothing(why.into()));
        }
        // A base starts from nothing, so that it can be trusted, and so that later builds can start from it.
        if !side.is_head {
            return Ok(Start::Nothing("no stored build of it fits".into()));
        }
        let Some(Source { build, layer, changes, why_stale, .. }) = self.source()? else {
            return Ok(Start::Nothing(self.why_no_source()?.into()));
        };
        let declared = why_stale.clone().filter(|_| !context.policy.cache.is_empty());
        let Some(cache) = context.cache(layer, why_stale.is_none())? else {
            let why = declared.unwrap_or_else(|| "the stored build has nothing to `cache`".into());
            return Ok(Start::Nothing(why));
        };
        let own = self.watched.iter().map(PathBuf::from);
        let newer = changes.paths().cloned().chain(own).collect();
        let (commit, ended) = (build.commit, build.ended);
        let start = CachedStart { cache, commit, ended, changes, newer, left_out: declared };
        Ok(Start::Cache(Box::new(start)))
    }

    /// Whether a clean build of this base would give later changes a `cache` that they lack.
    pub fn would_fill_cache(self) -> Result<bool> {
        let context = self.context;
        let has_use = !context.policy.cache.is_empty() && !self.side.scripts.builds().is_empty();
        if !has_use || context.why_not_stored().is_some() || !self.is_on_default_branch() {
            return Ok(false);
        }
        Ok(self.source()?.is_none_or(|source| source.why_stale.is_some() && !source.is_of_base))
    }

    fn why_no_source(self) -> Result<&'static str> {
        let is_of_base = |it: &Entry| it.build.clean.is_some() && it.build.commit == *self.base;
        Ok(if BuildStore::here()?.list().iter().any(is_of_base) {
            "the stored build had other toolchains, settings or paths"
        } else {
            "no clean build of the default branch is stored"
        })
    }

    fn source(self) -> Result<Option<Source>> {
        let Self { context, git, side, .. } = self;
        let recipe = self.recipe()?;
        let Some((build, layer)) = self.nearest_clean_build(&recipe)? else { return Ok(None) };
        let files = changed_files::between(git, &build.commit, &side.commit, None)?;
        let changes =
            Changes::new(files, &layer.folder().join(READ), |it| context.had_folder(&layer, it))?;
        let is_alike = build.clean.as_ref().is_some_and(|theirs| fits(theirs, &recipe));
        let is_of_base = is_alike && build.commit == *self.base;
        let why_stale = if is_alike {
            changes.why_stale(&side.scripts, &context.policy.cache)?
        } else {
            Some("the stored build had other scripts or variables, or another policy".into())
        };
        Ok(Some(Source { build, layer, changes, why_stale, is_of_base }))
    }

    pub(super) fn recipe(self) -> Result<Recipe> {
        // Kept checks are added often, and no build uses them.
        let mut policy_folder = self.policy_folder()?;
        policy_folder.retain(|entry| !entry.ends_with(kept::FOLDER));
        Ok(Recipe {
            machine: self.context.machine_digest()?.to_owned(),
            scripts: sha256(self.side.scripts.build_key() + &policy_folder.join("\n")),
            passed: Some(self.context.passed_digest()?).filter(|_| !self.context.is_to_be_saved),
        })
    }

    /// Lists what this side's checkout has in the policy's folder, as git does.
    pub(super) fn policy_folder(self) -> Result<Vec<String>> {
        let commit = self.side.trusted.as_ref().unwrap_or(&self.side.commit);
        self.git.list(&["ls-tree", "-z", commit.as_str(), "--", &format!("{POLICY_FOLDER}/")])
    }

    /// Whether the base is a commit of the default branch, and so one that no change has made.
    pub(super) fn is_on_default_branch(self) -> bool {
        if self.side.is_head {
            return false;
        }
        let event = Event::load().ok().flatten();
        let name = event.as_ref().and_then(Event::default_branch);
        let Ok(Some((_, tip))) = self.git.default_branch(name) else { return false };
        let is_merged = ["merge-base", "--is-ancestor", self.side.commit.as_str(), tip.as_str()];
        self.git.text(&is_merged).is_ok()
    }

    /// One that had the same scripts comes before a nearer one that had others.
    fn nearest_clean_build(self, recipe: &Recipe) -> Result<Option<(Build, StoredLayer)>> {
        let mut entries = BuildStore::here()?.list();
        entries.retain(|it| it.build.clean.as_ref().is_some_and(|it| it.machine == recipe.machine));
        if entries.is_empty() {
            return Ok(None);
        }
        let limit = format!("--max-count={}", MAX_DISTANCE + 1);
        let history = self.git.text(&["rev-list", "--first-parent", &limit, self.base.as_str()])?;
        let distances: HashMap<_, _> = history.lines().zip(0..).collect();
        let distance = |entry: &Entry| distances.get(entry.build.commit.as_str()).copied();
        entries.retain(|entry| distance(entry).is_some());
        entries.sort_by_key(|entry| {
            let differs = !entry.build.clean.as_ref().is_some_and(|theirs| fits(theirs, recipe));
            (differs, distance(entry))
        });
        Ok(entries.into_iter().find_map(|entry| self.open(entry)))
    }
}

/// Whether what one recipe built may be the start of a build by another.
fn fits(theirs: &Recipe, ours: &Recipe) -> bool {
    theirs.scripts == ours.scripts && (theirs.passed.is_none() || theirs.passed == ours.passed)
}
