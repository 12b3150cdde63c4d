//! What to do about merging a change that passed.

use std::collections::{BTreeMap, HashMap};

use proofrun_core::model::Sha;
use serde::Deserialize;
use serde_json::Value;

use super::facts::{Facts, User};
use super::reason::{Finding, Reason};

pub const MAX_UPDATES: u32 = 3;

/// What is read only when there is a merge token.
pub struct Readiness {
    /// Oldest first.
    pub reviews: Vec<Review>,
    pub checks: Vec<CheckRun>,
    pub runs: Vec<WorkflowRun>,
    /// The rulesets' rules for the base branch.
    pub rules: Vec<Rule>,
    pub base: Branch,
}

#[derive(Deserialize)]
pub struct Review {
    pub user: Option<User>,
    pub state: String,
}

#[derive(Deserialize)]
pub struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    check_suite: Option<Id>,
    app: Option<Id>,
}

#[derive(Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    check_suite_id: Option<u64>,
    path: String,
    event: String,
    conclusion: Option<String>,
}

#[derive(Deserialize)]
pub struct Rule {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    pub parameters: Value,
}

pub struct Branch {
    pub tip: Sha,
    /// Classic protection, whose rules only an admin can read.
    pub has_hidden_rules: bool,
}

/// The workflow that the gate is running in. Its jobs are not other checks.
#[derive(Clone, Default)]
pub struct OwnWorkflow {
    pub run: Option<u64>,
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Merge,
    Enqueue,
    Update,
    /// GitHub may not have caught up. Look again shortly, and in the end report this.
    Settle(Finding),
    /// Other checks are running.
    Wait(Finding),
    Hold(Finding),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Passed,
    Pending,
    Failed,
}

impl State {
    fn of(word: Option<&str>) -> Self {
        match word {
            Some("success" | "neutral" | "skipped") => Self::Passed,
            None | Some("pending") => Self::Pending,
            Some(_) => Self::Failed,
        }
    }
}

/// `passed` is why the change passed.
pub fn next(facts: &Facts, passed: Reason, ready: &Readiness, own: &OwnWorkflow) -> Step {
    if may_have_landed(facts, ready) {
        return Step::Settle(Reason::MergeUnknown.into());
    } else if let Some(finding) = held(facts, passed, ready) {
        return Step::Hold(finding);
    }
    let checks = other_checks(facts, ready, own);
    let named = |wanted, reason: Reason| {
        let finding =
            reason.with(checks.iter().filter(|(_, state)| **state == wanted).map(|(name, _)| name));
        Some(finding).filter(|finding| !finding.detail.is_empty())
    };
    if let Some(failing) = named(State::Failed, Reason::ChecksFailing) {
        return Step::Hold(failing);
    } else if let Some(pending) = named(State::Pending, Reason::ChecksPending) {
        return Step::Wait(pending);
    }
    match facts.pull.mergeable_state.as_str() {
        // The queue applies the rules itself, to every token.
        _ if facts.timeline.has_queue => Step::Enqueue,
        "clean" | "unstable" | "has_hooks" => Step::Merge,
        "blocked" if lacks_only_our_status(facts, ready, &checks) => Step::Merge,
        "blocked" => Step::Settle(Reason::BranchRule.into()),
        // Dependabot stops maintaining a branch that anyone else has pushed to.
        "behind" if facts.pull.is_dependabots() || facts.memory.updates >= MAX_UPDATES => {
            Step::Hold(Reason::Behind.into())
        }
        "behind" => Step::Update,
        _ => Step::Settle(
            Reason::MergeRefused.with(["GitHub has not yet worked out whether it can be merged."]),
        ),
    }
}

/// A merge is noted in the comment, and sent only after a passing status. If the base has not
/// moved since the note, it did not land.
fn may_have_landed(facts: &Facts, ready: &Readiness) -> bool {
    let head = &facts.pull.head.sha;
    let noted = facts.memory.merging.as_ref().filter(|(sent, _)| sent == head);
    noted.is_some_and(|(_, base)| *base != ready.base.tip)
        && facts.own_statuses(head).any(|status| status.state == "success")
}

/// What waiting will not change.
fn held(facts: &Facts, passed: Reason, ready: &Readiness) -> Option<Finding> {
    let (pull, timeline) = (&facts.pull, &facts.timeline);
    let Ok(policy) = &facts.policy else {
        return Some(
            Reason::MergeByHand.with(["The policy does not load, so its merge rules are unknown."]),
        );
    };
    let holds = |name: &&String| {
        policy.merge.hold_labels.iter().any(|hold| hold.to_lowercase() == name.to_lowercase())
    };
    let labels: Vec<_> = pull.labels.iter().map(|label| &label.name).filter(holds).collect();
    let objectors: Vec<_> =
        objectors(&ready.reviews).filter(|login| facts.writers.contains(*login)).collect();
    Some(match timeline.review_decision.as_deref() {
        _ if timeline.queued => Reason::Queued.into(),
        _ if passed == Reason::StandDown && !policy.merge.stand_downs => Reason::MergeByHand
            .with(["Nothing was run, and the policy's `merge.stand-downs` is off."]),
        _ if pull.draft => Reason::Draft.into(),
        _ if !labels.is_empty() => Reason::HoldLabel.with(labels),
        decision if !objectors.is_empty() || decision == Some("CHANGES_REQUESTED") => {
            Reason::ChangesRequested.with(objectors)
        }
        Some("REVIEW_REQUIRED") => Reason::ReviewRequired.into(),
        _ if pull.mergeable_state == "dirty" => Reason::MergeConflict.into(),
        _ => return None,
    })
}

