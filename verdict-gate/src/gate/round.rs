//! One round of the gate. It reads the live state, decides, and does the first thing that is
//! missing: storing the decision, or else the next step toward a merge.

use std::thread;

use proofrun_core::cli::log;
use proofrun_core::model::Sha;
use proofrun_core::model::record::Subject;
use proofrun_core::{Error, Result};

use super::album;
use super::dispatch::{self, NoReplay};
use super::gather::Gathered;
use super::job::Job;
use super::lock::Turn;
use super::merge::{Merger, Sent};
use super::progress::Progress;
use super::publish::{Publisher, calls_for_another_read};
use super::result::GateResult;
use super::schedule::Next;
use crate::decide::accept;
use crate::decide::charge;
use crate::decide::commit::Commit;
use crate::decide::facts::Facts;
use crate::decide::gate::{self, Writes};
use crate::decide::ledger::Charge;
use crate::decide::memory::Memory;
use crate::decide::merge::{Readiness, Step};
use crate::decide::pictures;
use crate::decide::reason::Reason;
use crate::github::{Failure, join};

pub fn run(job: &Job<'_>, progress: &mut Progress) -> Result<(GateResult, Next)> {
    let Gathered { mut facts, readiness } = job.query.gather(&mut progress.answers)?;
    let given = job.given.record(Some(&facts))?;
    if let Some(foreign) = given.as_ref().filter(|given| !facts.owns(&given.record)) {
        return Err(refuse_foreign(&facts, &foreign.record.subject));
    }
    progress.correct(job, &mut facts.memory);
    let mut decision = gate::decide(&facts, given.as_ref())?;
    if let Some(record) = &mut decision.record {
        progress.restore(record);
    }
    decision.no_pictures = progress.album.clone().and_then(Result::err);
    let may_merge = decision.passes() && decision.writes == Writes::StatusAndComment;
    let readiness = readiness
        .filter(|_| may_merge)
        .map(|ready| job.query.compare_base(&facts, &decision, ready?, &mut progress.answers));

    let mut round = Round { job, progress, facts, result: GateResult::new(decision) };
    let next = round.carry_out(readiness).unwrap_or_else(|failure| round.after_failure(failure));
    let Round { facts, mut result, .. } = round;
    if result.decision.finding.reason == Reason::AlreadyMerged {
        (result.merged, result.merge_commit) = (true, facts.pull.merge_commit_sha.clone());
    }
    Ok((GateResult { facts: Some(facts), ..result }, next))
}

struct Round<'a> {
    job: &'a Job<'a>,
    progress: &'a mut Progress,
    facts: Facts,
    result: GateResult,
}

