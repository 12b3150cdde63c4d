//! The gate on a pull request: read, decide, write, merge. Whatever goes unexpectedly (a racing
//! gate, a moved base, a running check) is met by another round from live state.

use std::thread;
use std::time::{Duration, Instant};

use proofrun_core::cli::log;
use proofrun_core::model::policy::MergeMethod;
use proofrun_core::model::record::Subject;
use proofrun_core::{Error, Result};

use super::gather::{Gathered, Query};
use super::merge::{Merger, Sent};
use super::publish::{Published, Publisher, Trouble};
use super::source::Given;
use crate::decide::facts::Facts;
use crate::decide::gate::{self, Decision, Writes};
use crate::decide::merge::{self, OwnWorkflow, Step};
use crate::decide::reason::{Finding, Reason};
use crate::github::join;
use crate::report::Report;

/// The pause before each further round that is not a wait for other checks.
const RETRIES_MS: [u64; 4] = [0, 500, 1500, 3000];
const POLLS: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(60);

pub struct Rounds<'a> {
    pub query: Query<'a>,
    pub given: Option<&'a Given>,
    pub merge_token: Option<&'a str>,
    pub merge_wait: Duration,
    pub workflow: OwnWorkflow,
    pub run_url: Option<String>,
    pub wake_marker: &'a str,
}

/// How things stand after a round.
pub struct Ending {
    pub facts: Option<Facts>,
    pub decision: Decision,
    /// Why a change that passed is not merged.
    pub hold: Option<Finding>,
    pub merged: bool,
    pub merge_commit: Option<String>,
    pub comment_url: Option<String>,
    /// The decision could not be written.
    pub error: Option<Error>,
}

impl Ending {
    pub fn new(decision: Decision) -> Self {
        Self {
            facts: None,
            decision,
            hold: None,
            merged: false,
            merge_commit: None,
            comment_url: None,
            error: None,
        }
    }
}

enum Next {
    Stop,
    Retry,
    Poll,
    /// One more round, to put the merge's answer in the comment.
    Explain,
}

/// What earlier rounds have settled.
#[derive(Default)]
struct Progress {
    repeated: bool,
    last_try: bool,
    out_of_time: bool,
    /// The comment's note of a merge in flight is this run's own, and that merge did not land.
    owns_intent: bool,
    /// The answer to a merge that is not to be sent again.
    stopped: Option<Finding>,
}

