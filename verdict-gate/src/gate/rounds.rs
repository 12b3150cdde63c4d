//! The gate on a pull request. Each round reads the live state, decides, and does the next thing
//! that is missing: first it reports, and then it merges.
//!
//! GitHub has no compare-and-swap, so a round that stores a decision never merges. The next round
//! reads it back, and so sees whatever a racing gate wrote meanwhile. A moved base or a running
//! check is met by another round too.

use std::thread;
use std::time::{Duration, Instant};

use proofrun_core::cli::log;
use proofrun_core::model::Sha;
use proofrun_core::model::record::Subject;
use proofrun_core::{Cause, Error, Result};

use super::gather::{Gathered, Query};
use super::given::Given;
use super::lock::MergeLock;
use super::merge::{Merger, STACK_WAIT, Sent};
use super::publish::{Publisher, calls_for_another_read};
use crate::decide::base::Refresh;
use crate::decide::charge;
use crate::decide::checks::OwnWorkflow;
use crate::decide::encoded::EncodedRecord;
use crate::decide::facts::Facts;
use crate::decide::gate::{self, Decision, Writes};
use crate::decide::memory::Replay;
use crate::decide::merge::{self, Readiness, Step};
use crate::decide::reason::{Finding, Reason};
use crate::decide::trigger::{Kind, REPLAY_HEAD, REPLAY_PULL};
use crate::github::Failure;

/// The pauses before trying again after GitHub has failed, refused or not yet caught up.
const RETRIES_MS: [u64; 4] = [0, 500, 1500, 3000];
/// The pauses before reading back what was stored. Only a race needs more than the first.
const READ_BACKS_MS: [u64; 6] = [0, 0, 200, 500, 1500, 3000];
const POLLS: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(60);
/// The bounds on how long another gate's lock is respected while the base stands still.
const LOCK_WAITS: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(5)..=Duration::from_secs(5 * 60);
// A gate that is waiting for a stack's merge must not be taken for dead.
const _: () = assert!(LOCK_WAITS.end().as_secs() > STACK_WAIT.as_secs());
const YIELDS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(250)..=Duration::from_secs(30);

pub struct Rounds<'a> {
    pub query: Query<'a>,
    pub given: &'a Given,
    pub merge_token: Option<&'a str>,
    pub merge_wait: Duration,
    pub workflow: OwnWorkflow,
    /// A person has run this job again.
    pub is_rerun: bool,
    pub run_url: Option<String>,
    pub wake_marker: &'a str,
}

/// What a run of the gate came to.
pub struct GateResult {
    /// Absent if there is no pull request.
    pub facts: Option<Facts>,
    pub decision: Decision,
    pub merged: bool,
    pub merge_commit: Option<String>,
    pub comment_url: Option<String>,
    /// Why the decision could not be written.
    pub error: Option<Error>,
}

impl GateResult {
    pub fn new(decision: Decision) -> Self {
        Self {
            facts: None,
            decision,
            merged: false,
            merge_commit: None,
            comment_url: None,
            error: None,
        }
    }
}

enum Next {
    Stop,
    ReadBack,
    Retry,
    Poll,
    /// Decide again at once.
    Again,
    /// Decide again after a pause that grows with the time that has been spent waiting.
    Yield(Duration),
    /// One more round, to put GitHub's answer to the merge in the comment.
    Explain,
}

/// What earlier rounds have settled.
#[derive(Default)]
struct Progress {
    retried: bool,
    last_try: bool,
    out_of_time: bool,
    /// The comment's note of a merge in flight is this run's own, and that merge did not land.
    owns_merge_note: bool,
    /// The answer to a merge that must not be sent again.
    stopped: Option<Finding>,
    /// The record that was decided on. Its copy in the comment may have had output cut to fit.
    record: Option<EncodedRecord>,
    dispatch: Option<Dispatch>,
    locked_out: Option<LockedOut>,
}

/// A wait for another gate's lock on the base's tip.
struct LockedOut {
    tip: Sha,
    /// When the present holder was first seen.
    since: Instant,
    /// How many holders before it were given up on.
    abandoned: u32,
}

/// What came of asking for a replay.
enum Dispatch {
    Started(Replay),
    /// The workflow has no such trigger, or the token may not start it.
    Refused,
}

