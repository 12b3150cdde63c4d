//! Whether a person has accepted this patch, with the checks that it fails.
//!
//! An acceptance covers the checks that were failing when it was given, and no others. The accepted
//! commit's statuses say which those were: GitHub dates them, and nobody can edit them.

use proofrun_core::model::Sha;
use proofrun_core::model::record::Standing;

use super::encoded::EncodedRecord;
use super::facts::{Acceptance, Facts};
use super::failing;
use super::stamp::Stamp;
use crate::github::types::StatusState;

/// How the description of an accepted commit's status starts.
pub const ACCEPTED_BY: &str = "Accepted by ";

/// The newest acceptance that passes the tested commit, whose current record is `record`.
pub fn find(facts: &Facts, record: Option<&EncodedRecord>) -> Option<Acceptance> {
    of_patch(facts, record).find(|acceptance| {
        let cover = Cover::of(facts, acceptance);
        cover.has_all_failing(facts, record) && !cover.was_exceeded(facts, record)
    })
}

/// The acceptances of the tested commit and of others with its patch, whatever they cover.
pub fn of_patch(facts: &Facts, record: Option<&EncodedRecord>) -> impl Iterator<Item = Acceptance> {
    let record = record.map(|encoded| &encoded.record).filter(|it| facts.is_for_base(it));
    let is_current = |created| facts.half_written().is_none_or(|newest| newest <= created);
    let patch =
        record.filter(|it| is_current(it.created)).and_then(|it| it.subject.patch_id.as_ref());
    facts.acceptances().filter(move |Acceptance { sha, .. }| {
        let stamp = facts.own_statuses(sha).filter_map(Stamp::read).max_by_key(|it| it.created);
        let has_patch = stamp.and_then(|stamp| stamp.has_patch(patch));
        // With no patch ids to compare, a merge group still holds the head that joined the queue.
        sha == facts.tested() || has_patch.unwrap_or(*sha == facts.pull.head.sha)
    })
}

/// The ids of the failures that have ended by the time of `head`. An accepted commit's own record
/// keeps its failures, so that withdrawing the acceptance brings them back.
pub fn ended_failures(facts: &Facts, head: &Sha) -> Vec<String> {
    let of_others = facts.acceptances().filter(|acceptance| acceptance.sha != *head);
    let mut ids: Vec<_> = of_others.flat_map(|it| Cover::of(facts, &it).ids).collect();
    ids.sort();
    ids.dedup();
    ids
}

/// The accepted failures that no status lists, each with its commit. The comment has to keep those.
pub fn unlisted_failures(facts: &Facts) -> Vec<(Sha, String)> {
    let mut pairs = Vec::new();
    for acceptance in facts.acceptances() {
        let cover = Cover::of(facts, &acceptance);
        if cover.stamp.is_some_and(|stamp| stamp.failing.is_none()) {
            pairs.extend(cover.ids.into_iter().map(|id| (acceptance.sha.clone(), id)));
        }
    }
    pairs
}

/// Whether the tested commit's status rests on an acceptance, which may have been withdrawn since.
pub fn is_shown(facts: &Facts) -> bool {
    let shown = facts.own_statuses(facts.tested()).next();
    shown
        .and_then(|status| status.description.as_ref())
        .is_some_and(|it| it.starts_with(ACCEPTED_BY))
}

/// What one acceptance covers.
struct Cover<'a> {
    given_at: &'a str,
    /// Of the record that the accepted commit had at that time.
    stamp: Option<Stamp>,
    /// That record's failing checks.
    ids: Vec<String>,
}

impl<'a> Cover<'a> {
    fn of(facts: &Facts, Acceptance { sha, given_at, .. }: &'a Acceptance) -> Self {
        let earlier = facts.own_statuses(sha).filter(|status| status.created_at < *given_at);
        let stamp = earlier.filter_map(Stamp::read).max_by_key(|stamp| stamp.created);
        let from_comment = |stamp: &Stamp| {
            let stored = facts.memory.records.iter().find(|it| stamp.vouches_for(it));
            stored.map(|encoded| failing::ids(&encoded.record)).unwrap_or_else(|| {
                let noted = facts.memory.accepted.iter().filter(|(commit, _)| commit == sha);
                noted.map(|(_, id)| id.clone()).collect()
            })
        };
        let ids = stamp.as_ref().map(|it| it.failing.clone().unwrap_or_else(|| from_comment(it)));
        Self { given_at, stamp, ids: ids.unwrap_or_default() }
    }

    fn has(&self, ids: &[String]) -> bool {
        ids.iter().all(|id| self.ids.contains(id))
    }

    fn has_record(&self, encoded: &EncodedRecord) -> bool {
        self.stamp.as_ref().is_some_and(|stamp| stamp.vouches_for(encoded))
            || self.has(&failing::ids(&encoded.record))
    }

    fn has_stamp(&self, other: &Stamp) -> bool {
        self.stamp.as_ref().is_some_and(|stamp| stamp.is_of_same_record(other))
            || other.failing.as_ref().is_some_and(|ids| self.has(ids))
    }

    /// Whether it covers `record`, and any newer record that reached only a status or the comment.
    fn has_all_failing(&self, facts: &Facts, record: Option<&EncodedRecord>) -> bool {
        let is_newer = |created| record.is_none_or(|it| created > it.record.created);
        let stamps = facts.own_statuses(facts.tested()).filter_map(Stamp::read);
        let stamp = stamps.filter(|stamp| is_newer(stamp.created)).max_by_key(|it| it.created);
        let stored = facts.memory.records.iter().find(|EncodedRecord { record, .. }| {
            facts.owns(record) && record.subject.head == *facts.tested() && is_newer(record.created)
        });
        let mut records =
            record.into_iter().chain(stored).filter(|it| facts.is_for_base(&it.record));
        records.all(|encoded| self.has_record(encoded))
            && stamp.is_none_or(|stamp| self.has_stamp(&stamp))
    }

    /// A run that broke does not show that a failure has gone. So if there is no verdict, this says
    /// whether the record before was blocked in spite of the acceptance.
    fn was_exceeded(&self, facts: &Facts, record: Option<&EncodedRecord>) -> bool {
        let record = record.map(|encoded| &encoded.record);
        if record.is_some_and(|record| record.standing() != Standing::Error) {
            return false;
        }
        let statuses = facts.statuses.keys().flat_map(|sha| facts.own_statuses(sha));
        let stamped = statuses.filter_map(|status| Some((status, Stamp::read(status)?)));
        let earlier =
            stamped.filter(|(_, stamp)| record.is_none_or(|it| stamp.created < it.created));
        let last = earlier.max_by_key(|(status, stamp)| (stamp.created, status.id));
        last.is_some_and(|(status, stamp)| {
            let is_accepted_record =
                self.stamp.as_ref().is_some_and(|it| it.is_of_same_record(&stamp));
            let is_later = *status.created_at >= *self.given_at && !is_accepted_record;
            is_later && (status.state != StatusState::Success || !self.has_stamp(&stamp))
        })
    }
}
