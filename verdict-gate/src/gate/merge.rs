//! Sending a merge, a branch update or a queue entry once, and making sense of the answer.

use std::thread;
use std::time::{Duration, Instant};

use proofrun_core::cli::log;
use proofrun_core::model::Sha;

use crate::decide::commit::Commit;
use crate::decide::reason::{Finding, Reason};
use crate::github::types::{AsyncMerge, Pull};
use crate::github::{Failure, GitHub};

/// GitHub says that a stack's merge can take a few minutes.
pub const STACK_WAIT: Duration = Duration::from_secs(4 * 60);
/// The pauses before each read of a pull request whose merge was not answered.
const READS_MS: [u64; 3] = [0, 500, 2000];

pub struct Merger<'a> {
    reader: &'a GitHub,
    pub writer: GitHub,
    /// Whether the merge token is the workflow's own.
    starts_no_workflows: bool,
}

pub enum Sent {
    Merged(Option<String>),
    /// Nothing happened, so the gate decides again. If it runs out of tries, it reports this.
    Again(Finding),
    Stopped(Finding),
    /// The merge may have landed, or may still. This has what went wrong.
    Unanswered(String),
}

impl<'a> Merger<'a> {
    /// `viewer` is the login of `reader`'s token.
    pub fn new(reader: &'a GitHub, merge_token: &str, viewer: &str) -> Self {
        let writer = reader.with_token(merge_token);
        let starts_no_workflows =
            reader.token() == writer.token() && viewer == "github-actions[bot]";
        Self { reader, writer, starts_no_workflows }
    }

    /// Merges, unless the base's tip is no longer `tip`.
    pub fn merge(&self, pull: &Pull, commit: &Commit, tip: &Sha) -> Sent {
        match self.reader.branch_tip(&pull.base.branch) {
            Ok(now) if now == *tip => {}
            Ok(_) => return Sent::Again(Reason::MovedBase.into()),
            Err(error) => return Sent::Again(Reason::MergeRefused.with(error.sentences())),
        }
        let sent = match pull.stack {
            Some(_) => self.merge_stack(pull, Some(commit)),
            None => {
                self.writer.merge(pull, commit.method, commit.message.as_deref()).map(Sent::Merged)
            }
        };
        sent.unwrap_or_else(|failure| self.after(pull, &failure))
    }

    /// Merges the bottom member of a stack or, with no `commit`, puts it in the merge queue.
    fn merge_stack(&self, pull: &Pull, commit: Option<&Commit>) -> Result<Sent, Failure> {
        let (method, message) =
            (commit.map(|it| it.method), commit.and_then(|it| it.message.as_deref()));
        let (started, mut state) =
            (Instant::now(), self.writer.start_merge(pull, method, message)?);
        loop {
            let uuid = match state {
                AsyncMerge::Pending { uuid } => uuid,
                AsyncMerge::Merged { sha } => return Ok(Sent::Merged(sha)),
                AsyncMerge::Enqueued {} => return Ok(Sent::Stopped(Reason::Queued.into())),
                AsyncMerge::Failed { message } => {
                    return Ok(Sent::Again(Reason::MergeRefused.with([message])));
                }
            };
            if started.elapsed() > STACK_WAIT {
                return Ok(self.unanswered(pull, "GitHub is still working on the merge."));
            }
            thread::sleep(
                (started.elapsed() / 2).clamp(Duration::from_millis(250), Duration::from_secs(10)),
            );
            state = match self.writer.merge_result(pull, &uuid) {
                Ok(state) => state,
                Err(failure) => return Ok(self.unanswered(pull, &failure.error.message)),
            };
        }
    }

    fn unanswered(&self, pull: &Pull, why: &str) -> Sent {
        self.find_merge(pull, &READS_MS).unwrap_or_else(|| Sent::Unanswered(why.into()))
    }

    /// What follows from a merge that did not succeed.
    fn after(&self, pull: &Pull, failure: &Failure) -> Sent {
        // For a stack, 409 means that another request to merge it is running.
        let is_running = failure.says("already in progress")
            || (pull.stack.is_some() && failure.status == Some(409));
        if failure.is_unsure() || is_running {
            return self.unanswered(pull, &failure.error.message);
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
            Some(400 | 405) => {
                self.find_merge(pull, &READS_MS[..1]).unwrap_or(Sent::Stopped(refused))
            }
            _ => Sent::Stopped(refused),
        }
    }

    /// Reads the pull request after each of `pauses`, until it is merged at the tested head.
    fn find_merge(&self, pull: &Pull, pauses: &[u64]) -> Option<Sent> {
        for pause in pauses {
            thread::sleep(Duration::from_millis(*pause));
            match self.reader.pull(pull.number) {
                Ok(now) if now.merged && now.head.sha == pull.head.sha => {
                    return Some(Sent::Merged(now.merge_commit_sha));
                }
                Ok(_) => {}
                Err(error) => log::warn(&format!("could not see whether it merged: {error}")),
            }
        }
        None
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
        let sent = match pull.stack {
            Some(_) => self.merge_stack(pull, None),
            None => self.writer.enqueue(pull).map(|()| Sent::Stopped(Reason::Queued.into())),
        };
        match sent {
            Ok(sent) => sent,
            Err(failure) if failure.is_forbidden() => {
                Sent::Stopped(refused(&failure.error.sentences().join("; ")))
            }
            Err(failure) => Sent::Again(refused(&failure.error.message)),
        }
    }

    /// `otherwise` is the reason to give if the branch is not updated.
    pub fn update(&self, pull: &Pull, otherwise: Reason) -> Sent {
        if self.starts_no_workflows {
            return Sent::Stopped(
                otherwise
                    .with(["An update by the workflow's own token would start no verification."]),
            );
        }
        match self.writer.update_branch(pull) {
            Ok(()) => Sent::Stopped(Reason::BranchUpdated.into()),
            Err(Failure { error, .. }) => Sent::Stopped(otherwise.with(error.sentences())),
        }
    }
}
