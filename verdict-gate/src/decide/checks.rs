//! The state of the other checks on a commit: check runs, workflow runs and statuses.

use std::collections::{BTreeMap, HashMap};

use super::facts::Facts;
use crate::github::types::{CheckRun, Conclusion, StatusState, WorkflowRun};

/// The workflow that the gate is running in. Its jobs are not other checks.
#[derive(Clone, Default)]
pub struct OwnWorkflow {
    pub run: Option<u64>,
    pub path: Option<String>,
}

/// The variants are ordered from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckState {
    Passed,
    Pending,
    Failed,
}

impl From<Option<Conclusion>> for CheckState {
    fn from(conclusion: Option<Conclusion>) -> Self {
        match conclusion {
            Some(Conclusion::Success | Conclusion::Neutral | Conclusion::Skipped) => Self::Passed,
            Some(Conclusion::Failure) => Self::Failed,
            None => Self::Pending,
        }
    }
}

impl From<StatusState> for CheckState {
    fn from(state: StatusState) -> Self {
        match state {
            StatusState::Success => Self::Passed,
            StatusState::Pending => Self::Pending,
            StatusState::Failure | StatusState::Error => Self::Failed,
        }
    }
}

/// Returns the newest result of each check that is neither ignored nor this verifier's own.
/// If two checks have the same name, the worse result counts.
pub fn other_checks(
    facts: &Facts,
    check_runs: &[CheckRun],
    runs: &[WorkflowRun],
    own: &OwnWorkflow,
    is_ignored: impl Fn(&str) -> bool,
) -> BTreeMap<String, CheckState> {
    let is_own = |run: &WorkflowRun| Some(run.id) == own.run || run.file() == own.path.as_deref();
    // Only a workflow's newest run for each event counts, and none of the gate's own workflow.
    let counts = |run: &WorkflowRun| {
        let mut siblings = runs.iter().filter(|other| other.workflow_id == run.workflow_id);
        !siblings.any(|other| is_own(other) || (other.event == run.event && other.id > run.id))
    };
    let mut newest: HashMap<_, (u64, CheckState)> = HashMap::new();
    let mut note = |source, name: &str, id, state| {
        let known = newest.entry((source, name.to_owned())).or_insert((id, state));
        *known = (*known).max((id, state));
    };
    for check in check_runs {
        let suite = check.check_suite.as_ref().map(|suite| suite.id);
        let run = runs.iter().find(|run| suite.is_some() && run.check_suite_id == suite);
        if run.is_none_or(counts) {
            let source = (run.map(|run| run.id), check.app.as_ref().map(|app| app.id));
            note(source, &check.name, check.id, check.conclusion.into());
        }
    }
    // A run counts as a check itself while it may still start jobs, or if it ended without any.
    for run in runs.iter().filter(|run| counts(run)) {
        let in_suite = |check: &&CheckRun| {
            check.check_suite.as_ref().map(|suite| suite.id) == run.check_suite_id
        };
        let jobs: Vec<_> = check_runs.iter().filter(in_suite).collect();
        let running: Vec<_> = jobs.iter().filter(|job| job.conclusion.is_none()).collect();
        let waits_on_ignored =
            !running.is_empty() && running.iter().all(|job| is_ignored(&job.name));
        if (run.conclusion.is_none() && !waits_on_ignored) || jobs.is_empty() {
            note((Some(run.id), None), &run.path, run.id, run.conclusion.into());
        }
    }
    for status in facts.statuses_on(facts.tested()) {
        let context = status.context.to_lowercase();
        if context.split('/').next() != Some(facts.name.as_str()) {
            note((None, None), &context, status.id, status.state.into());
        }
    }
    let mut checks = BTreeMap::new();
    for ((_, name), (_, state)) in newest {
        checks.entry(name).and_modify(|known| *known = state.max(*known)).or_insert(state);
    }
    checks.retain(|name, _| !is_ignored(name));
    checks
}