impl Round<'_> {
    /// `readiness` is absent if there is nothing to merge, or no token to merge with.
    fn carry_out(&mut self, mut readiness: Option<Result<Readiness>>) -> Result<Next, Failure> {
        let (job, passed) = (self.job, self.result.decision.finding.reason);
        let step = readiness.as_mut().map(|it| self.progress.step(job, &self.facts, passed, it));
        if let Some(Step::Hold(finding) | Step::Wait(finding)) = &step {
            self.result.decision.hold = Some(finding.clone());
        }
        let mut memory = self.memory();
        if !self.publisher().is_stored(&self.result.decision, &memory) {
            self.publish(&memory)?;
            return Ok(Next::ReadBack);
        }
        // The decision never waits for its pictures, and a merge would only delete them again.
        if !matches!(step, Some(Step::Merge(_))) && self.store_pictures() {
            return Ok(Next::ShowPictures);
        }
        let (Some(step), Some(Ok(ready)), Some(token)) = (step, readiness, job.merge_token) else {
            self.publish(&memory)?;
            if self.result.decision.writes != Writes::StatusAndComment {
                self.publisher().store_without_report(self.charge())?;
            }
            return Ok(Next::Stop);
        };
        let merger = Merger::new(job.query.github, token, &self.facts.timeline.viewer);
        let tip = &ready.base.tip;
        let sent = match step {
            Step::Merge(commit) => return self.merge(&merger, &commit, tip, memory),
            // A second replay does no harm and a missing one stalls the change. So a replay is
            // noted after it has been started, while a merge or an update is noted before.
            Step::Replay => {
                match dispatch::start_replay(job, &self.facts, tip)? {
                    Ok(replay) => self.progress.replay = Some(replay),
                    Err(no_replay) => self.progress.give_up_replay(no_replay),
                }
                self.progress.correct(job, &mut self.facts.memory);
                return self.carry_out(Some(Ok(ready)));
            }
            Step::Update(otherwise) => {
                memory.updates += 1;
                self.publish(&memory)?;
                merger.update(&self.facts.pull, otherwise)
            }
            Step::Enqueue => {
                self.publish(&memory)?;
                merger.enqueue(&self.facts.pull)
            }
            Step::Settle(_) => return self.publish(&memory).map(|()| Next::Retry),
            Step::Hold(finding) if finding.reason == Reason::Replaying => {
                return self.await_replay(&memory);
            }
            Step::Hold(_) => return self.publish(&memory).map(|()| Next::Stop),
            Step::Wait(finding) => {
                self.publish(&memory)?;
                log::say(&format!("Waiting for {}", finding.detail.join(", ")));
                return Ok(Next::WaitForChecks);
            }
        };
        Ok(self.progress.after(sent, &mut self.result))
    }

    /// Returns whether there were pictures to store.
    fn store_pictures(&mut self) -> bool {
        let (facts, decision) = (&self.facts, &self.result.decision);
        if decision.writes != Writes::StatusAndComment || self.progress.album.is_some() {
            return false;
        }
        let selection = decision.record.as_ref().and_then(|it| pictures::select(facts, &it.record));
        let Some(Ok(selection)) = selection else { return false };
        if facts.memory.album.as_ref().is_some_and(|album| album.page == selection.page) {
            return false;
        }
        let stored = album::store(self.job.query.github, facts, &selection);
        if let Err(error) = &stored {
            log::warn(&format!("the comment has no pictures: {}", error.sentences().join("; ")));
        }
        self.progress.album = Some(stored);
        true
    }

    /// Leaves the merge to the replay that `memory` notes, if that is under way. If it is not, the
    /// next round reads whatever it stored before the branch is updated.
    fn await_replay(&mut self, memory: &Memory) -> Result<Next, Failure> {
        let (job, run) = (self.job, memory.replay.as_ref().and_then(|replay| replay.run));
        let no_replay = if self.progress.replay.is_some() {
            // The note must not wait, or other gates would start replays of their own.
            thread::scope(|scope| {
                let watched = scope.spawn(|| dispatch::watch(job, run));
                self.publish(memory).and_then(|()| Ok(join(watched)?))
            })?
        } else if dispatch::is_this_run(job, &self.facts) {
            let why = "The run that was to replay it left no record.".into();
            Some(NoReplay { why, is_setup: false })
        } else {
            dispatch::watch(job, run)?
        };
        match no_replay {
            Some(no_replay) => {
                self.progress.give_up_replay(no_replay);
                return Ok(Next::WithoutReplay);
            }
            None if self.progress.replay.is_none() => self.publish(memory)?,
            None => {}
        }
        Ok(Next::Stop)
    }

    /// Takes the lock, notes the merge so that a crash can neither repeat nor hide it, and sends it.
    fn merge(
        &mut self,
        merger: &Merger<'_>,
        commit: &Commit,
        tip: &Sha,
        mut memory: Memory,
    ) -> Result<Next, Failure> {
        let sent = match self.progress.lock_wait.try_lock(&merger.writer, tip) {
            Ok(Turn::Taken(lock)) => {
                memory.merging = Some((self.facts.pull.head.sha.clone(), tip.clone()));
                self.progress.owns_merge_note = true;
                self.publish(&memory)?;
                let sent = merger.merge(&self.facts.pull, commit, tip);
                if matches!(sent, Sent::Unanswered(_)) {
                    // GitHub may still be merging onto `tip`, so no other gate may start to.
                    lock.leave();
                }
                sent
            }
            Ok(Turn::Busy(waited)) => {
                log::say("Waiting for another gate's merge.");
                return Ok(Next::WaitForLock(waited));
            }
            Err(error) => {
                self.publish(&memory)?;
                Sent::Again(Reason::MergeRefused.with(error.sentences()))
            }
        };
        Ok(self.progress.after(sent, &mut self.result))
    }

    fn after_failure(&mut self, failure: Failure) -> Next {
        let pull = &self.facts.pull;
        let is_read_only_by_design = pull.is_fork() || pull.is_dependabots();
        if failure.lacks_permission() && is_read_only_by_design && !self.result.decision.passes() {
            log::warn("this run's token is read-only, so the report is in the job summary alone");
            return Next::Stop;
        }
        let next = if calls_for_another_read(&failure) { Next::Retry } else { Next::Stop };
        self.result.error = Some(failure.error);
        next
    }

    /// What the comment should store: what it has, with this run's record and cost.
    fn memory(&self) -> Memory {
        let mut memory = self.facts.memory.clone();
        memory.keep(self.result.decision.record.as_ref());
        memory.note_accepted(accept::unlisted_failures(&self.facts));
        memory.note_abbreviated(self.facts.abbreviated());
        if let Some(charge) = self.charge() {
            memory.ledger.get_or_insert_with(|| charge::ledger(&self.facts)).add(charge);
        }
        memory
    }

    fn charge(&self) -> Option<Charge> {
        charge::of(&self.facts, self.job.given.handover(self.job.workflow.run)?)
    }

    fn publisher(&self) -> Publisher<'_> {
        Publisher { job: self.job, facts: &self.facts }
    }

    fn publish(&mut self, memory: &Memory) -> Result<(), Failure> {
        self.result.comment_url = self.publisher().publish(&self.result.decision, memory)?;
        Ok(())
    }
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
