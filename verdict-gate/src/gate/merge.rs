//! Sending a merge, a branch update or a queue entry once, and making sense of the answer.

use std::thread;
use std::time::Duration;

use proofrun_core::model::policy::MergeMethod;

use crate::decide::reason::{Finding, Reason};
use crate::github::types::Pull;
use crate::github::{Failure, GitHub};

/// The pauses before each read of a pull request whose merge was not answered.
const READS_MS: [u64; 3] = [0, 500, 2000];

pub struct Merger<'a> {
    pub reader: &'a GitHub,
    pub writer: GitHub,
    /// The merge token is the workflow's own.
    pub starts_no_workflows: bool,
}

pub enum Sent {
    Merged(Option<String>),
    /// Nothing happened, so the gate decides again. If it runs out of tries, it reports this.
    Again(Finding),
    Stopped(Finding),
}

impl Merger<'_> {
    pub fn merge(&self, pull: &Pull, method: MergeMethod) -> Sent {
        let failure = match self.writer.merge(pull, method) {
            Ok(commit) => return Sent::Merged(commit),
            Err(failure) => failure,
        };
        if failure.is_unsure() || failure.says("already in progress") {
            let unknown = || Sent::Stopped(Reason::MergeUnknown.with([&failure.error]));
            return self.find_merge(pull, &READS_MS).unwrap_or_else(unknown);
        }
        let refused = Reason::MergeRefused.with(failure.error.sentences());
        match failure.status {
            Some(409) => Sent::Again(refused),
            Some(405) if failure.says("base branch was modified") => Sent::Again(refused),
            Some(405) if failure.says("merge queue") => self.enqueue(pull),
            // The status that was just written may not have been counted yet.
            Some(405) if failure.says("is expected") => {
                Sent::Again(Reason::BranchRule.with([&failure.error]))
            }
            Some(405) if failure.says("rule violation") => {
                Sent::Stopped(Reason::BranchRule.with([&failure.error]))
            }
            // Another gate may have got there first.
            Some(405) => self.find_merge(pull, &READS_MS[..1]).unwrap_or(Sent::Stopped(refused)),
            _ if failure.says("workflow") => {
                Sent::Stopped(Reason::MergeRefused.with([
                    &failure.error.message,
                    "give the merge token the `workflows` permission",
                ]))
            }
            _ => Sent::Stopped(refused),
        }
    }

    fn find_merge(&self, pull: &Pull, pauses: &[u64]) -> Option<Sent> {
        pauses.iter().find_map(|pause| {
            thread::sleep(Duration::from_millis(*pause));
            let now = self.reader.pull(pull.number).ok()?;
            (now.merged && now.head.sha == pull.head.sha)
                .then_some(Sent::Merged(now.merge_commit_sha))
        })
    }

    pub fn enqueue(&self, pull: &Pull) -> Sent {
        let refused = |why: &str| {
            Reason::MergeRefused
                .with([format!("`{}` requires a merge queue, and {why}", pull.base.branch)])
        };
        if self.starts_no_workflows {
            return Sent::Stopped(refused(
                "the workflow's own token would stall it: pass an App's or a person's token as `merge-token`",
            ));
        }
        match self.writer.enqueue(pull) {
            Ok(()) => Sent::Stopped(Reason::Queued.into()),
            Err(failure) if failure.is_forbidden() => {
                Sent::Stopped(refused(&failure.error.sentences().join("; ")))
            }
            Err(failure) => Sent::Again(refused(&failure.error.message)),
        }
    }

    pub fn update(&self, pull: &Pull) -> Sent {
        if self.starts_no_workflows {
            return Sent::Stopped(
                Reason::Behind
                    .with(["An update by the workflow's own token would start no verification."]),
            );
        }
        match self.writer.update_branch(pull) {
            Ok(()) => Sent::Stopped(Reason::BranchUpdated.into()),
            Err(Failure { error, .. }) => Sent::Stopped(Reason::Behind.with([error])),
        }
    }
}
