//! Which of a pull request's records can be trusted, and which of them is the current one.

use std::cmp::Reverse;

use proofrun_core::model::record::{Record, Standing};
use proofrun_core::{Result, evidence};

use super::accept;
use super::encoded::EncodedRecord;
use super::facts::Facts;
use super::stamp::Stamp;

/// Gives `record` the proven failures and the spend of `stored` that it would otherwise drop.
fn inherit(record: &mut Record, stored: &Record, accepted: &[String]) {
    let before = record.clone();
    evidence::carry_at_the_gate(stored, record, accepted);
    // A run that started from the stored record has counted its spend.
    if record.follows < Some(stored.created) || *record != before {
        record.spend.total_dollars = record.spend.total_dollars.max(stored.spend.total_dollars);
        record.spend.attempts = record.spend.attempts.max(stored.spend.attempts);
    }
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
        let mut record = given.record.clone();
        if let Some(stored) = self.vouched_records().next() {
            inherit(&mut record, &stored.record, &accepted);
        }
        if record.standing() == Standing::Unresolved {
            // The run started before the acceptance, so it could not end these itself.
            evidence::end_accepted(&mut record, &accepted);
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
