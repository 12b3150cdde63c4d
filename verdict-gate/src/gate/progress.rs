//! What a run's earlier rounds have done, and how that changes what a later round does.

use proofrun_core::Result;
use proofrun_core::cli::log;

use super::dispatch::NoReplay;
use super::gather::Answers;
use super::job::Job;
use super::lock::LockWait;
use super::merge::Sent;
use super::result::GateResult;
use super::schedule::{Next, Schedule};
use crate::decide::base::Refresh;
use crate::decide::encoded::EncodedRecord;
use crate::decide::facts::Facts;
use crate::decide::memory::{Album, Memory, Replay};
use crate::decide::merge::{self, Readiness, Step};
use crate::decide::reason::{Finding, Reason};

pub struct Progress {
    pub schedule: Schedule,
    pub answers: Answers,
    pub lock_wait: LockWait,
    /// The replay that this run has started.
    pub replay: Option<Replay>,
    /// Why `record` will not be replayed, so that the branch has to be updated instead.
    no_replay: Option<NoReplay>,
    /// The comment's note of a merge in flight is this run's own, and that merge did not land.
    pub owns_merge_note: bool,
    /// What came of storing the pictures, which a run tries once.
    pub album: Option<Result<Album>>,
    /// The answer to a merge that must not be sent again.
    stopped: Option<Finding>,
    /// The record that the last round decided on.
    record: Option<EncodedRecord>,
}

impl Progress {
    pub fn new(job: &Job<'_>) -> Self {
        Self {
            schedule: Schedule::start(job.merge_wait),
            answers: Answers::default(),
            lock_wait: LockWait::new(job.merge_wait),
            replay: None,
            no_replay: None,
            owns_merge_note: false,
            album: None,
            stopped: None,
            record: None,
        }
    }

    /// Corrects the comment's notes wherever this run knows better.
    pub fn correct(&self, job: &Job<'_>, memory: &mut Memory) {
        if self.owns_merge_note {
            memory.merging = None;
        }
        match (&self.replay, &mut memory.replay) {
            (Some(replay), noted) => {
                *noted = Some(replay.clone());
                memory.cannot_dispatch = false;
            }
            // Whoever runs the job again has stopped waiting for the replay that was started.
            (None, Some(noted)) if job.is_rerun => noted.base = None,
            (None, _) => {}
        }
        if let Some(no_replay) = &self.no_replay {
            memory.cannot_dispatch = no_replay.is_setup;
        }
        if let Some(Ok(album)) = &self.album {
            memory.album = Some(album.clone());
        }
    }

    pub fn give_up_replay(&mut self, no_replay: NoReplay) {
        log::warn(&format!("the base has moved, and is not replayed. {}", no_replay.why));
        self.no_replay = Some(no_replay);
    }

    /// Adds why there was no replay to a finding that follows from that.
    fn explained(&self, mut finding: Finding) -> Finding {
        if let (Reason::MovedBase | Reason::BranchUpdated, Some(no_replay)) =
            (finding.reason, &self.no_replay)
        {
            finding.detail.insert(0, no_replay.why.clone());
        }
        finding
    }

    /// A record may have had output cut to fit the comment. If `record` is the comment's copy of
    /// the one that an earlier round had whole, this puts the whole one back.
    pub fn restore(&mut self, record: &mut EncodedRecord) {
        match &self.record {
            Some(whole) if whole.digest == record.digest => *record = whole.clone(),
            _ => {
                self.record = Some(record.clone());
                // A new record may be the very one that the replay was thought not to leave.
                self.no_replay = None;
            }
        }
    }

    /// The next step toward a merge, given what has been tried. `passed` is why the change passed.
    pub fn step(
        &self,
        job: &Job<'_>,
        facts: &Facts,
        passed: Reason,
        readiness: &mut Result<Readiness>,
    ) -> Step {
        let ready = match (&self.stopped, readiness) {
            (Some(finding), _) => return Step::Hold(finding.clone()),
            (None, Err(error)) => return Step::Hold(Reason::MergeRefused.with(error.sentences())),
            (None, Ok(ready)) => ready,
        };
        if self.no_replay.is_some() && ready.refresh.is_some() {
            ready.refresh = Some(Refresh::Update);
        }
        let schedule = &self.schedule;
        match merge::next(facts, passed, ready, &job.workflow) {
            Step::Settle(finding) if schedule.is_last_try() => Step::Hold(finding),
            // One more read is enough to see whether a racing gate merged it.
            Step::Settle(finding)
                if schedule.has_retried() && finding.reason == Reason::MergeUnknown =>
            {
                Step::Hold(finding)
            }
            Step::Wait(finding) if schedule.time_left().is_zero() => Step::Hold(finding),
            Step::Hold(finding) => Step::Hold(self.explained(finding)),
            // The replay that this run has just started will meet whatever the base is by then.
            Step::Replay if self.replay.is_some() => Step::Hold(Reason::Replaying.into()),
            step => step,
        }
    }

    /// Takes in GitHub's answer to a merge, a branch update or a queue entry.
    pub fn after(&mut self, sent: Sent, result: &mut GateResult) -> Next {
        let finding = match sent {
            Sent::Merged(commit) => {
                (result.merged, result.merge_commit) = (true, commit);
                return Next::Stop;
            }
            Sent::Again(_) if !self.schedule.is_last_try() => return Next::Retry,
            Sent::Again(finding) | Sent::Stopped(finding) => self.explained(finding),
            Sent::Unanswered(why) => {
                // The note has to stay, so that no later run sends the merge again.
                self.owns_merge_note = false;
                Reason::MergeUnknown.with([why])
            }
        };
        (result.decision.hold, self.stopped) = (Some(finding.clone()), Some(finding));
        Next::Explain
    }
}
