//! Starting the workflow run that replays a change on a base that has moved, and seeing that it runs.

use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use proofrun_core::Result;
use proofrun_core::model::Sha;
use serde_json::json;

use super::job::Job;
use super::schedule::backoff;
use crate::decide::facts::Facts;
use crate::decide::memory::Replay;
use crate::decide::trigger::{Kind, REPLAY_HEAD, REPLAY_PULL};
use crate::github::Failure;
use crate::github::types::{Conclusion, RunStatus, WorkflowRun};

/// How long GitHub may take to give a run its first job.
const START_WAIT: Duration = Duration::from_secs(60);
const START_PAUSES: RangeInclusive<Duration> = Duration::from_millis(250)..=Duration::from_secs(5);

/// Why no record will come of a replay.
pub struct NoReplay {
    pub why: String,
    /// A change to the workflow, or to the Actions policy, would mend it.
    pub is_setup: bool,
}

enum RunState {
    /// GitHub does not show it yet, or has not given it a job.
    Starting,
    UnderWay,
    Ended {
        ran_a_job: bool,
    },
}

/// Starts the gate's own workflow again, as the default branch has it. The inner error is a refusal.
pub fn start_replay(
    job: &Job<'_>,
    facts: &Facts,
    tip: &Sha,
) -> Result<Result<Replay, NoReplay>, Failure> {
    let (pull, head) = (&facts.pull, &facts.pull.head.sha);
    let Some(file) = job.workflow.path.as_ref().and_then(|path| path.rsplit('/').next()) else {
        let why = "No replay could be started, because the gate is not in a workflow.".into();
        return Ok(Err(NoReplay { why, is_setup: true }));
    };
    let inputs = json!({REPLAY_PULL: pull.number.to_string(), REPLAY_HEAD: head});
    match job.query.github.dispatch(file, &pull.base.repo.default_branch, &inputs) {
        Ok(run) => {
            let earlier = facts.memory.replay.as_ref().filter(|last| last.head == *head);
            let count = earlier.map_or(0, |last| last.count) + 1;
            Ok(Ok(Replay { head: head.clone(), base: Some(tip.clone()), count, run }))
        }
        Err(failure) if failure.is_forbidden() || matches!(failure.status, Some(404 | 422)) => {
            let why =
                format!("No replay could be started: {}", failure.error.sentences().join("; "));
            let lacks_trigger = !failure.is_forbidden() && !failure.has_obstacle();
            Ok(Err(NoReplay { why, is_setup: lacks_trigger || failure.lacks_permission() }))
        }
        Err(failure) => Err(failure),
    }
}

/// Whether the replay that the comment waits for is this very run, which has left it waiting.
pub fn is_this_run(job: &Job<'_>, facts: &Facts) -> bool {
    let noted = facts.memory.replay.as_ref().and_then(|replay| replay.run);
    matches!(facts.trigger.kind, Kind::Replay)
        && noted.map_or(job.given.head().is_none(), |run| Some(run) == job.workflow.run)
}

/// Waits until the replay's `run` has a job, or else says why it will leave no record. A run that
/// ends with no jobs starts no gate, so only a gate that is already running can see that.
pub fn watch(job: &Job<'_>, run: Option<u64>) -> Result<Option<NoReplay>> {
    let (started, limit) = (Instant::now(), START_WAIT.min(job.query.github.timeout()));
    let (how, is_setup) = loop {
        match look(job, run)? {
            RunState::UnderWay => return Ok(None),
            RunState::Ended { ran_a_job: true } => break ("ended, and left no record", false),
            RunState::Ended { ran_a_job: false } => break ("ended without running any job", true),
            RunState::Starting if started.elapsed() >= limit => break ("is not running", false),
            RunState::Starting => thread::sleep(backoff(started.elapsed(), START_PAUSES)),
        }
    };
    let id = run.map(|id| format!(" {id}")).unwrap_or_default();
    Ok(Some(NoReplay { why: format!("The replay's workflow run{id} {how}."), is_setup }))
}

fn look(job: &Job<'_>, run: Option<u64>) -> Result<RunState> {
    let (github, own) = (job.query.github, &job.workflow);
    let run = match run {
        Some(id) => github.workflow_run(id)?,
        // A list does not show a run's inputs, so any unfinished run of this workflow may be the one.
        None => github.dispatched_runs()?.into_iter().find(|run| {
            run.file() == own.path.as_deref()
                && Some(run.id) != own.run
                && run.status != Some(RunStatus::Completed)
        }),
    };
    let Some(WorkflowRun { id, status, .. }) = run else { return Ok(RunState::Starting) };
    if status == Some(RunStatus::InProgress) {
        return Ok(RunState::UnderWay);
    }
    let jobs = github.workflow_jobs(id)?;
    let has_job = jobs.iter().any(|job| job.conclusion != Some(Conclusion::Skipped));
    Ok(match status {
        Some(RunStatus::Completed) => RunState::Ended { ran_a_job: has_job },
        // It may be waiting for the runner that this gate is on.
        _ if has_job => RunState::UnderWay,
        _ => RunState::Starting,
    })
}
