//! When an earlier result can stand in for a model call.

use crate::model::policy::{Policy, PolicyCheck};
use crate::model::record::{Evidence, Failure, Record, Standing, Subject};
use crate::model::suite::{Origin, Place, Suite};
use crate::model::verdict::Check;

/// The `agent` of a record that only the policy's checks produced.
pub const NO_AGENT: &str = "none";

pub struct Now<'a> {
    pub subject: &'a Subject,
    pub fresh: bool,
    /// [`Policy::skips`] the whole change.
    pub skipped: bool,
    /// There is an agent to ask, so a pass by the policy's checks alone is not enough.
    pub has_agent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Ask,
    StandDown,
    CarryOver,
    /// Replay the earlier pass on the head. Carry it over if all still passes; otherwise ask.
    ReplayPass,
    /// Replay the earlier failures. Still incorrect if one [`still_reproduces`]; otherwise ask.
    ReplayFailures,
}

/// Gives a stored record the present hashes of `policy` and of its checks, wherever it has an
/// earlier release's. Call this on loading a record: the rules below compare with `==`.
pub fn with_current_hashes(mut record: Record, policy: &Policy) -> Record {
    if record.format < 3 {
        rename_policy_checks(&mut record, policy);
    }
    let of_failures = record.failures.iter_mut().map(|failure| &mut failure.subject);
    for subject in of_failures.chain([&mut record.subject]) {
        if policy.has_hash(&subject.policy) {
            subject.policy = policy.hash();
        }
    }
    record
}

/// Before format 3, a policy's check had the identity that an agent's has when it is run alone.
fn rename_policy_checks(record: &mut Record, policy: &Policy) {
    let was_run = |check: &Check| record.results.iter().any(|it| it.check.run == check.run);
    let projects = policy.projects.iter().map(|(name, it)| (vec![name.clone()], &it.checks));
    for (projects, checks) in projects.chain([(Vec::new(), &policy.checks)]) {
        let selected = checks.iter().filter(|it| it.paths.is_empty() || was_run(&it.claim()));
        let checks = selected.map(PolicyCheck::claim).collect();
        let suite = Suite { origin: Origin::Policy, projects, checks, ..Suite::default() };
        for (index, check) in suite.judged() {
            let alone = Suite::ending_with(check, &[], &suite.preparation, &suite.projects);
            record.history.rename(&alone.id(Place::Check(0)), &suite.id(Place::Check(index)));
        }
    }
}

/// The first row of the reuse table that fits.
pub fn route(now: &Now<'_>, previous: Option<&Record>) -> Route {
    if now.fresh {
        return Route::Ask;
    }
    let failures = previous.map_or(&[][..], |record| &record.failures);
    if now.skipped && failures.is_empty() {
        return Route::StandDown;
    }
    let Some(previous) = previous else { return Route::Ask };
    let then = &previous.subject;
    let subject = now.subject;
    let passed = previous.standing() == Standing::Pass
        && previous.evidence == Evidence::Replayed
        && !(now.has_agent && previous.agent == NO_AGENT)
        && comparable(then, subject)
        && then.contract == subject.contract
        && then.scope.hash == subject.scope.hash;
    // A patch id ignores line numbers, so on the same base only the same tree is the same patch.
    let moved = then.base != subject.base || subject.merge_queue;
    let same_software = subject.software.is_some() && then.software == subject.software;
    let same_tree = subject.tree.is_some() && then.tree == subject.tree;
    if passed && same_tree && !previous.has_stale {
        Route::CarryOver
    } else if passed && (same_tree || moved && same_patch(then, subject) || same_software) {
        Route::ReplayPass
    } else if failures.iter().any(|failure| applies(failure, subject)) {
        Route::ReplayFailures
    } else {
        Route::Ask
    }
}

/// Whether a failure, just replayed on `subject`, settles the matter without an agent.
pub fn still_reproduces(failure: &Failure, subject: &Subject) -> bool {
    applies(failure, subject) && failure.now.shows_fault()
}

pub fn same_patch(then: &Subject, now: &Subject) -> bool {
    now.patch_id.is_some() && then.patch_id == now.patch_id
}

pub fn same_pull(then: &Subject, now: &Subject) -> bool {
    let repository = |subject: &Subject| subject.repository.as_deref().map(str::to_lowercase);
    repository(then) == repository(now) && then.pull == now.pull
}

/// Whether a failure was proven under the rules that now apply.
pub fn applies(failure: &Failure, subject: &Subject) -> bool {
    comparable(&failure.subject, subject) && failure.subject.contract == subject.contract
}

fn comparable(then: &Subject, now: &Subject) -> bool {
    same_pull(then, now)
        && then.base_branch == now.base_branch
        && then.policy == now.policy
        && then.preview.is_none()
        && now.preview.is_none()
}
