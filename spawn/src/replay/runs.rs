//! A verdict's three runs: on the head, in an empty folder, and on the base.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::Scope;
use std::time::{Duration, Instant};

use proofrun_core::cli::log;
use proofrun_core::model::Sha;
use proofrun_core::model::record::Observed;
use proofrun_core::model::verdict::{Check, Verdict};
use proofrun_core::{Cause, Result};

use super::Commits;
use super::judge::{self, Runs};
use super::trial::{self, Plan, Side, Trial};
use crate::sandbox::{CheckoutKind, RunContext, Script, ports};

/// The base gets three times as long as the head took, and at least this.
const BASE_PATIENCE: Duration = Duration::from_secs(30);
/// A control check gets twice as long as it took on the head, and this much more.
const CONTROL_PATIENCE: Duration = Duration::from_secs(2);

pub const TIMED_OUT: &str = "its run timed out";

pub fn no_labels(why: &str) -> String {
    format!("The checks were not compared with the base, so they have no labels: {why}.")
}

pub fn three_runs(context: &RunContext, commits: &Commits, verdict: &Verdict) -> Result<Runs> {
    let rehearsal = Rehearsal { context, commits, verdict };
    if rehearsal.can_share_the_machine() {
        match rehearsal.run(true)? {
            Some(runs) => return Ok(runs),
            None => log::say("The head and the base may have met. Replaying one after the other."),
        }
    }
    Ok(rehearsal.run(false)?.expect("runs that take turns cannot clash"))
}

/// Nothing in the policy or in `scripts` suggests state outside a run's own checkout and ports.
pub fn self_contained<'a>(
    context: &'a RunContext,
    scripts: impl IntoIterator<Item = &'a String>,
) -> bool {
    let policy = &context.policy;
    let names_a_port = |script: &String| {
        let mut after_host =
            ["localhost:", "127.0.0.1:"].iter().flat_map(|host| script.split(host).skip(1));
        after_host.any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    context.sandboxed
        && policy.teardown.is_none()
        && policy.sandbox.write.is_empty()
        && policy.sandbox.env.is_empty()
        && !scripts.into_iter().chain(&policy.setup).any(names_a_port)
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
    let mut run = context.open(CheckoutKind::Empty, &[])?;
    let execute = |(check, time): (&Check, &Duration)| {
        run.execute(Script { limit: Some(*time * 2 + CONTROL_PATIENCE), ..trial::script(check) })
    };
    let observed = checks.iter().zip(times).map(execute).collect::<Result<_>>()?;
    // A check that the run's own limit cut short has not been seen to need the software.
    context.remaining().map(|_| observed)
}

struct Rehearsal<'a> {
    context: &'a RunContext,
    commits: &'a Commits,
    verdict: &'a Verdict,
}

impl Rehearsal<'_> {
    fn can_share_the_machine(&self) -> bool {
        let scripts =
            self.verdict.checks.iter().map(|check| &check.run).chain([&self.verdict.setup]);
        base_skipped(self.context).is_none() && self_contained(self.context, scripts)
    }

    /// `None` if the runs were side by side and one might have reached the other's server.
    fn run(&self, side_by_side: bool) -> Result<Option<Runs>> {
        let (stop_head, stop_base) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
        let before = side_by_side.then(ports::fixed_listeners);
        let watch = || {
            if before.as_ref().is_some_and(|before| !ports::fixed_listeners().is_subset(before)) {
                stop_head.store(true, Relaxed);
                stop_base.store(true, Relaxed);
            }
        };
        let (context, verdict, started) = (self.context, self.verdict, Instant::now());
        let plan = Plan { policy_checks: &[], setup: &verdict.setup, checks: &verdict.checks };
        let runs = std::thread::scope(|scope| {
            let start_base =
                || BaseRun::start(scope, context, &self.commits.base, plan, &stop_base, &watch);
            let early = side_by_side.then(start_base);
            let head =
                stoppable(context, &self.commits.tested, Side::Head, plan, &stop_head, &watch)?;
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
        });
        // The policy's setup has already worked alone, so a failure now is the other run's doing.
        let disturbed = side_by_side && runs.as_ref().is_ok_and(Runs::policy_setup_failed_on_head);
        if disturbed || stop_head.load(Relaxed) { Ok(None) } else { runs.map(Some) }
    }
}

fn stoppable(
    context: &RunContext,
    commit: &Sha,
    side: Side,
    plan: Plan<'_>,
    stop: &Arc<AtomicBool>,
    watch: &dyn Fn(),
) -> Result<Trial> {
    let mut run = context.open(CheckoutKind::Commit(commit), &[])?;
    run.stop = stop.clone();
    let trial = trial::run(context, &mut run, side, plan, watch);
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
        BaseRun::start(scope, context, base, plan, &stop, &|| ()).finish(context, took)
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
        watch: &'scope (dyn Fn() + Sync),
    ) -> Self {
        let (sender, result) = mpsc::channel();
        scope.spawn(move || {
            drop(sender.send(stoppable(context, base, Side::Base, plan, stop, watch)))
        });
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
