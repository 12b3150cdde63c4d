//! Nothing is forgotten: what one record of a pull request hands on to the next.
//!
//! A verification and the gate carry by the same function.

use super::remark::Remark;
use super::{relapse, withdrawal};
use crate::model::record::{Ended, Ending, Evidence, FORMAT, Failure, Record};

/// How many ended failures a record remembers, for a gate that has missed some records.
const MAX_ENDED: usize = 50;

/// The ids of the failures that a person has accepted.
pub type Acceptances<'a> = &'a [String];

/// Gives `later` whatever `earlier` holds that it has neither got nor been seen to end.
pub fn carry(earlier: &Record, later: &mut Record, accepted: Acceptances<'_>) {
    let before = later.clone();
    // A run may have relied on an acceptance that has been withdrawn since.
    let is_withdrawn = |ended: &Ended| {
        ended.how == Ending::Accepted
            && !accepted.contains(&ended.id)
            && earlier.failures.iter().any(|failure| failure.id() == ended.id)
    };
    later.ended.retain(|ended| !is_withdrawn(ended));
    let lacked: Vec<_> =
        earlier.failures.iter().filter(|it| lacks(later, earlier, it)).cloned().collect();
    later.failures.extend(lacked);

    let knew = later.follows >= Some(earlier.created) && later.evidence == Evidence::Replayed;
    if !knew {
        withdrawal::add(&mut later.withdrawn, &earlier.withdrawn);
        relapse::carry(earlier, later);
        forget_oldest(&mut later.ended);
        later.history.absorb(&earlier.history);
        if later.last_suites().is_empty() {
            later.set_last_suites(earlier.last_suites());
        }
    }
    if *later != before {
        later.format = FORMAT;
    }
}

fn lacks(later: &Record, earlier: &Record, failure: &Failure) -> bool {
    let has_it = later.failures.iter().any(|other| other.is_of_same_check(failure));
    let has_ended_it = if later.format < 3 {
        // Such a record does not list what it ended, which is whatever its verdict knew of and lacks.
        later.verdict().is_some()
            && later.evidence == Evidence::Replayed
            && later.follows >= Some(earlier.created)
    } else {
        later.ended.iter().any(|ended| ended.is_of(failure) && ended.at >= earlier.created)
    };
    !has_it && !has_ended_it
}

/// The gate's form of [`carry`], which also tells the reader what happened.
pub fn carry_at_the_gate(earlier: &Record, later: &mut Record, accepted: Acceptances<'_>) {
    let has_verdict = later.verdict().is_some() && later.evidence == Evidence::Replayed;
    let known = later.failures.len();
    carry(earlier, later, accepted);
    let added: Vec<_> = later.failures[known..].iter().map(Failure::id).collect();
    for failure in &later.failures[known..] {
        let name = failure.check.name.clone();
        let outdated = Remark::Ended { name, how: Ending::Accepted }.to_string();
        later.notes.retain(|note| *note != outdated);
    }
    // A record with no verdict keeps an accepted failure, in case the acceptance is withdrawn.
    if !has_verdict {
        return;
    }
    let (ended, standing): (Vec<_>, Vec<_>) =
        added.into_iter().partition(|id| accepted.contains(id));
    end_accepted(later, &ended);
    if !standing.is_empty() {
        later.notes.insert(0, Remark::Unaware.to_string());
    }
}

/// Ends the failures that a person has accepted, and says so in the record's notes.
pub fn end_accepted(record: &mut Record, accepted: Acceptances<'_>) {
    let ended = end(record, |failure| accepted.contains(&failure.id()).then_some(Ending::Accepted));
    record.notes.splice(..0, ended.iter().map(Remark::to_string));
}

/// Ends each failure for which `ending` gives a reason, and returns a remark for each.
pub fn end(record: &mut Record, ending: impl Fn(&Failure) -> Option<Ending>) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for failure in std::mem::take(&mut record.failures) {
        let Some(how) = ending(&failure) else {
            record.failures.push(failure);
            continue;
        };
        relapse::stop_watching(&mut record.ended, &failure);
        record.ended.push(Ended {
            id: failure.id(),
            check: failure.check_id(),
            how,
            at: record.created,
            watched: relapse::to_watch(&failure, how),
        });
        record.format = FORMAT;
        remarks.push(Remark::Ended { name: failure.check.name, how });
    }
    forget_oldest(&mut record.ended);
    remarks
}

fn forget_oldest(ended: &mut Vec<Ended>) {
    ended.drain(..ended.len().saturating_sub(MAX_ENDED));
}
