//! Running a build, from a cache where that gives what a clean build would.

use std::path::Path;
use std::sync::atomic::Ordering;

use proofrun_core::cli::log;
use proofrun_core::model::suite::Step;
use proofrun_core::model::text;
use proofrun_core::os::build_store::READ;
use proofrun_core::{Error, Result};

use super::built::Built;
use super::git_index;
use super::layer::Layer;
use super::request::BuildRequest;
use super::start::{CachedStart, Start};
use super::storing::Ran;
use crate::replay::execute;
use crate::sandbox::{ReadWatch, Run, RunOptions};

impl<'a> Layer<'a> {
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
        let Some(mut ran) = self.run(cached)? else {
            return self.make(Some("git could not refresh its index for the cache"));
        };
        if let Some((_, failed)) = ran.trial.stopped() {
            let (side, how) = (self.request.side, failed.observed.describe());
            log::say(&format!("On the {}, {} {how}.", side.name(), self.step.name()));
            ran.trial.is_from_cache |= cached.is_some();
        } else if let Some(cached) = cached.filter(|it| it.cache.has_outputs) {
            if let Some(missed) = cached.changes.missed(ran.opened.as_ref()) {
                // What the default branch has changed would be missed by every later build too.
                if !self.request.watched.iter().any(|own| missed == Path::new(own)) {
                    cached.cache.source.forget();
                }
                let missed = text::one_line(&missed.to_string_lossy(), 200);
                let why =
                    format!("the build from the cache did not read {missed}, which has changed");
                return self.make(Some(&why));
            }
            ran.trial.is_from_cache = true;
        }
        self.keep(ran)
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

    /// `None` if the cache cannot be used.
    fn run(self, cached: Option<&CachedStart>) -> Result<Option<Ran>> {
        let Self { request, step, preparation, before } = self;
        let (mut trial, is_head) = (before.trial.clone(), request.side.is_head);
        let Some(mut run) = self.start(cached)? else { return Ok(None) };
        let beside = request.context.make_folder()?;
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
            let snapshot = before.snapshot.clone();
            return Ok(Some(Ran { trial, snapshot, reached, opened, beside }));
        }
        if is_head || cached.is_some() {
            git_index::restore_date(&mut run)?;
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
        Ok(Some(Ran { trial, snapshot: run.into_snapshot()?, reached, opened, beside }))
    }

    fn start(self, cached: Option<&CachedStart>) -> Result<Option<Run<'a>>> {
        let BuildRequest { context, side, watched, stop, yields, .. } = self.request;
        let (snapshot, cache) = (&self.before.snapshot, cached.map(|it| &it.cache));
        let options = RunOptions { plain_copy: true, cache, yields, ..RunOptions::default() };
        let mut run = self.executor().start(snapshot, self.preparation, options)?;
        run.stop = stop.clone();
        if let Some(CachedStart { cache, newer, ended, .. }) = cached
            && cache.has_outputs
        {
            context.date_as_cached(&run, snapshot, cache, newer, *ended)?;
            if !git_index::refresh(&mut run)? {
                run.close();
                return Ok(None);
            }
        }
        if side.is_head {
            run.touched();
        }
        let watched: Vec<&Path> = match cached {
            Some(cached) => cached.newer.iter().map(AsRef::as_ref).collect(),
            None if side.is_head => watched.iter().map(AsRef::as_ref).collect(),
            None => return Ok(Some(run)),
        };
        git_index::spare(&mut run, &watched)?;
        run.watch_opens(&watched);
        Ok(Some(run))
    }

    fn may_be_clean(self) -> bool {
        let context = self.request.context;
        let is_policys_first = self.is_first() && self.step == Step::PolicyBuild;
        is_policys_first
            && context.why_not_stored().is_none()
            && self.request.is_on_default_branch()
    }
}
