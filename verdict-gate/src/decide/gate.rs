//! Whether a change passes or is blocked.

use proofrun_core::cli::Exit;
use proofrun_core::model::policy::{EvidenceRule, Policy};
use proofrun_core::model::record::{Evidence, Outcome, Record, Standing};
use proofrun_core::{Cause, Error, Result};

use super::accept;
use super::encoded::EncodedRecord;
use super::facts::{Acceptance, Facts};
use super::reason::{Finding, Reason};
use super::stamp::Stamp;
use crate::github::types::StatusState;

#[derive(Clone, Debug)]
pub struct Decision {
    pub finding: Finding,
    pub record: Option<EncodedRecord>,
    pub acceptance: Option<Acceptance>,
    pub writes: Writes,
    /// Why a change that passed is not merged.
    pub hold: Option<Finding>,
    /// Why the pictures that the comment should show could not be stored.
    pub no_pictures: Option<Error>,
}

/// Where on GitHub a decision is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {
    Nothing,
    Status,
    StatusAndComment,
}

impl Decision {
    pub fn unreported(finding: impl Into<Finding>, record: Option<EncodedRecord>) -> Self {
        Self {
            finding: finding.into(),
            record,
            acceptance: None,
            writes: Writes::Nothing,
            hold: None,
            no_pictures: None,
        }
    }

    /// The `reason` output: why a pass was not merged, or else why the change passed or not.
    pub fn reason(&self) -> Reason {
        self.hold.as_ref().unwrap_or(&self.finding).reason
    }

    pub fn passes(&self) -> bool {
        self.finding.reason.exit() == Exit::Yes
    }
}

/// The caller has checked that `given` belongs to this pull request.
pub fn decide(facts: &Facts, given: Option<&EncodedRecord>) -> Result<Decision> {
    let about = given.map(|given| &given.record.subject.head).or(facts.trigger.head.as_ref());
    if facts.group_is_stale() || about.is_some_and(|head| head != facts.tested()) {
        return Ok(Decision::unreported(Reason::Superseded, given.cloned()));
    }
    let record = facts.current_record(given)?;
    // The comment is about the pull request's own head, never a merge group's.
    let writes =
        if facts.trigger.group().is_some() { Writes::Status } else { Writes::StatusAndComment };
    let lost = record
        .as_ref()
        .and_then(|encoded| facts.half_written().filter(|at| *at > encoded.record.created));
    let acceptance = accept::find(facts, record.as_ref());
    if !facts.pull.is_open() {
        let own =
            record.as_ref().filter(|_| lost.is_none()).map(|encoded| encoded.record.standing());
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
            return Ok(Decision::unreported(Reason::NotVerified, None));
        }
        (Err(error), _) => Reason::BadPolicy.with(error.sentences()),
        (Ok(policy), _) if !facts.may_run(policy) => Reason::Fork.into(),
        (_, None) => Reason::NoRecord.into(),
        (_, Some(encoded)) if !facts.is_for_base(&encoded.record) => {
            Reason::Retargeted.with(&encoded.record.subject.base_branch)
        }
        (Ok(policy), Some(encoded)) => judge(&encoded.record, policy, facts.paths.as_deref())?,
    };
    Ok(Decision { finding, record, acceptance, writes, hold: None, no_pictures: None })
}

/// A racing gate's status can land after the merge. If the change `still_passes`, the passing
/// status is restored. Nothing else is reported on a closed pull request.
fn closed(facts: &Facts, still_passes: bool, record: Option<EncodedRecord>) -> Decision {
    let passed =
        facts.own_statuses(facts.tested()).any(|status| status.state == StatusState::Success);
    let (reason, writes) = match facts.pull.merged && passed {
        true if facts.shows_success() => (Reason::AlreadyMerged, Writes::Nothing),
        true if still_passes => (Reason::AlreadyMerged, Writes::Status),
        _ => (Reason::Closed, Writes::Nothing),
    };
    Decision { writes, ..Decision::unreported(reason, record) }
}

