//! Making the one run that the judge asks for.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use proofrun_core::agent::request::SandboxMode;
use proofrun_core::cli::log;
use proofrun_core::evidence::{
    Executed, FileToCover, NoBase, On, RecordingId, Request, Runner, Trial,
};
use proofrun_core::model::difference::{Comparison, Difference};
use proofrun_core::model::suite::{Origin, Place, Step, Suite};
use proofrun_core::model::text;
use proofrun_core::model::verdict::CheckResult;
use proofrun_core::{Error, Result};
use serde_json::json;

use super::builds::{Built, Demand};
use super::changed_files;
use super::execute::{self, Executor, Pace};
use super::renames::Renames;
use super::replayer::Replayer;
use super::seeds::Seeded;
use super::setup_watch::{Interruption, SetupWatch};
use super::side::Side;
use crate::checkout::tracked::lock_file_advice;
use crate::sandbox::{Run, RunOptions, Snapshot};
use crate::stopwatch::Activity;
use crate::sync::{both, lock, remembered};

impl Runner for Replayer<'_> {
    fn run(&self, request: &Request<'_>) -> Result<Trial> {
        let _lap = self.context.stopwatch.start(Activity::Checks);
        let Request { suite, on, rebuild, .. } = *request;
        let projects = match (&request.failed_project, request.through) {
            (Some(project), Place::Step(Step::PolicyBuild)) => std::slice::from_ref(project),
            _ => &suite.projects,
        };
        let replayer = self.with(suite.version, projects);
        let side = if on == On::Head { &replayer.head } else { &replayer.base };
        self.announce(request, side);

        let mut started = Instant::now();
        let mut preparation = suite.preparation.clone();
        if request.through == Place::Step(Step::PolicyBuild) {
            preparation.build.clear();
        }
        let built = replayer.build_as(side, &preparation, &Arc::default(), self.demand(request))?;
        if rebuild.is_none() {
            started = Instant::now();
        }
        let mut trial = match built.trial.stopped() {
            None if request.through > Place::Step(Step::Build) => {
                replayer.after(&built, side, request)?
            }
            _ => built.trial,
        };
        trial.took = started.elapsed();
        trial.lock_file_advice = lock_file_advice(&trial.touched);
        if side.is_head {
            trial.unfetched = self.context.require_blamable().err();
        }
        Ok(trial)
    }

    fn controls(&self, suite: &Suite, head: &Trial) -> Result<Vec<Trial>> {
        let _lap = self.context.stopwatch.start(Activity::Checks);
        let claims: Vec<_> = suite.checks.iter().map(|it| (&it.saw, it.is_finding())).collect();
        let key = json!([suite.last_id(), claims]).to_string();
        let replayer = self.with(suite.version, &suite.projects);
        remembered(&self.memory.controls, key, || replayer.run_controls(suite, head))
    }

    fn files_to_cover(&self) -> Result<Arc<[FileToCover]>> {
        Ok(self.probed()?.files.clone())
    }

    fn run_probed(&self, suite: &Suite, head: &Trial) -> Result<Trial> {
        let _lap = self.context.stopwatch.start(Activity::Checks);
        let key = json!(suite.last_id()).to_string();
        let replayer = self.with(suite.version, &suite.projects);
        remembered(&self.memory.probed_runs, key, || replayer.run_with_probes(suite, head))
    }

    fn compare(&self, run: RecordingId, with: &[RecordingId]) -> Result<Comparison> {
        let _lap = self.context.stopwatch.start(Activity::Checks);
        self.memory.recordings.compare(run, with)
    }

    fn keep_pictures(&self, difference: &Difference) {
        for (index, picture) in difference.pictures.iter().enumerate() {
            let mut paths = picture.before.iter().chain(&picture.after).chain(&picture.marked);
            if paths.any(|path| self.context.has_artifact(path)) {
                continue;
            }
            match self.memory.recordings.draw(difference, index) {
                Ok(files) => {
                    files.iter().for_each(|(path, it)| self.context.keep_artifact(path, it))
                }
                Err(error) => {
                    self.context.note(format!("A picture is missing: {}.", error.message))
                }
            }
        }
    }

    fn keep_artifacts(&self, suite: &Suite, on: On, trial: &Trial) {
        let side = if on == On::Head { &self.head } else { &self.base };
        let owner = match suite.origin {
            Origin::Policy | Origin::Kept(_) => "policy",
            Origin::Verdict => "agent",
            Origin::Carried => "earlier",
        };
        let subfolder = format!("{}/{owner}", side.name());
        let mut all = lock(&self.memory.saved);
        if let Some((saved, kept_in)) = trial.artifacts.and_then(|number| all.get_mut(number))
            && !kept_in.contains(&subfolder)
        {
            self.context.keep_artifacts(saved, &subfolder);
            kept_in.push(subfolder);
        }
    }

    fn test_files(&self) -> &[String] {
        &self.test_files
    }

    fn gap(&self) -> Option<String> {
        self.context.gap().map(str::to_owned)
    }

    fn timed_out(&self, what: &str) -> Error {
        self.context.timed_out(what)
    }

    fn overlap(&self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
        if self.context.is_parallel() {
            both(first, second);
        } else {
            first();
            second();
        }
    }
}

