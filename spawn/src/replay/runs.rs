//! A verdict's three runs: on the head, in an empty folder, and on the base.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::Scope;
use std::time::{Duration, Instant};

use proofrun_core::model::Sha;
use proofrun_core::model::record::Observed;
use proofrun_core::model::verdict::{Check, Verdict};
use proofrun_core::{Cause, Result};

use super::Commits;
use super::judge::{self, Runs};
use super::trial::{self, Plan, Side, Trial};
use crate::sandbox::{RunContext, RunOptions, Script};

/// The base gets three times as long as the head took, and at least this.
const BASE_PATIENCE: Duration = Duration::from_secs(30);
/// A control check gets twice as long as it took on the head, and this much more.
const CONTROL_PATIENCE: Duration = Duration::from_secs(2);

pub const TIMED_OUT: &str = "its run timed out";

pub fn no_labels(why: &str) -> String {
    format!("The checks were not compared with the base, so they have no labels: {why}.")
}

pub fn three_runs(context: &RunContext, commits: &Commits, verdict: &Verdict) -> Result<Runs> {
    let (stop_base, started) = (Arc::default(), Instant::now());
    let plan = Plan { policy_checks: &[], setup: &verdict.setup, checks: &verdict.checks };
    std::thread::scope(|scope| {
        let start_base = || BaseRun::start(scope, context, &commits.base, plan, &stop_base);
        let early = (context.is_parallel() && base_skipped(context).is_none()).then(start_base);
        let head = trial::fresh(context, &commits.tested, Side::Head, plan)?;
        let took = started.elapsed();
        if !judge::head_problems(verdict, &head).is_empty() {
            return Ok(Runs { head, control: Vec::new(), base: Err("the head failed") });
        }
        let control = control(context, &verdict.checks, &head.times)?;
        let base = match base_skipped(context) {
            Some(why) => Err(why),
            None => early.unwrap_or_else(start_base).finish(context, took)?.ok_or(TIMED_OUT),
        };
        Ok(Runs { head, control, base })
    })
}

/// Why the base is not run, if it is not.
pub fn base_skipped(context: &RunContext) -> Option<&'static str> {
    match (&context.preview, context.policy.base) {
        (Some(_), _) => Some("the preview has only the head"),
        (None, false) => Some("the policy says `base: false`"),
        (None, true) => None,
    }
}

/// Runs each check in an empty folder, with nothing started.
pub fn control(
    context: &RunContext,
    checks: &[Check],
    times: &[Duration],
) -> Result<Vec<Observed>> {
    let options = RunOptions { control: true, ..RunOptions::default() };
    let mut run = context.start(&context.empty()?, options)?;
    let execute = |(check, time): (&Check, &Duration)| {
        run.execute(Script { limit: Some(*time * 2 + CONTROL_PATIENCE), ..trial::script(check) })
    };
    let observed = checks.iter().zip(times).map(execute).collect::<Result<_>>()?;
    // A check that the run's own limit cut short has not been seen to need the software.
    context.remaining().map(|_| observed)
}

fn stoppable(
    context: &RunContext,
    commit: &Sha,
    side: Side,
    plan: Plan<'_>,
    stop: &Arc<AtomicBool>,
) -> Result<Trial> {
    let mut run = context.start(&context.checkout(commit)?, RunOptions::default())?;
    run.stop = stop.clone();
    let trial = trial::run(context, &mut run, side, plan);
    run.close();
    trial
}

/// Runs `plan` on the base, after a head that `took` so long. `None` if it timed out.
pub fn base_alone(
    context: &RunContext,
    base: &Sha,
    plan: Plan<'_>,
    took: Duration,
) -> Result<Option<Trial>> {
    let stop = Arc::default();
    std::thread::scope(|scope| {
        BaseRun::start(scope, context, base, plan, &stop).finish(context, took)
    })
}

/// The base's run, on a thread of its own. Dropping this stops it.
struct BaseRun {
    result: mpsc::Receiver<Result<Trial>>,
    stop: Arc<AtomicBool>,
}

impl BaseRun {
    fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        context: &'scope RunContext,
        base: &'scope Sha,
        plan: Plan<'scope>,
        stop: &'scope Arc<AtomicBool>,
    ) -> Self {
        let (sender, result) = mpsc::channel();
        scope.spawn(move || drop(sender.send(stoppable(context, base, Side::Base, plan, stop))));
        Self { result, stop: stop.clone() }
    }

    fn finish(self, context: &RunContext, head_took: Duration) -> Result<Option<Trial>> {
        let patience =
            (head_took * 3).max(BASE_PATIENCE).min(context.remaining().unwrap_or_default());
        match self.result.recv_timeout(patience) {
            Ok(Ok(trial)) => Ok(Some(trial).filter(|trial| !trial.timed_out())),
            Ok(Err(error)) if error.cause != Cause::Timeout => Err(error),
            _ => Ok(None),
        }
    }
}

impl Drop for BaseRun {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}
