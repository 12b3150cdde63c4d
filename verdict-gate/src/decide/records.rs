//! Which of a pull request's records can be trusted, and which of them is the current one.

use std::cmp::Reverse;

use proofrun_core::Result;
use proofrun_core::model::record::{Evidence, Failure, Record, Standing};
use proofrun_core::model::verdict::Check;

use super::accept;
use super::encoded::EncodedRecord;
use super::facts::Facts;
use super::stamp::Stamp;

const UNAWARE: &str = "This run did not know of a failure that another run proved, so it did not run that check. Verifying again will. If the gate has a `github-token` of its own, set `comment-author` in the verify job first.";

/// Returns `record` with the proven failures and the spend of `stored` that it would otherwise drop.
/// Returns `None` if it drops nothing.
///
/// Only a later, replayed verdict can show that a failure is fixed, and only if its run started
/// from that failure or ran the same check. Such a verdict also ends the `accepted` failures. Any
/// other record keeps them, in case the acceptance is withdrawn.
fn inherit(record: &Record, stored: &Record, accepted: &[String]) -> Option<Record> {
    let can_resolve = record.verdict().is_some()
        && record.evidence == Evidence::Replayed
        && record.created >= stored.created;
    let knew = record.follows >= Some(stored.created);
    let passed = |old: &Check| {
        let mut results = record.results.iter().filter(|result| result.observed.passed());
        results.any(|result| (&result.check.run, &result.check.expect) == (&old.run, &old.expect))
    };
    let has_ended = |old: &Failure| {
        // The run may have relied on an acceptance that has been withdrawn since.
        let relied_on_acceptance = record.notes.contains(&old.accepted_note());
        can_resolve
            && (accepted.contains(&old.id())
                || passed(&old.check)
                || (knew && !relied_on_acceptance))
    };
    let is_kept = |old: &Failure| record.failures.iter().any(|new| new.check == old.check);
    let mut combined = record.clone();
    for old in stored.failures.iter().filter(|old| !is_kept(old) && !has_ended(old)) {
        combined.notes.retain(|note| *note != old.accepted_note());
        combined.failures.push(old.clone());
    }
    if combined.failures.len() == record.failures.len() && can_resolve && knew {
        return None;
    } else if combined.failures.len() > record.failures.len() && can_resolve {
        combined.notes.insert(0, UNAWARE.into());
    }
    if !can_resolve && combined.history.is_empty() {
        // A record that ran nothing must not erase what is known of unsteady checks.
        combined.history = stored.history.clone();
    }
    combined.spend.total_dollars = combined.spend.total_dollars.max(stored.spend.total_dollars);
    combined.spend.attempts = combined.spend.attempts.max(stored.spend.attempts);
    (combined != *record).then_some(combined)
}

impl Facts {
    pub fn owns(&self, record: &Record) -> bool {
        let repository = record.subject.repository.as_deref().unwrap_or_default();
        record.subject.pull == Some(self.pull.number)
            && repository.eq_ignore_ascii_case(&self.pull.base.repo.full_name)
    }

    /// The stored records of this pull request that a status vouches for, newest first.
    pub fn vouched_records(&self) -> impl Iterator<Item = &EncodedRecord> {
        self.memory.records.iter().filter(|encoded| {
            let mut stamps =
                self.statuses_on(&encoded.record.subject.head).iter().filter_map(Stamp::read);
            self.owns(&encoded.record) && stamps.any(|stamp| stamp.vouches_for(encoded))
        })
    }

    pub fn is_for_base(&self, record: &Record) -> bool {
        record.subject.base_branch.as_ref() == Some(&self.pull.base.branch)
    }

    /// The newest record of the tested commit, preferring one for the present base branch.
    pub fn current_record(&self, given: Option<&EncodedRecord>) -> Result<Option<EncodedRecord>> {
        let rank =
            |encoded: &EncodedRecord| (self.is_for_base(&encoded.record), encoded.record.created);
        let stored =
            self.vouched_records().filter(|encoded| encoded.record.subject.head == *self.tested());
        let stored = stored.min_by_key(|encoded| Reverse(rank(encoded)));
        let Some(given) =
            given.filter(|given| stored.is_none_or(|stored| rank(given) > rank(stored)))
        else {
            return Ok(stored.cloned());
        };
        let accepted = accept::ended_failures(self, &given.record.subject.head);
        let newest = self.vouched_records().next();
        let combined = newest.and_then(|stored| inherit(&given.record, &stored.record, &accepted));
        let mut record = combined.unwrap_or_else(|| given.record.clone());
        if record.standing() == Standing::Unresolved {
            // The run started before the acceptance, so it could not end these itself.
            let notes = record.end_accepted(&accepted);
            record.notes.extend(notes);
        }
        if record == given.record {
            Ok(Some(given.clone()))
        } else {
            EncodedRecord::new(record).map(Some)
        }
    }

    /// The time of the newest record that reached only the status or only the comment.
    pub fn half_written(&self) -> Option<u64> {
        let stamps = self.own_statuses(self.tested()).filter_map(Stamp::read);
        let stored = self.memory.records.iter().map(|encoded| &encoded.record);
        let stored =
            stored.filter(|record| self.owns(record) && record.subject.head == *self.tested());
        let seen = stamps.map(|stamp| stamp.created).chain(stored.map(|record| record.created));
        seen.filter(|created| {
            self.vouched_records().all(|encoded| encoded.record.created != *created)
        })
        .max()
    }
}