impl Replayer<'_> {
    /// An earlier build shows nothing about today's network. If the head's build did not use that,
    /// any build of the base that passed is as good as a new one.
    fn demand(&self, request: &Request<'_>) -> Demand {
        let may_be_outage =
            request.on == On::Base && self.memory.head_used_network.load(Ordering::Relaxed);
        let is_repeat = !request.is_first || may_be_outage;
        let follows_failure = request.plain_copy;
        Demand {
            again: request.rebuild.filter(|_| is_repeat),
            passing: request.rebuild,
            without_cache: follows_failure,
            clean: (may_be_outage && follows_failure)
                .then_some("the head has failed, and its build used the network"),
        }
    }

    /// A check that is repeated ten times is announced once.
    fn announce(&self, request: &Request<'_>, side: &Side) {
        let announcement = announcement(request, side);
        let last = std::mem::replace(&mut *lock(&self.memory.announced), announcement.clone());
        if request.is_first || last != announcement {
            log::say(&announcement);
        }
    }

    /// The setups and the checks, in a run that starts from a build and from the seeds' data.
    fn after(&self, built: &Built, side: &Side, request: &Request<'_>) -> Result<Trial> {
        let again = match request.through {
            Place::Step(step) if step.is_seed() && !request.is_first => Some(step),
            _ => None,
        };
        let seeded = &self.seeded_again(side, request.suite, again)?;
        let built = &mut built.clone();
        seeded.add_to(&mut built.trial);
        if built.trial.stopped().is_some() || request.through < Place::Step(Step::PolicySetup) {
            return Ok(built.trial.clone());
        }
        let has_base = self.no_base != Some(NoBase::Policy);
        let watch = SetupWatch::new(self, request.suite);
        let mut trial =
            self.attempt(built, seeded, side, request, Some(&watch).filter(|_| has_base))?;
        match watch.interruption(&trial) {
            None => {}
            Some(Interruption::Hung) => {
                trial.steps.last_mut().into_iter().for_each(|(_, it)| it.overran = true)
            }
            Some(Interruption::OnlySlow) => {
                trial = self.attempt(built, seeded, side, request, None)?
            }
        }
        seeded.try_without(side, &mut trial)?;
        Ok(trial)
    }

    fn attempt(
        &self,
        built: &Built,
        seeded: &Seeded<'_>,
        side: &Side,
        request: &Request<'_>,
        watch: Option<&SetupWatch<'_>>,
    ) -> Result<Trial> {
        let Request { suite, through, plain_copy, .. } = *request;
        let is_reported = request.is_first && side.is_head;
        let pace = Some(Pace::patient(&request.usual));
        let recordings = Some(&self.memory.recordings);
        let executor = Executor {
            pace,
            recordings,
            is_live: is_reported,
            ..Executor::quiet(self.context, side)
        };
        let snapshot = self.starting_point(built, request)?;
        let options = RunOptions { plain_copy, data: seeded.data(), ..RunOptions::default() };
        let mut run = executor.start(&snapshot, &suite.preparation, options)?;
        let renames = self.watch_renames(&run, plain_copy);
        if is_reported {
            run.touched();
        }
        if side.is_head {
            run.watch_opens(self.paths);
        }

        let mut trial = built.trial.clone();
        for step in
            [Step::PolicySetup, Step::Setup].into_iter().filter(|it| Place::Step(*it) <= through)
        {
            let is_unpaced = side.is_head && !request.usual.contains_key(&Place::Step(step));
            match watch.filter(|_| is_unpaced) {
                Some(watch) => watch.step(executor, &mut run, step, &mut trial)?,
                None => executor.step(&mut run, step, &suite.preparation, &mut trial)?,
            }
            if is_reported && step == Step::PolicySetup && trial.stopped().is_none() {
                execute::refuse_altered(&mut run)?;
            }
        }
        execute::add_logs_of_failed_setup(&mut run, &mut trial);
        if let Place::Check(last) = through {
            // A check that hangs leaves no point in running those after it.
            let hangs = |index: usize, it: &Executed| {
                side.is_head
                    && it.was_cut_short()
                    && suite.checks[index].result != CheckResult::Note
            };
            executor.checks(&mut run, suite, last + 1, &mut trial, hangs)?;
            show_usage(side, suite, &trial);
        }

        if is_reported {
            match suite.origin {
                Origin::Policy if trial.stopped().is_none() => execute::refuse_altered(&mut run)?,
                Origin::Policy => {}
                _ => trial.touched.extend(run.touched()),
            }
            show_results(suite, &trial);
        }
        if renames.is_some_and(Renames::happened) {
            trial.needs_plain_copy = true;
            self.memory.needs_plain_copy.store(true, Ordering::Relaxed);
        }
        if request.is_first {
            let saved = run.save_artifacts();
            let mut all = lock(&self.memory.saved);
            trial.artifacts = Some(all.len());
            all.push((saved, Vec::new()));
        }
        let is_outdated = run.is_outdated();
        run.close();
        // A toolchain that this run could not write to has been opened to later ones.
        if is_outdated { self.attempt(built, seeded, side, request, watch) } else { Ok(trial) }
    }

    fn starting_point(&self, built: &Built, request: &Request<'_>) -> Result<Snapshot> {
        if !request.with_head_tests {
            return Ok(built.snapshot.clone());
        }
        // Undoing the way from the head to the base gives a file as the head has it.
        let mut edits = Vec::new();
        for file in changed_files::between(self.git, &self.head.commit, &self.base.commit, None)? {
            let on_head = file.renamed_from().unwrap_or(&file.path).to_string_lossy();
            if self.test_files.iter().any(|path| *path == on_head) {
                edits.extend(file.undo(self.git)?.pop());
            }
        }
        self.context.edit(&built.snapshot, edits)
    }

    /// Only a plain copy can show that the software renames a folder, and that need be seen only once.
    fn watch_renames(&self, run: &Run<'_>, is_plain_copy: bool) -> Option<Renames> {
        let is_known = self.memory.needs_plain_copy.load(Ordering::Relaxed);
        let could_matter =
            is_plain_copy && !is_known && self.context.mode == SandboxMode::Namespaces;
        could_matter.then(|| Renames::watch(&run.checkout_folder())).flatten()
    }
}