/// The newer record's gate may still be writing, so the comment is left alone, and the status is
/// only stopped from showing an older pass.
fn record_lost(facts: &Facts, newest: Option<u64>) -> Decision {
    let shown = facts.own_statuses(facts.tested()).next().and_then(Stamp::read);
    let outdated = facts.shows_success() && shown.map(|stamp| stamp.created) < newest;
    let writes = if outdated { Writes::Status } else { Writes::Nothing };
    Decision { writes, ..Decision::unreported(Reason::RecordLost, None) }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::{HEAD, OTHER, add_status, comment, facts, from, record};
    use super::super::trigger::Kind;
    use super::*;
    use crate::github::types::PullState;
    use Reason::*;
    use Writes::{Nothing, StatusAndComment as Both};

    type Change = fn(&mut Facts, &mut Record);

    fn outcome(facts: &Facts, given: Option<Record>) -> (Reason, Writes) {
        let given = given.map(|record| EncodedRecord::new(record).unwrap());
        let decision = decide(facts, given.as_ref()).unwrap();
        (decision.finding.reason, decision.writes)
    }

    fn accept(facts: &mut Facts, login: &str) {
        facts.pull.head.repo = None;
        facts.comments.push(comment(login, &format!("/proofrun accept {HEAD} I read it")));
    }

    fn broken(cause: Cause) -> Outcome {
        Outcome::Error(Error::new(cause, "it broke", ""))
    }

    #[test]
    fn a_record_passes_only_for_this_head_base_and_policy() {
        let cases: [(Change, Reason, Writes); 18] = [
            (|_, _| {}, Verified, Both),
            (|_, it| *it = record(1, "confirmed_incorrect"), Incorrect, Both),
            (|_, it| *it = record(1, "not_locally_testable"), NotTestable, Both),
            (|_, it| it.outcome = broken(Cause::Timeout), NoVerdict, Both),
            (|_, it| it.outcome = broken(Cause::Budget), Budget, Both),
            (|_, it| it.outcome = Outcome::StandDown, NotSkippable, Both),
            (|_, it| it.broken_policy = Some("line 2".into()), BreaksPolicy, Both),
            (|_, it| it.subject.policy = "another".into(), PolicyChanged, Both),
            (|_, it| it.subject.base_branch = Some("staging".into()), Retargeted, Both),
            (|_, it| it.subject.head = from(json!(OTHER)), Superseded, Nothing),
            (|it, _| it.paths = None, TooManyFiles, Both),
            (|it, _| it.paths = Some(vec![".github/ci.yml".into()]), ProtectedPath, Both),
            (|it, _| it.policy = Policy::parse(b"nonsense: 1", "policy"), BadPolicy, Both),
            (|it, _| it.pull.head.repo = None, Fork, Both),
            (|it, _| it.pull.state = PullState::Closed, Closed, Nothing),
            (|it, _| accept(it, "maintainer"), Accepted, Both),
            (|it, _| accept(it, "outsider"), Fork, Both),
            (
                |facts, record| {
                    facts.policy = Policy::parse(b"evidence: replayed", "policy");
                    record.subject.policy = facts.policy.as_ref().unwrap().hash();
                    record.evidence = Evidence::Claimed;
                },
                Claimed,
                Both,
            ),
        ];
        for (row, (change, reason, writes)) in cases.into_iter().enumerate() {
            let (mut facts, mut record) = (facts(), record(1, "confirmed_correct"));
            change(&mut facts, &mut record);
            assert_eq!(outcome(&facts, Some(record)), (reason, writes), "row {row}");
        }
    }

    #[test]
    fn a_stored_failure_gives_way_only_to_a_newer_record() {
        // Whether the failure reached the comment and the status, and when the given pass was made.
        for (in_comment, in_status, pass, reason) in [
            (true, true, None, Incorrect),
            (true, true, Some(1), Incorrect),
            (true, true, Some(3), Verified),
            (true, false, Some(1), RecordLost),
            (false, true, Some(1), RecordLost),
            (false, true, Some(3), Verified),
            (true, false, None, NoRecord),
        ] {
            let mut facts = facts();
            let failure = EncodedRecord::new(record(2, "confirmed_incorrect")).unwrap();
            if in_status {
                add_status(&mut facts, "proofrun", StatusState::Failure, "");
                let status = &mut facts.statuses.values_mut().next().unwrap()[0];
                status.target_url = Some(Stamp::of(&failure).to_string());
            }
            facts.memory.keep(in_comment.then_some(&failure));
            let given = pass.map(|created| record(created, "confirmed_correct"));
            assert_eq!(outcome(&facts, given).0, reason, "{in_comment} {in_status} {pass:?}");
        }
    }

    #[test]
    fn a_missing_record_is_reported_only_if_one_was_due() {
        for (kind, draft, expected) in [
            (Kind::Changed, false, (NoRecord, Both)),
            (Kind::Changed, true, (NotVerified, Nothing)),
            (Kind::Other, false, (NotVerified, Nothing)),
        ] {
            let mut facts = facts();
            (facts.trigger.kind, facts.pull.draft) = (kind, draft);
            assert_eq!(outcome(&facts, None), expected);
        }
    }
}
