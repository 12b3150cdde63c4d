//! Whether an event should verify a change, end its agent, or do nothing.

use proofrun_core::Result;

use super::facts::Facts;
use super::trigger::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Verify,
    Skip,
    Kill,
    /// Build the default branch, and save that build.
    Warm,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Verify => "verify",
            Self::Skip => "skip",
            Self::Kill => "kill",
            Self::Warm => "warm",
        }
    }
}

/// The action, and the `reason` output. A late or repeated event verifies the live head: its run
/// may have cancelled the one that was doing so.
pub fn decide(facts: &Facts) -> Result<(Action, &'static str)> {
    let kind = &facts.trigger.kind;
    // A push has a run of its own, which a replay of the head before it must not preempt.
    let is_overtaken =
        matches!(kind, Kind::Replay) && facts.trigger.head.as_ref() != Some(facts.tested());
    if facts.group_is_stale() || is_overtaken {
        return Ok((Action::Skip, "superseded"));
    } else if !facts.pull.is_open() {
        return Ok((Action::Kill, "closed"));
    } else if !facts.is_due() {
        let reason = match kind {
            Kind::Changed | Kind::Reopened => "draft",
            _ => "not-due",
        };
        return Ok((Action::Skip, reason));
    }
    let policy = facts.policy.as_ref().map_err(Clone::clone)?;
    Ok(match kind {
        _ if !facts.may_run(policy) => (Action::Skip, "fork"),
        Kind::Comment(_) => (Action::Verify, "requested"),
        Kind::MergeGroup { .. } => (Action::Verify, "merge-queue"),
        Kind::Replay => (Action::Verify, "moved-base"),
        _ if facts.pull.is_fork() => (Action::Skip, "fork"),
        _ => (Action::Verify, "changed"),
    })
}