fn announcement(request: &Request<'_>, side: &Side) -> String {
    let Request { suite, is_first, with_head_tests, .. } = request;
    match &suite.origin {
        _ if *with_head_tests => "Running that on the base again, with the change's tests.".into(),
        _ if side.is_head && *is_first && request.through == Place::Step(Step::Build) => {
            "Preparing the head for a comparison, which starts on the base.".into()
        }
        _ if !is_first => format!("Running that again on the {}, from a fresh setup.", side.name()),
        _ if !side.is_head => "Running that on the base.".into(),
        Origin::Policy => "Running the policy's scripts.".into(),
        Origin::Kept(path) => format!("Running the kept checks in {path}."),
        Origin::Carried => "Running the earlier checks.".into(),
        Origin::Verdict => {
            format!("Replaying {} with no model.", text::count(suite.checks.len(), "check"))
        }
    }
}

fn show_results(suite: &Suite, trial: &Trial) {
    for (check, executed) in suite.checks.iter().zip(&trial.checks) {
        let result = match check.result {
            _ if check.same => "ran ",
            _ if executed.observed.passed() => "pass",
            CheckResult::Note | CheckResult::Intended => "note",
            CheckResult::Pass | CheckResult::Fail => "FAIL",
        };
        log::say(&format!("  {result} {}", check.name));
    }
}

fn show_usage(side: &Side, suite: &Suite, trial: &Trial) {
    for (check, executed) in suite.checks.iter().zip(&trial.checks) {
        if let Some(usage) = &executed.usage {
            let (side, name) = (side.name(), text::one_line(&check.name, 100));
            log::say(&format!("On the {side}, \"{name}\" took {}.", usage.describe()));
        }
    }
}