impl Rounds<'_> {
    pub fn run(&self) -> Result<GateResult> {
        let (started, mut progress) = (Instant::now(), Progress::default());
        let mut retries = RETRIES_MS.into_iter().map(Duration::from_millis);
        let mut read_backs = READ_BACKS_MS.into_iter().map(Duration::from_millis);
        let mut previous: Option<GateResult> = None;
        loop {
            let left = self.merge_wait.saturating_sub(started.elapsed());
            (progress.last_try, progress.out_of_time) = (retries.len() == 0, left.is_zero());
            let (mut result, next) = match (self.round(&mut progress), previous) {
                // Once a withdrawn acceptance has been reported, there is nothing left to report.
                (Ok((now, _)), Some(previous)) if now.decision.reason() == Reason::NotVerified => {
                    return Ok(previous);
                }
                (Ok(round), _) => round,
                (Err(error), Some(previous)) => {
                    return Ok(GateResult { error: Some(error), ..previous });
                }
                (Err(error), None) => return Err(error),
            };
            let pause = match next {
                Next::Stop => None,
                Next::Explain => {
                    if let Err(error) = self.round(&mut progress) {
                        log::warn(&format!("the comment does not say how the merge went: {error}"));
                    }
                    None
                }
                Next::ReadBack if read_backs.len() == 0 => {
                    let message = "another gate kept overwriting the status or the comment";
                    result.error = Some(Error::new(Cause::Network, message, "re-run this job"));
                    None
                }
                Next::ReadBack => read_backs.next(),
                Next::Retry => {
                    progress.retried = true;
                    retries.next()
                }
                Next::Again => Some(Duration::ZERO),
                Next::Yield(waited) => Some((waited / 2).clamp(*YIELDS.start(), *YIELDS.end())),
                Next::Poll => {
                    Some((started.elapsed() / 2).clamp(*POLLS.start(), *POLLS.end()).min(left))
                }
            };
            let Some(pause) = pause else { return Ok(result) };
            previous = Some(result);
            thread::sleep(pause);
        }
    }

    fn round(&self, progress: &mut Progress) -> Result<(GateResult, Next)> {
        let Gathered { mut facts, readiness } = self.query.gather()?;
        let given = self.given.record(Some(&facts))?;
        if let Some(foreign) = given.as_ref().filter(|given| !facts.owns(&given.record)) {
            return Err(refuse_foreign(&facts, &foreign.record.subject));
        }
        if progress.owns_merge_note {
            facts.memory.merging = None;
        }
        match (&progress.dispatch, &mut facts.memory) {
            (Some(Dispatch::Started(replay)), memory) => {
                (memory.replay, memory.cannot_dispatch) = (Some(replay.clone()), false);
            }
            (Some(Dispatch::Refused), memory) => memory.cannot_dispatch = true,
            // Whoever runs the job again has stopped waiting for the replay that was started.
            (None, memory) if self.is_rerun => {
                if let Some(replay) = &mut memory.replay {
                    replay.base = None;
                }
            }
            (None, _) => {}
        }
        let mut result = GateResult::new(gate::decide(&facts, given.as_ref())?);
        if let Some(record) = &mut result.decision.record {
            if let Some(whole) = progress.record.take().filter(|it| it.digest == record.digest) {
                *record = whole;
            }
            progress.record = Some(record.clone());
        }
        let next = match self.carry_out(&facts, readiness, progress, &mut result) {
            Ok(next) => next,
            Err(failure)
                if failure.is_forbidden()
                    && is_read_only_by_design(&facts)
                    && !result.decision.passes() =>
            {
                log::warn(
                    "this run's token is read-only, so the report is in the job summary alone",
                );
                Next::Stop
            }
            Err(failure) => {
                let next = if calls_for_another_read(&failure) { Next::Retry } else { Next::Stop };
                result.error = Some(failure.error);
                next
            }
        };
        if result.decision.finding.reason == Reason::AlreadyMerged {
            (result.merged, result.merge_commit) = (true, facts.pull.merge_commit_sha.clone());
        }
        Ok((GateResult { facts: Some(facts), ..result }, next))
    }

    fn carry_out(
        &self,
        facts: &Facts,
        readiness: Option<Result<Readiness>>,
        progress: &mut Progress,
        result: &mut GateResult,
    ) -> Result<Next, Failure> {
        let decision = &mut result.decision;
        let reports = decision.writes == Writes::StatusAndComment;
        let mut readiness = readiness
            .filter(|_| reports && decision.passes())
            .map(|ready| self.query.compare_base(facts, decision, ready?));
        if let (Some(Ok(ready)), Some(Dispatch::Refused)) = (&mut readiness, &progress.dispatch) {
            ready.refresh = ready.refresh.and(Some(Refresh::Update));
        }
        let step = readiness.as_ref().map(|ready| self.step(facts, decision, ready, progress));
        if let Some(Step::Hold(finding) | Step::Wait(finding)) = &step {
            decision.hold = Some(finding.clone());
        }
        let charge = self.given.handover(self.workflow.run).and_then(|it| charge::of(facts, it));
        let mut memory = facts.memory.clone();
        memory.keep(decision.record.as_ref());
        memory.note_accepted(facts.accepted_failures());
        if let Some(charge) = charge {
            memory.ledger.get_or_insert_with(|| charge::ledger(facts)).add(charge);
        }

        let publisher = Publisher {
            query: &self.query,
            facts,
            run_url: self.run_url.as_deref(),
            wake_marker: self.wake_marker,
        };
        if !publisher.is_stored(decision, &memory) {
            result.comment_url = publisher.publish(decision, &memory)?;
            return Ok(Next::ReadBack);
        }
        let (Some(step), Some(Ok(ready)), Some(merger)) = (step, readiness, self.merger(facts))
        else {
            result.comment_url = publisher.publish(decision, &memory)?;
            if !reports {
                publisher.store_without_report(charge)?;
            }
            return Ok(Next::Stop);
        };
        // What is about to be sent is noted first, so that a crash can neither repeat nor hide it.
        let (tip, mut _lock) = (&ready.base.tip, None);
        match &step {
            Step::Merge(_) => {
                match self.lock(&merger, tip, progress) {
                    Ok(lock) => _lock = Some(lock),
                    Err(waited) => return Ok(Next::Yield(waited)),
                }
                memory.merging = Some((facts.pull.head.sha.clone(), tip.clone()));
                progress.owns_merge_note = true;
            }
            Step::Update(_) => memory.updates += 1,
            // A second replay does no harm and a missing one stalls the change, so this one is
            // noted afterwards, by the next round.
            Step::Replay => {
                progress.dispatch = Some(self.dispatch(facts, tip)?);
                return Ok(Next::Again);
            }
            _ => {}
        }
        result.comment_url = publisher.publish(decision, &memory)?;
        let sent = match step {
            Step::Merge(commit) => merger.merge(&facts.pull, &commit, tip),
            Step::Enqueue => merger.enqueue(&facts.pull),
            Step::Update(otherwise) => merger.update(&facts.pull, otherwise),
            Step::Settle(_) => return Ok(Next::Retry),
            Step::Wait(finding) => {
                log::say(&format!("Waiting for {}", finding.detail.join(", ")));
                return Ok(Next::Poll);
            }
            Step::Replay | Step::Hold(_) => return Ok(Next::Stop),
        };
        Ok(after(sent, progress, result))
    }

    /// The next step toward a merge, given what earlier rounds have tried.
    fn step(
        &self,
        facts: &Facts,
        decision: &Decision,
        readiness: &Result<Readiness>,
        progress: &Progress,
    ) -> Step {
        let ready = match (&progress.stopped, readiness) {
            (Some(finding), _) => return Step::Hold(finding.clone()),
            (None, Err(error)) => {
                return Step::Hold(Reason::MergeRefused.with(error.sentences()));
            }
            (None, Ok(ready)) => ready,
        };
        match merge::next(facts, decision.finding.reason, ready, &self.workflow) {
            Step::Settle(finding) if progress.last_try => Step::Hold(finding),
            // One more read is enough to see whether a racing gate merged it.
            Step::Settle(finding) if progress.retried && finding.reason == Reason::MergeUnknown => {
                Step::Hold(finding)
            }
            Step::Wait(finding) if progress.out_of_time => Step::Hold(finding),
            // This is the run that was to replay it, and it has handed over no record.
            Step::Hold(finding)
                if finding.reason == Reason::Replaying
                    && matches!(facts.trigger.kind, Kind::Replay)
                    && self.given.head().is_none()
                    && progress.dispatch.is_none() =>
            {
                Step::Hold(
                    Reason::MovedBase.with(["The run that was to replay it left no record."]),
                )
            }
            // The replay that this run has just started will meet whatever the base is by then.
            Step::Replay if progress.dispatch.is_some() => Step::Hold(Reason::Replaying.into()),
            step => step,
        }
    }

    fn merger(&self, facts: &Facts) -> Option<Merger<'_>> {
        let (reader, token) = (self.query.github, self.merge_token?);
        let starts_no_workflows =
            reader.token() == token.trim() && facts.timeline.viewer == "github-actions[bot]";
        Some(Merger { reader, writer: reader.with_token(token), starts_no_workflows })
    }

    /// The lock on `tip`, or how long another gate has been holding it.
    fn lock<'m>(
        &self,
        merger: &'m Merger<'_>,
        tip: &Sha,
        progress: &mut Progress,
    ) -> Result<MergeLock<'m>, Duration> {
        let earlier = progress.locked_out.take().filter(|wait| wait.tip == *tip);
        let mut wait =
            earlier.unwrap_or(LockedOut { tip: tip.clone(), since: Instant::now(), abandoned: 0 });
        if wait.since.elapsed() > self.merge_wait.clamp(*LOCK_WAITS.start(), *LOCK_WAITS.end()) {
            (wait.since, wait.abandoned) = (Instant::now(), wait.abandoned + 1);
        }
        if let Some(lock) = MergeLock::take(&merger.writer, tip, wait.abandoned) {
            return Ok(lock);
        }
        log::say("Waiting for another gate's merge.");
        Err(progress.locked_out.insert(wait).since.elapsed())
    }

    /// Starts this workflow again, as the default branch has it.
    fn dispatch(&self, facts: &Facts, tip: &Sha) -> Result<Dispatch, Failure> {
        let (pull, head) = (&facts.pull, &facts.pull.head.sha);
        let Some(file) = self.workflow.path.as_ref().and_then(|path| path.rsplit('/').next())
        else {
            return Ok(Dispatch::Refused);
        };
        let inputs = serde_json::json!({REPLAY_PULL: pull.number.to_string(), REPLAY_HEAD: head});
        match self.query.github.dispatch(file, &pull.base.repo.default_branch, &inputs) {
            Ok(()) => {
                let earlier = facts.memory.replay.as_ref().filter(|last| last.head == *head);
                let count = earlier.map_or(0, |last| last.count) + 1;
                Ok(Dispatch::Started(Replay { head: head.clone(), base: Some(tip.clone()), count }))
            }
            Err(failure) if failure.is_forbidden() || matches!(failure.status, Some(404 | 422)) => {
                log::warn(&format!(
                    "the base has moved, and no replay could be started: {}",
                    failure.error
                ));
                Ok(Dispatch::Refused)
            }
            Err(failure) => Err(failure),
        }
    }
}

fn after(sent: Sent, progress: &mut Progress, result: &mut GateResult) -> Next {
    match sent {
        Sent::Merged(commit) => {
            (result.merged, result.merge_commit) = (true, commit);
            Next::Stop
        }
        Sent::Again(_) if !progress.last_try => Next::Retry,
        Sent::Again(finding) | Sent::Stopped(finding) => {
            progress.owns_merge_note &= finding.reason != Reason::MergeUnknown;
            (result.decision.hold, progress.stopped) = (Some(finding.clone()), Some(finding));
            Next::Explain
        }
    }
}

fn is_read_only_by_design(facts: &Facts) -> bool {
    facts.pull.is_fork() || facts.pull.is_dependabots()
}

fn refuse_foreign(facts: &Facts, subject: &Subject) -> Error {
    let theirs = match (&subject.repository, subject.pull) {
        (Some(repository), Some(pull)) => format!("pull request {pull} of {repository}"),
        _ => "no pull request".into(),
    };
    Error::input(
        format!(
            "the record is for {theirs}, not pull request {} of {}",
            facts.pull.number, facts.pull.base.repo.full_name
        ),
        "pass the `record` output of this workflow's verify job",
    )
}
