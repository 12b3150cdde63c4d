//! What the person who gave a command is told.

use super::command::Command;
use super::facts::Facts;
use super::gate::{Decision, Writes};

const NOT_VERIFIED: &str = "its run left no verdict on the head. A push or another command may have \
    overtaken it, or the workflow's verify job did not run";

pub struct Acknowledgement {
    /// The id of the command's comment.
    pub comment: u64,
    /// Why the command had no effect, if it had none.
    pub refusal: Option<&'static str>,
}

/// Why the event's command has no effect, whoever gave it. It completes "because ...".
pub fn refusal(facts: &Facts) -> Option<&'static str> {
    let comment = facts.trigger.comment()?;
    let parsed = Command::parse(&comment.body)?;
    let Some(login) = writer(facts) else {
        return Some("only a person with write access may give one");
    };
    let command = match parsed {
        Ok(command) => command,
        Err(why) => return Some(why),
    };
    let is_fork = facts.pull.is_fork();
    let runs_forks = facts.policy.as_ref().is_ok_and(|policy| policy.forks);
    Some(match command {
        Command::Verify { .. } if is_fork && !runs_forks => {
            "the policy does not have `forks: true`, so a fork's change is never run"
        }
        _ if is_fork && command.commit().and_then(|it| it.whole()).is_none() => {
            "a fork's head must be named by its full SHA, all 40 digits"
        }
        _ if !facts.names_head(&command) => "it names a commit that is not the head",
        Command::Accept { .. } if !facts.may_accept(login) => {
            "the policy does not let authors accept their own pull requests"
        }
        _ if facts.commands().all(|(live, ..)| live.id != comment.id) => {
            "its comment was edited or deleted"
        }
        _ => return None,
    })
}

/// `None` unless the event is a writer's command whose comment is still there. `has_record` says
/// whether the verify job handed one over.
pub fn of(facts: &Facts, decision: &Decision, has_record: bool) -> Option<Acknowledgement> {
    let event = facts.trigger.comment()?;
    let parsed = Command::parse(&event.body)?;
    writer(facts)?;
    facts.comments.iter().find(|live| live.id == event.id)?;
    let refusal = refusal(facts).or(match parsed {
        // The job was run again, after the acceptance had led to the merge.
        Ok(Command::Accept { .. }) if facts.pull.merged => None,
        _ if !facts.pull.is_open() => Some("the pull request is closed"),
        Ok(Command::Verify { .. }) if !has_record || drops_message(facts, decision) => {
            Some(NOT_VERIFIED)
        }
        _ => None,
    });
    Some(Acknowledgement { comment: event.id, refusal })
}

/// The author of the event's comment, if that is a person with write access.
fn writer(facts: &Facts) -> Option<&str> {
    facts.trigger.comment()?.person().filter(|login| facts.writers.contains(*login))
}

/// Whether the event has a message for the agent that the report does not quote.
fn drops_message(facts: &Facts, decision: &Decision) -> bool {
    let reported = decision.record.as_ref().filter(|_| decision.writes == Writes::StatusAndComment);
    let quoted = reported.and_then(|encoded| encoded.record.message.as_ref());
    facts.message().is_some_and(|given| quoted.is_none_or(|it| it.comment != given.comment))
}
