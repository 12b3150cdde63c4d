//! What to do about merging a change that passed.

use std::collections::BTreeMap;

use proofrun_core::model::Sha;

use super::checks::{CheckState, OwnWorkflow, other_checks};
use super::facts::Facts;
use super::reason::{Finding, Reason};
use crate::github::types::{
    CheckRun, MergeState, Review, ReviewDecision, ReviewState, StatusState, WorkflowRun,
};

pub const MAX_UPDATES: u32 = 3;

/// The further facts that a merge depends on. They are read only if there is a merge token.
pub struct Readiness {
    /// Oldest first.
    pub reviews: Vec<Review>,
    pub checks: Vec<CheckRun>,
    pub runs: Vec<WorkflowRun>,
    pub base_tip: Sha,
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
    /// Something that a person has to change stands in the way.
    Hold(Finding),
}

/// `passed` is why the change passed.
pub fn next(facts: &Facts, passed: Reason, ready: &Readiness, own: &OwnWorkflow) -> Step {
    if may_have_landed(facts, ready) {
        return Step::Settle(Reason::MergeUnknown.into());
    } else if let Some(finding) = held(facts, passed, ready) {
        return Step::Hold(finding);
    }
    let checks = other_checks(facts, &ready.checks, &ready.runs, own);
    let named = |wanted, reason: Reason| {
        let finding =
            reason.with(checks.iter().filter(|(_, state)| **state == wanted).map(|(name, _)| name));
        Some(finding).filter(|finding| !finding.detail.is_empty())
    };
    if let Some(failing) = named(CheckState::Failed, Reason::ChecksFailing) {
        return Step::Hold(failing);
    } else if let Some(pending) = named(CheckState::Pending, Reason::ChecksPending) {
        return Step::Wait(pending);
    }
    match facts.pull.mergeable_state {
        // The queue applies the rules itself, to every token.
        _ if facts.timeline.has_queue => Step::Enqueue,
        MergeState::Clean | MergeState::Unstable | MergeState::HasHooks => Step::Merge,
        MergeState::Blocked => Step::Settle(Reason::BranchRule.into()),
        // Dependabot stops maintaining a branch that anyone else has pushed to.
        MergeState::Behind
            if facts.pull.is_dependabots() || facts.memory.updates >= MAX_UPDATES =>
        {
            Step::Hold(Reason::Behind.into())
        }
        MergeState::Behind => Step::Update,
        MergeState::Dirty | MergeState::Unknown => Step::Settle(
            Reason::MergeRefused.with(["GitHub has not yet worked out whether it can be merged."]),
        ),
    }
}

/// A merge is noted in the comment, and sent only after a passing status. If the base has not
/// moved since the note, it did not land.
fn may_have_landed(facts: &Facts, ready: &Readiness) -> bool {
    let head = &facts.pull.head.sha;
    let noted = facts.memory.merging.as_ref().filter(|(sent, _)| sent == head);
    noted.is_some_and(|(_, base)| *base != ready.base_tip)
        && facts.own_statuses(head).any(|status| status.state == StatusState::Success)
}

/// Returns the reason to hold the merge back, if there is one that waiting will not remove.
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
    Some(match timeline.review_decision {
        _ if timeline.queued => Reason::Queued.into(),
        _ if passed == Reason::StandDown && !policy.merge.stand_downs => Reason::MergeByHand
            .with(["Nothing was run, and the policy's `merge.stand-downs` is off."]),
        _ if pull.draft => Reason::Draft.into(),
        _ if !labels.is_empty() => Reason::HoldLabel.with(labels),
        decision if !objectors.is_empty() || decision == Some(ReviewDecision::ChangesRequested) => {
            Reason::ChangesRequested.with(objectors)
        }
        Some(ReviewDecision::ReviewRequired) => Reason::ReviewRequired.into(),
        _ if pull.mergeable_state == MergeState::Dirty => Reason::MergeConflict.into(),
        _ => return None,
    })
}

