//! The runs in which an agent explores the head and the base.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use proofrun_core::evidence::account;
use proofrun_core::model::record::Observed;
use proofrun_core::model::verdict::{MAX_BYTES, Preparation, VerdictFile};
use proofrun_core::{Cause, Error, Result};
use serde_json::Value;

use super::both_sides;
use crate::driver::{ShellCommand, words};
use crate::replay::{Replayer, Side};
use crate::sandbox::{Run, RunContext, RunOptions, artifacts, write_files};
use crate::sync::both;

pub struct Exploration<'a> {
    replayer: &'a Replayer<'a>,
    /// Every run's `$PROOFRUN_FILES`.
    files: PathBuf,
    /// The agent's `build`, and the files that it was given.
    preparation: Preparation,
    /// The base's and the head's. Each is started when it is first needed.
    runs: [Option<Run<'a>>; 2],
}

impl<'a> Exploration<'a> {
    /// It starts with the build and the files of `earlier`.
    pub fn new(replayer: &'a Replayer<'a>, earlier: Preparation) -> Result<Self> {
        let files = replayer.context.make_folder()?;
        let written: Vec<_> = earlier.files.iter().map(|it| (&*it.path, &*it.content)).collect();
        write_files(&files, &written)?;
        let preparation = Preparation { setup: String::new(), seed: String::new(), ..earlier };
        Ok(Self { replayer, files, preparation, runs: [None, None] })
    }

    pub fn files(&self) -> &Path {
        &self.files
    }

    pub fn build_script(&self) -> &str {
        &self.preparation.build
    }

    /// Builds both sides with `script`, and keeps it if it works on the head. Says how that went.
    pub fn build(&mut self, script: &str, stop: &Arc<AtomicBool>) -> Result<String> {
        let Replayer { context, head, base, no_base, .. } = self.replayer;
        let files = self.files_for(script);
        let preparation = Preparation { build: script.into(), files, ..Preparation::default() };
        self.make_room();
        let replayer = self.replayer;
        let failure_on = |side: &Side| -> Result<Option<String>> {
            let trial = replayer.build_until(side, &preparation, stop)?.trial;
            Ok(trial.stopped().map(|(step, failure)| {
                let refusals = failure.refusals.iter().map(|it| format!("\n{}", it.sentence));
                let (how, refusals) = (account(&failure.observed), refusals.collect::<String>());
                format!("On the {}, {} failed. {how}{refusals}", side.name(), step.name())
            }))
        };
        let mut on_base = Ok(None);
        let on_head = std::thread::scope(|scope| {
            if no_base.is_none() && context.is_parallel() {
                scope.spawn(|| on_base = failure_on(base));
            }
            failure_on(head)
        });
        if let Some(failure) = on_head? {
            let too =
                if matches!(on_base, Ok(Some(_))) { "It fails on the base too. " } else { "" };
            return Ok(format!(
                "{failure}\n\n{too}This `build` was not kept, and it will not be run again unless \
                 its text or the files that it is given change."
            ));
        }
        if no_base.is_none() && !context.is_parallel() {
            on_base = failure_on(base);
        }
        let outcome = match (on_base?, no_base) {
            (Some(failure), _) => format!(
                "The head is built. {failure}\n\nYour `build` must work on the base too, so guard \
                 any step that needs the change."
            ),
            (None, Some(_)) => "The head is built.".into(),
            (None, None) => "The head and the base are built.".into(),
        };
        self.close();
        self.preparation = preparation;
        Ok(format!("{outcome} Your next command starts in a new run."))
    }

    /// Runs a command on one side, and returns MCP content.
    pub fn execute(
        &mut self,
        side: &Side,
        command: &ShellCommand<'_>,
        stop: &Arc<AtomicBool>,
    ) -> Result<Vec<Value>> {
        let mut content = Vec::new();
        let done = command.execute(self.open(side, stop, &mut content)?)?;
        Ok([content, done].concat())
    }

