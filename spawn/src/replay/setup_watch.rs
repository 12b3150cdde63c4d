//! Telling a setup that has hung on the head from one that is slow, by how long the base takes to start.
//!
//! The usual setup starts a server and waits for it to answer. If the change makes that server crash,
//! the setup waits for ever, and there is no earlier run to measure it against. All that is left of such
//! a setup is its shell and the brief commands with which that polls. While anything else is alive,
//! the setup may only be slow, and it keeps its whole time limit.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::evidence::Trial;
use proofrun_core::model::suite::{Place, Step, Suite};
use rustix::process::Pid;

use super::execute::{Executor, Pace};
use super::replayer::Replayer;
use crate::sandbox::process::Census;
use crate::sandbox::{Run, RunOptions};
use crate::sync::{both, lock};

/// A setup that has made no progress for this long is compared with the base, which is started
/// beside it.
const STALL: Duration = Duration::from_secs(10);
/// The same where runs take turns. The head's setup then has to be ended first, so it gets longer.
const STALL_IN_TURNS: Duration = Duration::from_secs(60);
/// A process that lives this long is at work, and is not one of the commands of a polling loop.
const LASTING: Duration = Duration::from_secs(3);
const CENSUS_EVERY: Duration = Duration::from_millis(500);
/// How many different lines are remembered. Past that, a setup counts as making progress.
const MAX_LINES: usize = 10_000;

/// Why a setup was ended early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interruption {
    Hung,
    /// The base is no quicker, so the setup has to be run again and left to finish.
    OnlySlow,
}

pub struct SetupWatch<'a> {
    replayer: &'a Replayer<'a>,
    suite: &'a Suite,
    has_interrupted: AtomicBool,
}

/// When a setup last had a process at work, or printed a line that it had not printed before.
struct Progress {
    at: Instant,
    /// When each live process was first seen.
    processes: HashMap<Pid, Instant>,
    lines: HashSet<u64>,
    hasher: RandomState,
}

impl<'a> SetupWatch<'a> {
    pub fn new(replayer: &'a Replayer<'a>, suite: &'a Suite) -> Self {
        Self { replayer, suite, has_interrupted: AtomicBool::new(false) }
    }

    /// Runs one setup on the head, and ends it if it stalls.
    pub fn step(
        &self,
        executor: Executor<'_>,
        run: &mut Run<'_>,
        step: Step,
        trial: &mut Trial,
    ) -> Result<()> {
        let preparation = &self.suite.preparation;
        if executor.scripts(step, preparation).is_empty() {
            return Ok(());
        }
        let progress = &Mutex::new(Progress::new());
        let listener = |bytes: &[u8]| lock(progress).feed(bytes);
        let executor = Executor { listener: Some(&listener), ..executor };
        let census = run.census();
        let stop_head = &run.stop.clone();
        let stop_base = &Arc::default();
        let (running, ended) = mpsc::channel();
        let ((), result) = both(
            move || {
                if self.should_end(step, progress, census, &ended, stop_base) {
                    self.has_interrupted.store(true, Ordering::Relaxed);
                    stop_head.store(true, Ordering::Relaxed);
                }
            },
            || {
                let result = executor.step(run, step, preparation, trial);
                stop_base.store(true, Ordering::Relaxed);
                drop(running);
                result
            },
        );
        stop_head.store(false, Ordering::Relaxed);
        result
    }

    /// Waits until the setup has ended, or until it is time to end it.
    fn should_end(
        &self,
        step: Step,
        progress: &Mutex<Progress>,
        census: Census,
        ended: &Receiver<()>,
        stop_base: &Arc<AtomicBool>,
    ) -> bool {
        let started = Instant::now();
        let is_parallel = self.replayer.context.is_parallel();
        let stall = if is_parallel { STALL } else { STALL_IN_TURNS };
        let mut limit = None;
        while ended.recv_timeout(CENSUS_EVERY) == Err(RecvTimeoutError::Timeout) {
            let processes = census.take();
            let mut progress = lock(progress);
            progress.count(processes);
            let has_stalled = progress.at.elapsed() >= stall;
            drop(progress);
            if !has_stalled {
                continue;
            }
            if !is_parallel || limit.is_some_and(|limit| started.elapsed() >= limit) {
                return true;
            }
            if limit.is_none() {
                let Some(by_base) = self.limit(step, stop_base) else { return false };
                limit = Some(by_base);
            }
        }
        false
    }

    /// Why the run's setup was ended early, if it was. Call this once that run has been closed.
    pub fn interruption(&self, trial: &Trial) -> Option<Interruption> {
        let (step, setup) = trial.stopped().filter(|(_, setup)| setup.was_cut_short())?;
        if !self.has_interrupted.load(Ordering::Relaxed) {
            return None;
        }
        let has_hung = self.replayer.context.is_parallel()
            || self.limit(step, &Arc::default()).is_some_and(|limit| setup.took >= limit);
        Some(if has_hung { Interruption::Hung } else { Interruption::OnlySlow })
    }

    /// How long the step may take, going by the base. `None` if it does not work there.
    fn limit(&self, step: Step, stop: &Arc<AtomicBool>) -> Option<Duration> {
        log::say("The setup has stalled. Timing it on the base.");
        let Replayer { context, base, .. } = self.replayer;
        let preparation = &self.suite.preparation;
        let built = self.replayer.build_until(base, preparation, stop).ok()?;
        let executor = Executor::quiet(context, base);
        let (seeded, mut trial) = (self.replayer.seeded(base, self.suite).ok()?, built.trial);
        seeded.add_to(&mut trial);
        let options = RunOptions { data: seeded.data(), ..self.replayer.options() };
        let mut run = executor.start(&built.snapshot, preparation, options).ok()?;
        run.stop = stop.clone();
        for each in [Step::PolicySetup, Step::Setup].into_iter().filter(|each| *each <= step) {
            executor.step(&mut run, each, preparation, &mut trial).ok()?;
        }
        run.stop = Arc::default();
        run.close();
        let on_base = trial.get(Place::Step(step)).filter(|it| it.observed.passed())?;
        Some(Pace::patience(on_base.took))
    }
}

impl Progress {
    fn new() -> Self {
        Self {
            at: Instant::now(),
            processes: HashMap::new(),
            lines: HashSet::new(),
            hasher: RandomState::new(),
        }
    }

    /// Takes note of the processes that are alive now.
    fn count(&mut self, alive: Vec<(Pid, String)>) {
        let now = Instant::now();
        let first_seen = |pid: &Pid| self.processes.get(pid).copied().unwrap_or(now);
        let lasting = alive.iter().filter(|(pid, _)| now - first_seen(pid) >= LASTING);
        let lasting: Vec<_> = lasting.map(|(_, name)| name.as_str()).collect();
        // Not even the shell is listed on a machine that hides processes.
        if alive.is_empty() || !matches!(lasting[..], [] | ["bash"]) {
            self.at = now;
        }
        self.processes = alive.iter().map(|(pid, _)| (*pid, first_seen(pid))).collect();
    }

    fn feed(&mut self, bytes: &[u8]) {
        for line in bytes.split(|byte| *byte == b'\n') {
            if self.lines.len() == MAX_LINES || self.lines.insert(self.hasher.hash_one(line)) {
                self.at = Instant::now();
            }
        }
    }
}
