//! Measuring which of the changed files a verdict's evidence runs.
//!
//! Each file is spoiled on the head's built snapshot, and then undone. A file that nothing opened
//! needs no run.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::evidence::{Measuring, Trial};
use proofrun_core::git::Git;
use proofrun_core::model::paths::Patterns;
use proofrun_core::model::reach::{FileReach, ReachLevel, Unmeasured};
use proofrun_core::model::suite::{Place, Step};
use proofrun_core::model::text;

use super::changed_files::{self, ChangedFile, EntryKind, POLICY_FOLDER};
use super::edited_runs::{EditedRuns, Effect};
use super::replayer::Replayer;
use super::spoil::{Placement, spoil};
use crate::sync::{in_parallel, lock};

/// Measuring may take as long as the replay did, or this.
const MIN_TIME: Duration = Duration::from_secs(10);
/// Kept back from that time, for ending the last runs.
const CLOSING_TIME: Duration = Duration::from_millis(300);

/// A file's level, or why it has none.
type Level = Result<ReachLevel, Unmeasured>;

/// One changed file, and what has been learned of it.
struct Measurement<'a> {
    file: &'a ChangedFile,
    /// Its level, as far as spoiling it tells.
    spoiled: OnceLock<Level>,
    /// It is locked while that run is under way.
    undone: Mutex<Option<Effect>>,
}

struct Measurer<'a> {
    git: &'a Git,
    head: &'a Trial,
    base: Option<&'a Trial>,
    /// What undoing the file does, where that is known without a run.
    undo_fails: Option<bool>,
    at_once: usize,
    runs: EditedRuns<'a>,
}

impl Replayer<'_> {
    /// The level of each changed file outside the policy's `skip`.
    pub(super) fn reach(&self, request: &Measuring<'_>) -> Result<Vec<FileReach>> {
        let Measuring { suite, head, base, evidence, .. } = *request;
        let time = replay_time(head, base).max(MIN_TIME).min(self.context.remaining()? / 2);
        let started = Instant::now();
        let deadline = started + time.saturating_sub(CLOSING_TIME);
        let mut files =
            changed_files::between(self.git, &self.base.commit, &self.head.commit, None)?;
        // Undoing the only file that changed gives the base, which has been run already.
        let undo_fails = request.differs_from_base.filter(|_| files.len() == 1);
        let skip = Patterns::new(&self.context.policy.skip)?;
        files.retain(|file| !skip.matches(&file.path.to_string_lossy()));
        files.sort_by_cached_key(|file| (request.is_explained)(&file.path.to_string_lossy()));

        let mut levels = vec![Err(Unmeasured::Preview); files.len()];
        if self.context.preview.is_none() && !files.is_empty() {
            log::say(&format!("Measuring {}.", text::count(files.len(), "changed file")));
            let runs = EditedRuns::new(self, suite, head, evidence, deadline)?;
            let at_once = self.context.runs_at_once();
            let mut measurer = Measurer { git: self.git, head, base, undo_fails, at_once, runs };
            levels = measurer.levels(&Vec::from_iter(&files))?;
            measurer.reconsider(&files, &mut levels, request.is_explained)?;
            log::say(&format!(
                "Measuring took {:.1} s of the {} s allowed, with {}.",
                started.elapsed().as_secs_f64(),
                time.as_secs(),
                text::count(measurer.runs.rebuilds(), "repeated build")
            ));
        }
        let paths = files.iter().map(|file| file.path.to_string_lossy().into_owned());
        Ok(paths.zip(levels).map(|(path, level)| FileReach::new(path, level)).collect())
    }
}

/// How long a verdict's own build and its runs took.
fn replay_time(head: &Trial, base: Option<&Trial>) -> Duration {
    let time = |trial: &Trial| {
        trial.took + trial.get(Place::Step(Step::Build)).map_or(Duration::ZERO, |build| build.took)
    };
    time(head) + base.map_or(Duration::ZERO, time)
}