impl Rounds<'_> {
    pub fn run(&self) -> Result<Ending> {
        let (started, mut retries) =
            (Instant::now(), RETRIES_MS.into_iter().map(Duration::from_millis));
        let (mut progress, mut done) = (Progress::default(), None);
        loop {
            let left = self.merge_wait.saturating_sub(started.elapsed());
            (progress.last_try, progress.out_of_time) = (retries.len() == 0, left.is_zero());
            let (ending, next) = match (self.round(&mut progress), done) {
                (Ok(round), None) => round,
                // Once the merge is answered, a further round only brings the comment up to date.
                (_, Some(done)) => return Ok(done),
                (Err(error), None) => return Err(error),
            };
            let pause = match next {
                Next::Stop => None,
                Next::Explain => Some(Duration::ZERO),
                Next::Retry => retries.next(),
                Next::Poll => {
                    Some((started.elapsed() / 2).clamp(*POLLS.start(), *POLLS.end()).min(left))
                }
            };
            let Some(pause) = pause else { return Ok(ending) };
            done = (ending.merged || progress.stopped.is_some()).then_some(ending);
            progress.repeated = true;
            thread::sleep(pause);
        }
    }

    fn round(&self, progress: &mut Progress) -> Result<(Ending, Next)> {
        let Gathered { mut facts, readiness } = self.query.gather()?;
        let given = self.given.map(|given| given.sealed(Some(&facts))).transpose()?;
        if let Some(foreign) = given.as_ref().filter(|given| !facts.owns(&given.record)) {
            return Err(refuse_foreign(&facts, &foreign.record.subject));
        }
        if progress.owns_intent {
            facts.memory.merging = None;
        }
        let mut ending = Ending::new(gate::decide(&facts, given.as_ref())?);
        let decision = &ending.decision;
        let step = readiness
            .as_ref()
            .filter(|_| decision.passes() && decision.writes == Writes::StatusAndComment);
        let step = step.map(|readiness| match (&progress.stopped, readiness) {
            (Some(finding), _) => Step::Hold(finding.clone()),
            (None, Err(error)) => Step::Hold(Reason::MergeRefused.with(error.sentences())),
            (None, Ok(ready)) => {
                match merge::next(&facts, decision.finding.reason, ready, &self.workflow) {
                    Step::Settle(finding) if progress.last_try => Step::Hold(finding),
                    // One more look is enough to see whether a racing gate merged it.
                    Step::Settle(finding)
                        if progress.repeated && finding.reason == Reason::MergeUnknown =>
                    {
                        Step::Hold(finding)
                    }
                    Step::Wait(finding) if progress.out_of_time => Step::Hold(finding),
                    step => step,
                }
            }
        });
        // What is about to be sent is noted first, so that a crash can neither repeat nor hide it.
        let mut memory = facts.memory.clone();
        memory.keep(decision.record.as_ref());
        match (&step, &readiness) {
            (Some(Step::Merge), Some(Ok(ready))) => {
                memory.merging = Some((facts.pull.head.sha.clone(), ready.base.tip.clone()));
                progress.owns_intent = true;
            }
            (Some(Step::Update), _) => memory.updates += 1,
            (Some(Step::Hold(finding) | Step::Wait(finding)), _) => {
                ending.hold = Some(finding.clone())
            }
            _ => {}
        }
        let publisher = Publisher {
            github: self.query.github,
            facts: &facts,
            run_url: self.run_url.as_deref(),
            wake_marker: self.wake_marker,
        };
        let report = Report { decision, facts: Some(&facts), hold: ending.hold.as_ref() };
        let next = match publisher.publish(report, &memory) {
            Ok(published) => self.act(&publisher, &published, step, progress, &mut ending),
            Err(Trouble::Failed(failure))
                if failure.is_forbidden()
                    && is_read_only_by_design(&facts)
                    && !decision.passes() =>
            {
                log::warn(
                    "this run's token is read-only, so the report is in the job summary alone",
                );
                Next::Stop
            }
            Err(Trouble::Unsure(failure)) => {
                ending.error = Some(failure.error);
                Next::Retry
            }
            Err(Trouble::Failed(failure)) => {
                ending.error = Some(failure.error);
                Next::Stop
            }
        };
        if ending.decision.finding.reason == Reason::AlreadyMerged {
            (ending.merged, ending.merge_commit) = (true, facts.pull.merge_commit_sha.clone());
        }
        Ok((Ending { facts: Some(facts), ..ending }, next))
    }

    /// The third round trip: the merge, beside the look for a racing gate.
    fn act(
        &self,
        publisher: &Publisher<'_>,
        published: &Published,
        step: Option<Step>,
        progress: &mut Progress,
        ending: &mut Ending,
    ) -> Next {
        let (raced, sent) = thread::scope(|scope| {
            let raced = scope.spawn(|| publisher.was_raced(published));
            let sent = step.as_ref().and_then(|step| self.send(publisher.facts, step));
            (join(raced), sent)
        });
        ending.comment_url.clone_from(&published.comment_url);
        let raced = raced.unwrap_or_else(|error| {
            log::warn(&format!("could not check for a racing gate: {error}"));
            false
        });
        match (sent, step) {
            (Some(Sent::Merged(commit)), _) => {
                (ending.merged, ending.merge_commit) = (true, commit)
            }
            (Some(Sent::Again(finding)), _) if !progress.last_try => {
                ending.hold = Some(finding);
                return Next::Retry;
            }
            (Some(Sent::Again(finding) | Sent::Stopped(finding)), _) => {
                progress.owns_intent &= finding.reason != Reason::MergeUnknown;
                (ending.hold, progress.stopped) = (Some(finding.clone()), Some(finding));
                return Next::Explain;
            }
            (None, Some(Step::Settle(_))) => return Next::Retry,
            (None, Some(Step::Wait(finding))) => {
                log::say(&format!("Waiting for {}", finding.detail.join(", ")));
                return Next::Poll;
            }
            (None, _) => {}
        }
        if raced { Next::Retry } else { Next::Stop }
    }

    fn send(&self, facts: &Facts, step: &Step) -> Option<Sent> {
        let (reader, token) = (self.query.github, self.merge_token?);
        let starts_no_workflows =
            reader.token() == token.trim() && facts.timeline.viewer == "github-actions[bot]";
        let merger = Merger { reader, writer: reader.with_token(token), starts_no_workflows };
        let method =
            facts.policy.as_ref().map_or(MergeMethod::Squash, |policy| policy.merge.method);
        match step {
            Step::Merge => Some(merger.merge(&facts.pull, method)),
            Step::Enqueue => Some(merger.enqueue(&facts.pull)),
            Step::Update => Some(merger.update(&facts.pull)),
            Step::Settle(_) | Step::Wait(_) | Step::Hold(_) => None,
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
