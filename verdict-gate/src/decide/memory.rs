//! What the gate stores in hidden lines at the end of its comment.

use std::cmp::Reverse;
use std::fmt;

use proofrun_core::model::{Sha, Slug};

use super::encoded::EncodedRecord;
use super::ledger::Ledger;
use crate::github::types::Comment;

/// A gate can stop between writing the comment and the status. No status then vouches for the
/// comment's newest record, so the comment keeps earlier ones to fall back on.
const MAX_KEPT: usize = 3;
const MAX_KEPT_BYTES: usize = 44_000;
const MAX_ACCEPTED: usize = 100;
const MAX_ABBREVIATED: usize = 30;

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Newest first, and not yet checked against any status.
    pub records: Vec<EncodedRecord>,
    /// What the pull request has cost. Absent until a run has cost something.
    pub ledger: Option<Ledger>,
    /// How often the gate has updated the branch.
    pub updates: u32,
    /// A merge that may have been sent: the head, and the base's tip just before.
    pub merging: Option<(Sha, Sha)>,
    pub replay: Option<Replay>,
    /// The gate's last replay was refused, or ran no job, which a change to the workflow or to
    /// the Actions policy would mend.
    pub cannot_dispatch: bool,
    /// The ids of the failing checks that were accepted on each commit, where its status does not
    /// list them. They outlast its record, and count only for as long as the acceptance stands.
    pub accepted: Vec<(Sha, String)>,
    /// The commits that were accepted by a short SHA, so that it still names them after a push.
    pub abbreviated: Vec<Sha>,
    pub album: Option<Album>,
}

/// The pictures that the gate has copied from a report page into the repository.
#[derive(Clone, Debug)]
pub struct Album {
    /// The page's artifact.
    pub page: u64,
    /// Absent if none of them could be shown.
    pub commit: Option<Sha>,
    /// The pictures that the commit has.
    pub ids: Vec<String>,
}

impl Album {
    /// The name of a picture in the commit.
    pub fn file(id: &str) -> String {
        format!("{id}.png")
    }
}

/// The replays that the gate has started for one head.
#[derive(Clone, Debug)]
pub struct Replay {
    pub head: Sha,
    /// The base's tip when the last one was started. `None` if that one is not waited for.
    pub base: Option<Sha>,
    pub count: u32,
    /// The last one's workflow run, if GitHub named it.
    pub run: Option<u64>,
}

/// The first line of a verifier's comment.
pub fn marker(name: &Slug) -> String {
    format!("<!-- proofrun:{name} -->")
}

pub fn is_report(comment: &Comment, name: &Slug, author: &str) -> bool {
    comment.is_marked(&marker(name), author)
}