/// Those whose last opinion asks for changes.
pub fn objectors(reviews: &[Review]) -> impl Iterator<Item = &str> {
    let opinions = reviews.iter().filter(|review| review.state != ReviewState::NoOpinion);
    let last: BTreeMap<_, _> = opinions
        .filter_map(|review| Some((review.user.as_ref()?.login.as_str(), review.state)))
        .collect();
    last.into_iter()
        .filter(|(_, state)| *state == ReviewState::ChangesRequested)
        .map(|(login, _)| login)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::{BASE, HEAD, OTHER, add_status, facts, from};
    use super::*;
    use MergeState::{Behind, Blocked, Dirty, Unknown, Unstable};
    use Step::{Enqueue, Hold, Merge, Settle, Update, Wait};

    type Change = fn(&mut Facts, &mut Readiness);

    fn review(login: &str, state: &str) -> Review {
        from(json!({"user": {"login": login, "type": "User"}, "state": state}))
    }

    fn check(id: u64, conclusion: Option<&str>) -> CheckRun {
        from(json!({"id": id, "name": "test", "conclusion": conclusion}))
    }

    fn note_merge(facts: &mut Facts, base: &str) {
        add_status(facts, "proofrun", StatusState::Success, "");
        facts.memory.merging = Some(from(json!([HEAD, base])));
    }

    #[test]
    fn a_pass_is_merged_only_when_nothing_stands_in_the_way() {
        let cases: [(Change, Step); 21] = [
            (|_, _| {}, Merge),
            (|it, _| it.pull.mergeable_state = Unstable, Merge),
            (|it, _| it.pull.mergeable_state = Blocked, Settle(Reason::BranchRule.into())),
            (|it, _| it.pull.mergeable_state = Dirty, Hold(Reason::MergeConflict.into())),
            (|it, _| it.pull.mergeable_state = Behind, Update),
            (
                |it, _| (it.pull.mergeable_state, it.memory.updates) = (Behind, MAX_UPDATES),
                Hold(Reason::Behind.into()),
            ),
            (|it, _| (it.pull.mergeable_state, it.timeline.has_queue) = (Unknown, true), Enqueue),
            (|it, _| it.timeline.queued = true, Hold(Reason::Queued.into())),
            (|it, _| it.pull.draft = true, Hold(Reason::Draft.into())),
            (
                |it, _| it.pull.labels = from(json!([{"name": "Do-Not-Merge"}])),
                Hold(Reason::HoldLabel.with(["Do-Not-Merge"])),
            ),
            (
                |it, _| it.timeline.review_decision = Some(ReviewDecision::ReviewRequired),
                Hold(Reason::ReviewRequired.into()),
            ),
            (
                |_, it| {
                    it.reviews = ["CHANGES_REQUESTED", "COMMENTED"]
                        .map(|state| review("maintainer", state))
                        .into()
                },
                Hold(Reason::ChangesRequested.with(["maintainer"])),
            ),
            (
                |_, it| {
                    it.reviews = ["CHANGES_REQUESTED", "APPROVED"]
                        .map(|state| review("maintainer", state))
                        .into()
                },
                Merge,
            ),
            (|_, it| it.reviews = vec![review("outsider", "CHANGES_REQUESTED")], Merge),
            (|_, it| it.checks = vec![check(1, None)], Wait(Reason::ChecksPending.with(["test"]))),
            (
                |_, it| it.checks = vec![check(1, Some("timed_out"))],
                Hold(Reason::ChecksFailing.with(["test"])),
            ),
            (|_, it| it.checks = vec![check(2, Some("skipped")), check(1, Some("failure"))], Merge),
            (
                |it, _| add_status(it, "lint", StatusState::Error, ""),
                Hold(Reason::ChecksFailing.with(["lint"])),
            ),
            (|it, _| add_status(it, "proofrun/staging", StatusState::Failure, ""), Merge),
            (|it, _| note_merge(it, BASE), Merge),
            (|it, _| note_merge(it, OTHER), Settle(Reason::MergeUnknown.into())),
        ];
        for (row, (change, step)) in cases.into_iter().enumerate() {
            let (mut facts, base_tip) = (facts(), from(json!(BASE)));
            let mut ready = Readiness { reviews: vec![], checks: vec![], runs: vec![], base_tip };
            change(&mut facts, &mut ready);
            assert_eq!(
                next(&facts, Reason::Verified, &ready, &OwnWorkflow::default()),
                step,
                "row {row}"
            );
        }
    }
}
