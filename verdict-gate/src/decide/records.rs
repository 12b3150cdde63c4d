//! Which of a pull request's records can be trusted, and which of them is the current one.

use std::cmp::Reverse;

use proofrun_core::Result;
use proofrun_core::model::record::{Evidence, Record};
use proofrun_core::model::verdict::Check;

use super::encoded::EncodedRecord;
use super::facts::Facts;
use super::stamp::Stamp;

const UNAWARE: &str = "This run did not know of a failure that another run proved, so it did not run that check. Verifying again will. If the gate has a `github-token` of its own, set `comment-author` in the verify job first.";

/// Returns `record` with the proven failures and the spend of `stored` that it would otherwise drop.
/// Returns `None` if it drops nothing.
///
/// Only a later, replayed verdict can show that a failure is fixed,
/// and only if its run started from that failure or ran the same check.
fn inherit(record: &Record, stored: &Record) -> Option<Record> {
    let can_resolve = record.verdict().is_some()
        && record.evidence == Evidence::Replayed
        && record.created >= stored.created;
    if can_resolve && record.follows >= Some(stored.created) {
        return None;
    }
    let passed = |old: &Check| {
        let mut results = record.results.iter().filter(|result| result.observed.passed());
        results.any(|result| (&result.check.run, &result.check.expect) == (&old.run, &old.expect))
    };
    let dropped = stored.failures.iter().filter(|old| {
        record.failures.iter().all(|new| new.check != old.check)
            && !(can_resolve && passed(&old.check))
    });
    let mut combined = record.clone();
    combined.failures.extend(dropped.cloned());
    if can_resolve && combined.failures.len() > record.failures.len() {
        combined.notes.insert(0, UNAWARE.into());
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
        let combined =
            self.vouched_records().next().and_then(|stored| inherit(&given.record, &stored.record));
        combined.map_or_else(|| Ok(given.clone()), EncodedRecord::new).map(Some)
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
