//! Reacting to a command, and replying to one that had no effect.

use proofrun_core::cli::log;

use super::job::Job;
use crate::decide::acknowledge::{self, Acknowledgement};
use crate::decide::charge::Handover;
use crate::decide::facts::Facts;
use crate::decide::gate::Decision;
use crate::report::reply;

/// No decision depends on this, so a failure is only a warning.
pub fn send(job: &Job<'_>, facts: &Facts, decision: &Decision) {
    let handover = job.given.handover(job.workflow.run);
    let has_record = !matches!(handover, Some(Handover::Nothing { .. } | Handover::Receipt(_)));
    let Some(Acknowledgement { comment, refusal }) = acknowledge::of(facts, decision, has_record)
    else {
        return;
    };
    let github = job.query.github;
    if let Err(failure) = github.react(comment, if refusal.is_some() { "confused" } else { "+1" }) {
        log::warn(&format!("the command got no reaction: {}", failure.error));
    }
    let marker = reply::marker(comment);
    let has_reply = facts.comments.iter().any(|it| it.is_marked(&marker, &facts.timeline.viewer));
    if let Some(why) = refusal.filter(|_| !has_reply) {
        let body =
            format!("{marker}\n{}{}", reply::words(&facts.pull, comment, why), job.wake_marker);
        if let Err(failure) = github.create_comment(facts.pull.number, &body) {
            log::warn(&format!("the command got no reply: {}", failure.error));
        }
    }
}
