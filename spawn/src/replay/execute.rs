//! Running the steps and the checks of a plan in one run.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use proofrun_core::cli::log;
use proofrun_core::evidence::{Executed, Times, Trial};
use proofrun_core::model::suite::{Origin, Place, Step, Suite};
use proofrun_core::model::text;
use proofrun_core::model::verdict::{Check, Preparation};
use proofrun_core::{Cause, Error, Result};

use super::live_output::LiveOutput;
use super::pipe_watch::PipeWatch;
use super::scripts::{Script as StepScript, joined};
use super::side::Side;
use super::strict_shell::strict;
use crate::checkout::tracked::lock_file_advice;
use crate::difference::{Recorder, Recordings};
use crate::sandbox::{Run, RunContext, RunOptions, Script, Snapshot, artifacts};

/// How long a setup runs before the person is told how one should end.
const SETUP_HINT_AFTER: Duration = Duration::from_secs(10);
const SETUP_HINT: &str = "The setup is still running. It may only be slow, but if it never returns, \
    start a server with `&` and then wait for it to answer.";

/// Prints the end of the first few logs that have been written since the time `SINCE`.
const SHOW_LOGS: &str = r#"
find . "$TMPDIR" "$PROOFRUN_ARTIFACTS" ~/log ~/*.{log,out,err} \
  '(' -name node_modules -o -name .git ')' -prune -o \
  -type f '(' -name log -o -name '*.log' -o -name '*.out' -o -name '*.err' ')' \
  -size +0 -newermt @SINCE -print 2>/dev/null | sort -u | head -n 3 |
  while read -r log; do echo "The end of $log:"; tail -n 20 "$log" | tail -c 1200; done"#;
const SHOW_LOGS_LIMIT: Duration = Duration::from_secs(10);

/// Is given a command's output as it comes.
type Sink<'a> = &'a (dyn Fn(&[u8]) + Sync);

/// How bash runs a command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shell {
    /// The policy's scripts stop at their first failure.
    Strict,
    Plain,
    /// Plain too, but a failure that a pipe hides is noted.
    Watched,
}

/// Limits each command by the time that it usually takes. One that reaches its limit has hung.
#[derive(Clone, Copy)]
pub struct Pace<'a> {
    usual: &'a Times,
    limit: fn(Duration) -> Duration,
}

impl<'a> Pace<'a> {
    /// For a run in which the software should work.
    pub fn patient(usual: &'a Times) -> Self {
        Self { usual, limit: Self::patience }
    }

    pub fn patience(usual: Duration) -> Duration {
        usual * 3 + Duration::from_secs(10)
    }

    /// For a run with spoiled files, where a setup often waits for a server that cannot start.
    pub fn brisk(usual: &'a Times) -> Self {
        Self { usual, limit: |usual| usual * 2 + Duration::from_secs(2) }
    }
}

/// How long each setup and check of a run took. A build that is repeated can take any time.
pub fn times_of(trial: &Trial) -> Times {
    let setups = trial.steps.iter().filter(|(step, _)| !step.is_build());
    let setups = setups.map(|(step, setup)| (Place::Step(*step), setup.took));
    let checks = trial.checks.iter().enumerate();
    setups.chain(checks.map(|(index, check)| (Place::Check(index), check.took))).collect()
}

/// How the commands of one run are run.
#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pub context: &'a RunContext,
    pub side: &'a Side,
    pub pace: Option<Pace<'a>>,
    /// No command goes on past this.
    pub deadline: Option<Instant>,
    /// Whether what builds and setups print is shown and kept.
    pub is_live: bool,
    /// Is given what builds and setups print, whether or not that is shown.
    pub listener: Option<Sink<'a>>,
    /// Where to set aside what each comparison prints and saves, if that will be compared.
    pub recordings: Option<&'a Recordings>,
}

impl<'a> Executor<'a> {
    pub fn quiet(context: &'a RunContext, side: &'a Side) -> Self {
        Self {
            context,
            side,
            pace: None,
            deadline: None,
            is_live: false,
            listener: None,
            recordings: None,
        }
    }

    pub fn start(
        &self,
        snapshot: &Snapshot,
        preparation: &Preparation,
        options: RunOptions<'_>,
    ) -> Result<Run<'a>> {
        self.side.start(self.context, snapshot, preparation, options)
    }

    /// The scripts of a step, in order. The policy's steps include its projects'.
    pub fn scripts<'s>(&'s self, step: Step, preparation: &'s Preparation) -> Vec<StepScript<'s>> {
        match step {
            Step::PolicyBuild => self.side.scripts.builds(),
            Step::Build => Vec::from_iter(StepScript::of(None, &preparation.build)),
            // Each seed has a run of its own, in which it is the last.
            Step::PolicySeed => Vec::from_iter(self.side.scripts.seeds().pop()),
            Step::Seed => Vec::from_iter(StepScript::of(None, &preparation.seed)),
            Step::PolicySetup => self.side.scripts.setups(),
            Step::Setup => Vec::from_iter(StepScript::of(None, &preparation.setup)),
        }
    }

    /// Runs a step and adds it to `trial`, unless it has no script or an earlier step failed.
    pub fn step(
        &self,
        run: &mut Run<'_>,
        step: Step,
        preparation: &Preparation,
        trial: &mut Trial,
    ) -> Result<()> {
        if trial.stopped().is_some() {
            return Ok(());
        }
        let shell = if step.is_policys() { Shell::Strict } else { Shell::Plain };
        let place = Place::Step(step);
        let scripts = self.scripts(step, preparation);
        let mut whole: Option<Executed> = None;
        for script in &scripts {
            let command = Check::passing("", script.bash, &[]);
            let mut executed = if self.is_live {
                let work = |sink: Sink<'_>| self.command(run, &command, shell, place, Some(sink));
                self.shown(step, script.project, work)?
            } else {
                self.command(run, &command, shell, place, self.listener)?
            };
            if let Some(before) = whole.take() {
                executed.took += before.took;
                executed.opened.extend(before.opened);
                executed.hits.extend(before.hits);
                if executed.observed.passed() {
                    executed.refusals.extend(before.refusals);
                }
            }
            if !whole.insert(executed).observed.passed() {
                trial.failed_project = script.project.map(str::to_owned);
                break;
            }
        }
        let scripts = joined(&scripts);
        trial.steps.extend(whole.map(|executed| (step, Executed { scripts, ..executed })));
        Ok(())
    }

    /// Adds a suite's first `count` checks to `trial`, as far as one for which `ends_run` holds.
    pub fn checks(
        &self,
        run: &mut Run<'_>,
        suite: &Suite,
        count: usize,
        trial: &mut Trial,
        ends_run: impl Fn(usize, &Executed) -> bool,
    ) -> Result<()> {
        if trial.stopped().is_some() {
            return Ok(());
        }
        let setups = trial.steps.iter().filter(|(step, _)| !step.is_build());
        let of_setups: Vec<_> = setups.flat_map(|(_, setup)| setup.refusals.clone()).collect();
        let shell = if suite.origin == Origin::Policy { Shell::Strict } else { Shell::Watched };
        // A server that a setup started goes on writing its log, whenever it likes.
        let files_of_setups: Vec<_> = match suite.checks.iter().any(|check| check.same) {
            true => artifacts::list(&run.artifacts()).into_iter().map(|it| it.name).collect(),
            false => Vec::new(),
        };
        for (index, check) in suite.checks[..count].iter().enumerate() {
            let mut executed =
                self.check(run, check, shell, Place::Check(index), &files_of_setups)?;
            executed.refusals.extend_from_slice(&of_setups);
            let is_last = ends_run(index, &executed);
            trial.checks.push(executed);
            if is_last {
                break;
            }
        }
        Ok(())
    }

    /// A comparison is recorded, apart from the `ignored` files.
    fn check(
        &self,
        run: &mut Run<'_>,
        check: &Check,
        shell: Shell,
        place: Place,
        ignored: &[PathBuf],
    ) -> Result<Executed> {
        let Some(recordings) = self.recordings.filter(|_| check.same) else {
            return self.command(run, check, shell, place, None);
        };
        let recorder = Recorder::start(self.context.make_folder()?, run.artifacts());
        let executed =
            self.command(run, check, shell, place, Some(&|bytes| recorder.feed(bytes)))?;
        let recording = recordings.add(recorder.finish(executed.observed.exit(), ignored)?);
        Ok(Executed { recording: Some(recording), usage: run.usage(), ..executed })
    }

    /// How long a command may take, and whether reaching that is the command's own failure.
    fn limit(&self, check: &Check, shell: Shell, place: Place) -> Result<(Duration, bool)> {
        let mut remaining = self.context.remaining()?;
        if let Some(deadline) = self.deadline {
            remaining = remaining.min(deadline.saturating_duration_since(Instant::now()));
        }
        let paced = self.pace.and_then(|pace| pace.usual.get(&place).copied().map(pace.limit));
        Ok(match check.timeout.into_iter().chain(paced).min() {
            Some(own) => (own.min(remaining), own <= remaining),
            // The policy's commands on the head may take all the time that there is. Any other
            // leaves half, so that a command which hangs can still be reported.
            None if shell == Shell::Strict && self.side.is_head => (remaining, false),
            None if self.deadline.is_some() => (remaining, false),
            None => (remaining / 2, false),
        })
    }

    fn command(
        &self,
        run: &mut Run<'_>,
        check: &Check,
        shell: Shell,
        place: Place,
        sink: Option<Sink<'_>>,
    ) -> Result<Executed> {
        let (limit, is_own_limit) = self.limit(check, shell, place)?;
        let watch = if shell == Shell::Watched { PipeWatch::of(&check.run) } else { None };
        let bash = match &watch {
            Some(watch) => watch.bash(),
            None if shell == Shell::Strict => &strict(&check.run),
            None => &check.run,
        };
        let (expect, saw, started) = (&check.expect[..], &check.saw[..], Instant::now());
        let (limit, is_measured) = (Some(limit), check.within.is_some());
        let observed = run.execute(Script { run: bash, expect, saw, limit, sink, is_measured })?;
        let observed = observed.expecting_exit(check.exit);
        let overran = observed.timed_out() && is_own_limit;
        let hidden =
            watch.and_then(|watch| watch.finish(&run.files())).filter(|_| observed.passed());
        let executed = Executed::new(observed, started.elapsed());
        let (refusals, opened, hits) = (run.refusals(), run.take_opened(), run.take_hits());
        Ok(Executed { overran, refusals, hidden, opened, hits, ..executed })
    }

    /// Gives `work` a sink that shows its output.
    fn shown<T>(&self, step: Step, project: Option<&str>, work: impl FnOnce(Sink<'_>) -> T) -> T {
        let (side, kind) = (self.side.name(), step.kind());
        log::say(&match project {
            Some(name) => format!("Running the {kind} of project `{name}` on the {side}."),
            None => format!("Running {} on the {side}.", step.name()),
        });
        let output = LiveOutput::new(self.context, side, kind);
        let (running, ended) = mpsc::channel::<()>();
        let result = std::thread::scope(|scope| {
            if !step.is_build() && !step.is_seed() {
                scope.spawn(move || {
                    if ended.recv_timeout(SETUP_HINT_AFTER) == Err(mpsc::RecvTimeoutError::Timeout)
                    {
                        log::say(SETUP_HINT);
                    }
                });
            }
            let result = work(&|bytes| {
                output.feed(bytes);
                self.listener.inspect(|listener| listener(bytes));
            });
            drop(running);
            result
        });
        output.finish();
        result
    }
}

/// A server's output usually goes to a file, and says why it did not start.
pub fn add_logs_of_failed_setup(run: &mut Run<'_>, trial: &mut Trial) {
    let setups = trial.steps.iter().filter(|(step, _)| !step.is_build());
    // The kernel's clock for files is coarse.
    let age = setups.map(|(_, setup)| setup.took).sum::<Duration>() + Duration::from_millis(50);
    let Some((_, setup)) = trial.steps.last_mut().filter(|(_, it)| !it.observed.passed()) else {
        return;
    };
    let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(age);
    let bash = SHOW_LOGS.replace("SINCE", &since.as_secs_f64().to_string());
    let script = Script { limit: Some(SHOW_LOGS_LIMIT), ..bash.as_str().into() };
    if let Some(logs) = run.execute(script).ok().filter(|logs| logs.passed()) {
        setup.observed.output += &logs.output;
    }
}

/// The policy's scripts may write a tracked file again, but what is run must be what is merged.
pub fn refuse_altered(run: &mut Run<'_>) -> Result<()> {
    let files = run.altered()?;
    if files.is_empty() {
        return Ok(());
    }
    let help = match lock_file_advice(&files) {
        Some(advice) => format!("commit the lock file if it is out of date; otherwise, {advice}"),
        None => "commit a generated file that is out of date; for data such as a database, have \
                 the scripts write under $HOME, or untrack it with `git rm --cached` and ignore it"
            .into(),
    };
    let files = text::some_of(&files);
    Err(Error::new(
        Cause::Setup,
        format!("the policy's scripts changed tracked files: {files}"),
        help,
    ))
}