/// Those whose last opinion asks for changes.
pub fn objectors(reviews: &[Review]) -> impl Iterator<Item = &str> {
    let opinions =
        reviews.iter().filter(|review| !matches!(review.state.as_str(), "COMMENTED" | "PENDING"));
    let last: BTreeMap<_, _> = opinions
        .filter_map(|review| Some((review.user.as_ref()?.login.as_str(), &review.state)))
        .collect();
    last.into_iter().filter(|(_, state)| *state == "CHANGES_REQUESTED").map(|(login, _)| login)
}

/// The newest result of each check that is not this verifier's. Of two with one name, the worse.
fn other_checks(facts: &Facts, ready: &Readiness, own: &OwnWorkflow) -> BTreeMap<String, State> {
    let is_own = |run: &WorkflowRun| {
        Some(run.id) == own.run || run.path.split('@').next() == own.path.as_deref()
    };
    let counts = |run: &WorkflowRun| {
        let mut siblings = ready.runs.iter().filter(|other| other.workflow_id == run.workflow_id);
        !siblings.any(|other| is_own(other) || (other.event == run.event && other.id > run.id))
    };
    let mut newest: HashMap<_, (u64, State)> = HashMap::new();
    let mut note = |source, name: &str, id, word| {
        let known = newest.entry((source, name.to_owned())).or_insert((id, State::of(word)));
        *known = (*known).max((id, State::of(word)));
    };
    for check in &ready.checks {
        let suite = check.check_suite.as_ref().map(|suite| suite.id);
        let run = ready.runs.iter().find(|run| suite.is_some() && run.check_suite_id == suite);
        if run.is_none_or(counts) {
            let source = (run.map(|run| run.id), check.app.as_ref().map(|app| app.id));
            note(source, &check.name, check.id, check.conclusion.as_deref());
        }
    }
    // A workflow has jobs still to start until it ends, and can fail before its first.
    for run in ready.runs.iter().filter(|run| counts(run)) {
        let has_jobs = ready
            .checks
            .iter()
            .any(|check| check.check_suite.as_ref().map(|suite| suite.id) == run.check_suite_id);
        if run.conclusion.is_none() || !has_jobs {
            note((Some(run.id), None), &run.path, run.id, run.conclusion.as_deref());
        }
    }
    for status in facts.statuses_on(facts.tested()) {
        let context = status.context.to_lowercase();
        if context.split('/').next() != Some(facts.name.as_str()) {
            note((None, None), &context, status.id, Some(&status.state));
        }
    }
    let mut checks = BTreeMap::new();
    for ((_, name), (_, state)) in newest {
        checks.entry(name).and_modify(|known| *known = state.max(*known)).or_insert(state);
    }
    checks
}

/// Whether the status about to be written is certainly all that GitHub is waiting for. That saves
/// asking again; a rule that is not understood here is left to GitHub's own answer.
fn lacks_only_our_status(
    facts: &Facts,
    ready: &Readiness,
    checks: &BTreeMap<String, State>,
) -> bool {
    let context = facts.context();
    let required = |rule: &Rule| -> Vec<String> {
        let listed = rule.parameters["required_status_checks"].as_array().into_iter().flatten();
        listed.map(|check| check["context"].as_str().unwrap_or_default().to_owned()).collect()
    };
    let is_met = |rule: &Rule| match rule.kind.as_str() {
        "creation" | "deletion" | "non_fast_forward" => true,
        "required_status_checks" => {
            let passed = |name: &String| {
                name.eq_ignore_ascii_case(&context)
                    || checks.keys().any(|seen| seen.eq_ignore_ascii_case(name))
            };
            rule.parameters["strict_required_status_checks_policy"] == false
                && required(rule).iter().all(passed)
        }
        "pull_request" => rule.parameters.as_object().into_iter().flatten().all(|(name, value)| {
            match name.as_str() {
                "required_approving_review_count" => {
                    *value == 0 || facts.timeline.review_decision.as_deref() == Some("APPROVED")
                }
                "dismiss_stale_reviews_on_push" => true,
                _ => {
                    *value == false
                        || value.as_array().is_some_and(|list| {
                            list.is_empty() || list.len() == 3 && name == "allowed_merge_methods"
                        })
                }
            }
        }),
        _ => false,
    };
    let awaited =
        ready.rules.iter().flat_map(required).any(|name| name.eq_ignore_ascii_case(&context));
    awaited
        && !facts.shows_success()
        && !ready.base.has_hidden_rules
        && ready.rules.iter().all(is_met)
}