/// The part of a report that people see, up to and including its last blank line.
pub fn visible_part(report: &Comment) -> &str {
    let body = report.body.trim_end();
    let ends = ["\n\n", "\n\r\n"].map(|blank| body.rfind(blank).map(|at| at + blank.len()));
    &body[..ends.into_iter().flatten().max().unwrap_or(0)]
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
                    memory.records.extend(EncodedRecord::decode(text).ok())
                }
                ["<!--", "proofrun-updates", count, "-->"] => {
                    memory.updates = memory.updates.max(count.parse().unwrap_or(0))
                }
                ["<!--", "proofrun-merging", head, base, "-->"] => {
                    memory.merging = head.parse().ok().zip(base.parse().ok())
                }
                ["<!--", "proofrun-replay", head, base, count, ref run @ .., "-->"] => {
                    let run = run.first().and_then(|id| id.parse().ok());
                    let (base, count) = (base.parse().ok(), count.parse().unwrap_or(0));
                    memory.replay = head.parse().ok().map(|head| Replay { head, base, count, run });
                }
                ["<!--", "proofrun-cannot-dispatch", "-->"] => memory.cannot_dispatch = true,
                ["<!--", "proofrun-accepted", pairs, "-->"] => {
                    let pairs = pairs.split(',').filter_map(|pair| pair.split_once(':'));
                    memory.note_accepted(
                        pairs.filter_map(|(sha, id)| Some((sha.parse().ok()?, id.into()))),
                    );
                }
                ["<!--", "proofrun-abbreviated", commits, "-->"] => {
                    memory.note_abbreviated(commits.split(',').filter_map(|sha| sha.parse().ok()));
                }
                ["<!--", "proofrun-pictures", page, commit, ref ids @ .., "-->"] => {
                    let commit = commit.parse().ok();
                    let ids = ids.iter().map(|&id| id.to_owned()).collect();
                    memory.album = page.parse().ok().map(|page| Album { page, commit, ids });
                }
                ["<!--", "proofrun-spend", text, "-->"] => {
                    if let Some(ledger) = Ledger::parse(text) {
                        memory.ledger.get_or_insert_default().absorb(ledger);
                    }
                }
                _ => {}
            }
        }
        // The lines were read from the bottom up, and of two equally new the upper one comes first.
        memory.records.reverse();
        memory.records.sort_by_key(|encoded| Reverse(encoded.record.created));
        memory
    }

    pub fn note_accepted(&mut self, pairs: impl IntoIterator<Item = (Sha, String)>) {
        add_new(&mut self.accepted, pairs, MAX_ACCEPTED);
    }

    pub fn note_abbreviated(&mut self, commits: impl IntoIterator<Item = Sha>) {
        add_new(&mut self.abbreviated, commits, MAX_ABBREVIATED);
    }

    /// Puts `newest` first, and drops what no longer fits.
    pub fn keep(&mut self, newest: Option<&EncodedRecord>) {
        let earlier = std::mem::replace(&mut self.records, newest.into_iter().cloned().collect());
        for encoded in earlier {
            let size: usize =
                self.records.iter().chain([&encoded]).map(|kept| kept.line.len()).sum();
            let known = self.records.iter().any(|kept| kept.digest == encoded.digest);
            if !known && self.records.len() < MAX_KEPT && size <= MAX_KEPT_BYTES {
                self.records.push(encoded);
            }
        }
    }
}

/// Adds the items that are new, and forgets the oldest if there are more than `most`.
fn add_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>, most: usize) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
    list.drain(..list.len().saturating_sub(most));
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for encoded in &self.records {
            writeln!(f, "<!-- proofrun-record {} -->", encoded.line)?;
        }
        if let Some(ledger) = &self.ledger {
            writeln!(f, "<!-- proofrun-spend {ledger} -->")?;
        }
        if self.updates > 0 {
            writeln!(f, "<!-- proofrun-updates {} -->", self.updates)?;
        }
        if let Some((head, base)) = &self.merging {
            writeln!(f, "<!-- proofrun-merging {head} {base} -->")?;
        }
        if let Some(Replay { head, base, count, run }) = &self.replay {
            let base = base.as_ref().map_or("-", Sha::as_str);
            let run = run.map(|id| format!(" {id}")).unwrap_or_default();
            writeln!(f, "<!-- proofrun-replay {head} {base} {count}{run} -->")?;
        }
        if self.cannot_dispatch {
            writeln!(f, "<!-- proofrun-cannot-dispatch -->")?;
        }
        if !self.accepted.is_empty() {
            let pairs: Vec<_> =
                self.accepted.iter().map(|(sha, id)| format!("{sha}:{id}")).collect();
            writeln!(f, "<!-- proofrun-accepted {} -->", pairs.join(","))?;
        }
        if !self.abbreviated.is_empty() {
            let commits: Vec<_> = self.abbreviated.iter().map(Sha::as_str).collect();
            writeln!(f, "<!-- proofrun-abbreviated {} -->", commits.join(","))?;
        }
        if let Some(Album { page, commit, ids }) = &self.album {
            let commit = commit.as_ref().map_or("-", Sha::as_str);
            let ids: String = ids.iter().flat_map(|id| [" ", id]).collect();
            writeln!(f, "<!-- proofrun-pictures {page} {commit}{ids} -->")?;
        }
        Ok(())
    }
}