    /// The same on both sides, and at once unless their runs share something.
    pub fn execute_on_both(
        &mut self,
        command: &ShellCommand<'_>,
        stop: &Arc<AtomicBool>,
    ) -> Result<Vec<Value>> {
        let Replayer { context, head, base, .. } = self.replayer;
        let record = |run: &mut Run<'_>| command.record(run, context.make_folder()?);
        let mut content = Vec::new();
        let (on_base, on_head) = if context.is_parallel() {
            for side in [base, head] {
                self.open(side, stop, &mut content)?;
            }
            let [Some(base), Some(head)] = &mut self.runs else {
                return Err(Error::system("a run ended before its command"));
            };
            both(|| record(base), || record(head))
        } else if self.is_open(head) {
            // Only one run can exist, so the one that does is used before it is ended.
            let on_head = record(self.open(head, stop, &mut content)?);
            (record(self.open(base, stop, &mut content)?), on_head)
        } else {
            let on_base = record(self.open(base, stop, &mut content)?);
            (on_base, record(self.open(head, stop, &mut content)?))
        };
        content.extend(both_sides::describe(&on_base?, &on_head?, context.is_parallel())?);
        Ok(content)
    }

    /// If the run has to be started, what the agent must know of that is added to `content`.
    fn open(
        &mut self,
        side: &Side,
        stop: &Arc<AtomicBool>,
        content: &mut Vec<Value>,
    ) -> Result<&mut Run<'a>> {
        let slot = usize::from(side.is_head);
        let (run, warning) = match self.runs[slot].take() {
            Some(run) => (run, None),
            None => self.start(side)?,
        };
        content.extend(warning.as_deref().map(words));
        let run = self.runs[slot].insert(run);
        run.stop = stop.clone();
        Ok(run)
    }

    fn start(&mut self, side: &Side) -> Result<(Run<'a>, Option<String>)> {
        self.make_room();
        let options = RunOptions { shared_files: Some(&self.files), ..RunOptions::default() };
        let (run, trial) = self.replayer.explore(side, &self.preparation, options)?;
        let Some((step, failure)) = trial.stopped() else { return Ok((run, None)) };
        if side.is_head && self.preparation.build.trim().is_empty() {
            return Err(unreliable(self.replayer.context, step.name(), &failure.observed));
        }
        let (side, how) = (side.name(), account(&failure.observed));
        Ok((run, Some(format!("Before this command, {} failed on the {side}. {how}", step.name()))))
    }

    /// Whether a command on this side would go to a run that exists.
    fn is_open(&self, side: &Side) -> bool {
        self.runs[usize::from(side.is_head)].is_some()
    }

    /// Ends the runs if no other could start beside them.
    pub fn make_room(&mut self) {
        if !self.replayer.context.is_parallel() {
            self.close();
        }
    }

    pub fn close(&mut self) {
        for run in self.runs.iter_mut().filter_map(Option::take) {
            run.close();
        }
    }

    /// The text files that a verdict has room for, starting with those that `script` names. It may
    /// reach the others through a glob, or through another file.
    fn files_for(&self, script: &str) -> Vec<VerdictFile> {
        let mut written = artifacts::list(&self.files);
        written.sort_by_key(|file| (!script.contains(&*file.name.to_string_lossy()), file.size));
        let read = |file: &artifacts::Artifact| {
            let content = String::from_utf8(artifacts::read(&self.files, file)?).ok()?;
            Some(VerdictFile { path: file.name.to_str()?.to_owned(), content })
        };
        let (mut files, mut room) = (Vec::new(), MAX_BYTES as u64);
        for file in &written {
            if let Some(left) = room.checked_sub(file.size + file.name.as_os_str().len() as u64)
                && let Some(file) = read(file)
            {
                room = left;
                files.push(file);
            }
        }
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files
    }
}

/// The error for a step of the policy's that worked on the head before the agent was asked.
pub fn unreliable(context: &RunContext, step: &str, observed: &Observed) -> Error {
    if observed.timed_out() {
        return context.timed_out(step);
    }
    let message = format!("{step} is flaky: it worked, and then failed. {}", account(observed));
    Error::new(Cause::Flaky, message, "run the job again, and make it dependable")
}
