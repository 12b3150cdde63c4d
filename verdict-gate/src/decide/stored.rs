//! What the comment keeps out of sight, and which record stands.

use std::cmp::Reverse;
use std::fmt;

use proofrun_core::Result;
use proofrun_core::model::record::{Evidence, Record};
use proofrun_core::model::verdict::Check;
use proofrun_core::model::{Sha, Slug, line};

use super::facts::{Comment, Facts};
use super::stamp::Stamp;

/// The status and the comment are written side by side. If only the comment lands, nothing
/// vouches for its newest record, so it keeps earlier ones to fall back on.
const MAX_KEPT: usize = 3;
const MAX_KEPT_BYTES: usize = 44_000;
const UNAWARE: &str = "This run did not know of a failure that another run proved, so it did not run that check. Verifying again will. If the gate has a `github-token` of its own, set `comment-author` in the verify job first.";

/// A record with its one-line form and that line's digest.
#[derive(Clone, Debug)]
pub struct Sealed {
    pub record: Record,
    pub line: String,
    pub digest: String,
}

impl Sealed {
    pub fn new(record: Record) -> Result<Self> {
        let line = line::encode(&record)?;
        Ok(Self { record, digest: line::digest(&line), line })
    }

    pub fn open(text: &str) -> Result<Self> {
        Ok(Self {
            record: line::decode(text)?,
            line: text.trim().to_owned(),
            digest: line::digest(text),
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Newest first, and not yet checked against any status.
    pub records: Vec<Sealed>,
    /// How often the gate has updated the branch.
    pub updates: u32,
    /// A merge that may have been sent: the head, and the base's tip just before.
    pub merging: Option<(Sha, Sha)>,
}

/// The first line of a verifier's comment.
pub fn marker(name: &Slug) -> String {
    format!("<!-- proofrun:{name} -->")
}

pub fn is_report(comment: &Comment, name: &Slug, author: &str) -> bool {
    comment.body.lines().next() == Some(&marker(name))
        && comment.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(author))
}

impl Memory {
    /// Reads only the lines after the last blank one, where no text from a change or an agent goes.
    pub fn read<'a>(reports: impl IntoIterator<Item = &'a Comment>) -> Self {
        let mut memory = Self::default();
        let hidden = |report: &'a Comment| {
            report.body.trim_end().lines().rev().take_while(|line| !line.is_empty()).take(16)
        };
        for line in reports.into_iter().flat_map(hidden) {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["<!--", "proofrun-record", text, "-->"] => {
                    memory.records.extend(Sealed::open(text).ok())
                }
                ["<!--", "proofrun-updates", count, "-->"] => {
                    memory.updates = memory.updates.max(count.parse().unwrap_or(0))
                }
                ["<!--", "proofrun-merging", head, base, "-->"] => {
                    memory.merging = head.parse().ok().zip(base.parse().ok())
                }
                _ => {}
            }
        }
        // The lines were read from the bottom up, and of two equally new the upper one stands.
        memory.records.reverse();
        memory.records.sort_by_key(|sealed| Reverse(sealed.record.created));
        memory
    }

    /// Puts `newest` first, and drops what no longer fits.
    pub fn keep(&mut self, newest: Option<&Sealed>) {
        let earlier = std::mem::replace(&mut self.records, newest.into_iter().cloned().collect());
        for sealed in earlier {
            let size: usize =
                self.records.iter().chain([&sealed]).map(|kept| kept.line.len()).sum();
            let known = self.records.iter().any(|kept| kept.digest == sealed.digest);
            if !known && self.records.len() < MAX_KEPT && size <= MAX_KEPT_BYTES {
                self.records.push(sealed);
            }
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for sealed in &self.records {
            writeln!(f, "<!-- proofrun-record {} -->", sealed.line)?;
        }
        if self.updates > 0 {
            writeln!(f, "<!-- proofrun-updates {} -->", self.updates)?;
        }
        self.merging
            .iter()
            .try_for_each(|(head, base)| writeln!(f, "<!-- proofrun-merging {head} {base} -->"))
    }
}

/// `record`, with the proven failures and the spend of `stored` that it would otherwise drop.
/// `None` if it drops nothing. Only a later, replayed verdict can show that a failure is mended,
/// and only if its run started from that failure or ran the same check.
pub fn inherit(record: &Record, stored: &Record) -> Option<Record> {
    let can_mend = record.verdict().is_some()
        && record.evidence == Evidence::Replayed
        && record.created >= stored.created;
    if can_mend && record.follows >= Some(stored.created) {
        return None;
    }
    let passed = |old: &Check| {
        let mut results = record.results.iter().filter(|result| result.observed.passed());
        results.any(|result| (&result.check.run, &result.check.expect) == (&old.run, &old.expect))
    };
    let dropped = stored.failures.iter().filter(|old| {
        record.failures.iter().all(|new| new.check != old.check)
            && !(can_mend && passed(&old.check))
    });
    let mut heir = record.clone();
    heir.failures.extend(dropped.cloned());
    if can_mend && heir.failures.len() > record.failures.len() {
        heir.notes.insert(0, UNAWARE.into());
    }
    heir.spend.total_dollars = heir.spend.total_dollars.max(stored.spend.total_dollars);
    heir.spend.attempts = heir.spend.attempts.max(stored.spend.attempts);
    (heir != *record).then_some(heir)
}

impl Facts {
    pub fn owns(&self, record: &Record) -> bool {
        let repository = record.subject.repository.as_deref().unwrap_or_default();
        record.subject.pull == Some(self.pull.number)
            && repository.eq_ignore_ascii_case(&self.pull.base.repo.full_name)
    }

    /// The stored records of this pull request that a status vouches for, newest first.
    pub fn believed(&self) -> impl Iterator<Item = &Sealed> {
        self.memory.records.iter().filter(|sealed| {
            let mut stamps =
                self.statuses_on(&sealed.record.subject.head).iter().filter_map(Stamp::read);
            self.owns(&sealed.record) && stamps.any(|stamp| stamp.vouches_for(sealed))
        })
    }

    pub fn is_for_base(&self, record: &Record) -> bool {
        record.subject.base_branch.as_ref() == Some(&self.pull.base.branch)
    }

    /// The newest record of the tested commit, preferring one for the present base branch.
    pub fn standing_record(&self, given: Option<&Sealed>) -> Result<Option<Sealed>> {
        let rank = |sealed: &Sealed| (self.is_for_base(&sealed.record), sealed.record.created);
        let stored = self.believed().filter(|sealed| sealed.record.subject.head == *self.tested());
        let stored = stored.min_by_key(|sealed| Reverse(rank(sealed)));
        let Some(given) =
            given.filter(|given| stored.is_none_or(|stored| rank(given) > rank(stored)))
        else {
            return Ok(stored.cloned());
        };
        let heir = self.believed().next().and_then(|stored| inherit(&given.record, &stored.record));
        heir.map_or_else(|| Ok(given.clone()), Sealed::new).map(Some)
    }

    /// When the newest record was made that left only its status, or only its comment.
    pub fn half_written(&self) -> Option<u64> {
        let stamps = self.own_statuses(self.tested()).filter_map(Stamp::read);
        let stored = self.memory.records.iter().map(|sealed| &sealed.record);
        let stored =
            stored.filter(|record| self.owns(record) && record.subject.head == *self.tested());
        let seen = stamps.map(|stamp| stamp.created).chain(stored.map(|record| record.created));
        seen.filter(|created| self.believed().all(|sealed| sealed.record.created != *created)).max()
    }
}
