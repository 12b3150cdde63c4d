//! Pass or block.

use proofrun_core::cli::Exit;
use proofrun_core::model::policy::{EvidenceRule, Policy};
use proofrun_core::model::record::{Evidence, Outcome, Record, Standing};
use proofrun_core::{Cause, Result};

use super::accept::{self, Acceptance};
use super::facts::Facts;
use super::reason::{Finding, Reason};
use super::stamp::Stamp;
use super::stored::Sealed;

#[derive(Clone, Debug)]
pub struct Decision {
    pub finding: Finding,
    pub record: Option<Sealed>,
    pub acceptance: Option<Acceptance>,
    pub writes: Writes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {
    Nothing,
    Status,
    StatusAndComment,
}

impl Decision {
    pub fn unwritten(finding: impl Into<Finding>, record: Option<Sealed>) -> Self {
        Self { finding: finding.into(), record, acceptance: None, writes: Writes::Nothing }
    }

    pub fn passes(&self) -> bool {
        self.finding.reason.exit() == Exit::Yes
    }
}

/// `given` belongs to this pull request.
pub fn decide(facts: &Facts, given: Option<&Sealed>) -> Result<Decision> {
    let about = given.map(|given| &given.record.subject.head).or(facts.trigger.head.as_ref());
    if facts.group_is_stale() || about.is_some_and(|head| head != facts.tested()) {
        return Ok(Decision::unwritten(Reason::Superseded, given.cloned()));
    }
    let record = facts.standing_record(given)?;
    // The comment is about the pull request's own head, never a merge group's.
    let writes =
        if facts.trigger.group().is_some() { Writes::Status } else { Writes::StatusAndComment };
    let lost = record
        .as_ref()
        .and_then(|sealed| facts.half_written().filter(|at| *at > sealed.record.created));
    let acceptance = accept::find(facts, record.as_ref().filter(|_| lost.is_none()));
    if !facts.pull.is_open() {
        let own = record.as_ref().filter(|_| lost.is_none()).map(|sealed| sealed.record.standing());
        return Ok(closed(
            facts,
            acceptance.is_some() || own.is_some_and(Standing::passes),
            record,
        ));
    }
    let finding = match (&facts.policy, &record) {
        _ if acceptance.is_some() => Reason::Accepted.into(),
        _ if lost.is_some() => return Ok(record_lost(facts, lost)),
        (_, None) if !facts.is_due() && !accept::is_shown(facts) => {
            return Ok(Decision::unwritten(Reason::NotVerified, None));
        }
        (Err(error), _) => Reason::BadPolicy.with(error.sentences()),
        (Ok(policy), _) if !facts.may_run(policy) => Reason::Fork.into(),
        (_, None) => Reason::NoRecord.into(),
        (_, Some(sealed)) if !facts.is_for_base(&sealed.record) => {
            Reason::Retargeted.with(&sealed.record.subject.base_branch)
        }
        (Ok(policy), Some(sealed)) => judge(&sealed.record, policy, facts.paths.as_deref())?,
    };
    Ok(Decision { finding, record, acceptance, writes })
}

/// A racing gate's status can land after the merge. That alone is put right, if the pass `holds`.
fn closed(facts: &Facts, holds: bool, record: Option<Sealed>) -> Decision {
    let passed = facts.own_statuses(facts.tested()).any(|status| status.state == "success");
    let (reason, writes) = match facts.pull.merged && passed {
        true if facts.shows_success() => (Reason::AlreadyMerged, Writes::Nothing),
        true if holds => (Reason::AlreadyMerged, Writes::Status),
        _ => (Reason::Closed, Writes::Nothing),
    };
    Decision { writes, ..Decision::unwritten(reason, record) }
}

/// The newer record's gate may still be writing, so the comment is left alone, and the status is
/// only stopped from showing an older pass.
fn record_lost(facts: &Facts, newest: Option<u64>) -> Decision {
    let shown = facts.own_statuses(facts.tested()).next().and_then(Stamp::read);
    let outdated = facts.shows_success() && shown.map(|stamp| stamp.created) < newest;
    let writes = if outdated { Writes::Status } else { Writes::Nothing };
    Decision { writes, ..Decision::unwritten(Reason::RecordLost, None) }
}

/// What a record of the right commit amounts to under a policy. `paths` is the whole change.
pub fn judge(record: &Record, policy: &Policy, paths: Option<&[String]>) -> Result<Finding> {
    let finding = own_finding(record);
    if finding.reason.exit() != Exit::Yes {
        return Ok(finding);
    }
    let Some(paths) = paths else { return Ok(Reason::TooManyFiles.into()) };
    let protected = policy.protected_among(paths)?;
    Ok(if !protected.is_empty() {
        Reason::ProtectedPath.with(protected)
    } else if !policy.has_hash(&record.subject.policy) {
        Reason::PolicyChanged.into()
    } else if finding.reason == Reason::StandDown && !policy.skips(paths)? {
        Reason::NotSkippable.into()
    } else if record.verdict().is_some()
        && record.evidence == Evidence::Claimed
        && policy.evidence == EvidenceRule::Replayed
    {
        Reason::Claimed.into()
    } else {
        finding
    })
}

/// What the record says of itself.
pub fn own_finding(record: &Record) -> Finding {
    let cause = if let Outcome::Error(error) = &record.outcome { Some(error.cause) } else { None };
    Finding::from(match (record.standing(), cause) {
        (Standing::Pass, _) => Reason::Verified,
        (Standing::StandDown, _) => Reason::StandDown,
        (Standing::Incorrect, _) => Reason::Incorrect,
        (Standing::Untestable, _) => Reason::NotTestable,
        (Standing::Unresolved, _) => Reason::EarlierFailure,
        (Standing::BrokenPolicy, _) => Reason::BreaksPolicy,
        (Standing::Error, Some(Cause::NoKey)) => Reason::NoKey,
        (Standing::Error, Some(Cause::Budget)) => Reason::Budget,
        (Standing::Error, Some(Cause::Conflict)) => Reason::Conflict,
        (Standing::Error, _) => Reason::NoVerdict,
    })
}
