//! The gate on a pull request: it runs rounds until nothing is left to do.
//!
//! GitHub has no compare-and-swap, so a round that stores a decision never merges. The next round
//! reads it back, and so sees whatever a racing gate wrote meanwhile. Waiting for a running check,
//! or for another gate's merge, also means running another round.

use std::thread;

use proofrun_core::cli::log;
use proofrun_core::{Cause, Error, Result};

use super::acknowledge;
use super::album;
use super::job::Job;
use super::progress::Progress;
use super::publish::Publisher;
use super::result::GateResult;
use super::round;
use super::schedule::Next;
use crate::decide::reason::Reason;

pub fn run(job: &Job<'_>) -> Result<GateResult> {
    let result = until_done(job)?;
    // A merge by the workflow's own token starts no run for the closing.
    if let Some(facts) = result.facts.as_ref().filter(|it| result.merged || !it.pull.is_open()) {
        album::delete(job.query.github, facts);
        if let Err(failure) = (Publisher { job, facts }).remove_pictures() {
            log::warn(&format!("the comment still links to its pictures: {}", failure.error));
        }
    }
    Ok(result)
}

fn until_done(job: &Job<'_>) -> Result<GateResult> {
    let mut progress = Progress::new(job);
    let (mut result, mut next) = round::run(job, &mut progress)?;
    if let Some(facts) = &result.facts {
        acknowledge::send(job, facts, &result.decision);
    }
    while let Some(pause) = progress.schedule.pause_before(next) {
        thread::sleep(pause);
        (result, next) = match round::run(job, &mut progress) {
            // Once a withdrawn acceptance has been reported, there is nothing left to report.
            Ok((now, _)) if now.decision.reason() == Reason::NotVerified => return Ok(result),
            Ok(round) => round,
            Err(error) => return Ok(GateResult { error: Some(error), ..result }),
        };
    }
    match next {
        Next::ReadBack => {
            let message = "another gate kept overwriting the status or the comment";
            result.error = Some(Error::new(Cause::Network, message, "re-run this job"));
        }
        Next::Explain => {
            let explained = round::run(job, &mut progress);
            if let Err(error) | Ok((GateResult { error: Some(error), .. }, _)) = explained {
                log::warn(&format!("the comment does not say how the merge went: {error}"));
            }
        }
        _ => {}
    }
    Ok(result)
}