impl Measurer<'_> {
    /// Every file is spoiled before any is undone, since only `not run` can refuse a verdict. A core
    /// that has nothing left to spoil starts undoing, even a file whose spoiling is under way.
    fn levels(&self, files: &[&ChangedFile]) -> Result<Vec<Level>> {
        let Self { undo_fails, at_once, .. } = *self;
        let measurement = |file| Measurement {
            file,
            spoiled: self.level_without_running(file).map_or_else(OnceLock::new, OnceLock::from),
            undone: Mutex::default(),
        };
        let all: Vec<_> = files.iter().copied().map(measurement).collect();
        let to_run: Vec<_> = all.iter().filter(|it| it.spoiled.get().is_none()).collect();
        let to_undo = if undo_fails.is_none() { &to_run[..] } else { &[] };
        in_parallel(at_once, to_run.len() + to_undo.len(), |job| -> Result<()> {
            if let Some(it) = to_run.get(job) {
                let _ = it.spoiled.set(self.spoiled_level(it)?);
                return Ok(());
            }
            let it = to_undo[job - to_run.len()];
            if it.spoiled.get().is_none_or(|level| *level == Ok(ReachLevel::Loaded)) {
                self.undoing_fails(it)?;
            }
            Ok(())
        })?;
        let level = |it: &Measurement<'_>| {
            let undone = lock(&it.undone).as_ref().map(Effect::is_failure);
            match *it.spoiled.get().unwrap_or(&Err(Unmeasured::OutOfTime)) {
                Ok(ReachLevel::Loaded) if undo_fails.or(undone) == Some(true) => {
                    Ok(ReachLevel::Proved)
                }
                level => level,
            }
        };
        Ok(all.iter().map(level).collect())
    }

    /// A second build may keep the first one's output, as make does for a header that it does not
    /// know of. So a file that the builds opened is measured from a clean checkout too, before a
    /// verdict is refused for not running it.
    fn reconsider(
        &mut self,
        files: &[ChangedFile],
        levels: &mut [Level],
        is_explained: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        let is_in_doubt = |(file, level): &(&ChangedFile, &mut Level)| {
            **level == Ok(ReachLevel::NotRun)
                && self.head.builds_may_open(&file.path)
                && !is_explained(&file.path.to_string_lossy())
        };
        let (files, levels): (Vec<_>, Vec<_>) =
            files.iter().zip(levels).filter(is_in_doubt).unzip();
        if files.is_empty() || !self.runs.switch_to_clean_checkout() {
            return Ok(());
        }
        for (level, from_clean) in levels.into_iter().zip(self.levels(&files)?) {
            if from_clean.is_ok() {
                *level = from_clean;
            }
        }
        Ok(())
    }

    fn level_without_running(&self, file: &ChangedFile) -> Option<Level> {
        let path = &file.path;
        Some(match file.kind {
            EntryKind::Absent => Err(Unmeasured::Deleted),
            EntryKind::Link => Err(Unmeasured::Link),
            EntryKind::Submodule => Err(Unmeasured::Submodule),
            _ if path.as_os_str() == ".gitmodules" => Err(Unmeasured::Submodule),
            // Runs have the default branch's policy folder, and not the change's.
            _ if path.starts_with(POLICY_FOLDER) => Err(Unmeasured::PolicyFolder),
            _ if spoil(&self.runs.built, path, Placement::OwnLine).is_none() => {
                Err(Unmeasured::EmptyData)
            }
            _ if !self.head.may_open(path) => Ok(ReachLevel::NotRun),
            EntryKind::File { .. } => return None,
        })
    }

    fn spoiled_level(&self, it: &Measurement<'_>) -> Result<Level> {
        let (effect, is_source) = self.spoiling(it, Placement::OwnLine)?;
        let level = match &effect {
            Effect::Unknown(why) => return Ok(Err(*why)),
            // An empty list of dependencies removes none, though the old list brings back its own.
            Effect::Works if !is_source && self.undoing_fails(it)? => ReachLevel::Proved,
            Effect::Works => ReachLevel::NotRun,
            // A check that reads a line by its number fails only because the spoiling moved it.
            Effect::CheckFails(_, observed)
                if is_source
                    && observed.failed()
                    && !effect.is_complaint()
                    && matches!(self.spoiling(it, Placement::FirstLine)?.0, Effect::Works) =>
            {
                ReachLevel::NotRun
            }
            Effect::StepFails(_) | Effect::CheckFails(..) => ReachLevel::Loaded,
        };
        Ok(Ok(level))
    }

    /// Also says whether the file is source code.
    fn spoiling(&self, it: &Measurement<'_>, placement: Placement) -> Result<(Effect, bool)> {
        let Some(spoiled) = spoil(&self.runs.built, &it.file.path, placement) else {
            return Ok((Effect::Unknown(Unmeasured::EmptyData), false));
        };
        // If another text in the same file gets further, it is the text that matters.
        let is_explained = |effect: &Effect| {
            effect.is_complaint()
                || it.file.is_edited_in_place()
                    && lock(&it.undone).as_ref().is_some_and(|it| it.got_further_than(effect))
        };
        let effect = self.runs.effect(&it.file.path, || Ok(vec![spoiled.edit]), is_explained)?;
        Ok((effect, spoiled.is_source))
    }

    fn undoing_fails(&self, it: &Measurement<'_>) -> Result<bool> {
        let fails_as_the_base = |effect: &Effect| match (effect, self.base) {
            (Effect::CheckFails(place, observed), Some(base)) => {
                observed.failed()
                    && base.checks.get(*place).is_some_and(|it| it.observed == *observed)
            }
            _ => false,
        };
        let mut undone = lock(&it.undone);
        if undone.is_none() {
            let edits = || it.file.undo(self.git);
            *undone = Some(self.runs.effect(&it.file.path, edits, fails_as_the_base)?);
        }
        Ok(undone.as_ref().is_some_and(Effect::is_failure))
    }
}
