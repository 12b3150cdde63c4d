//! Whether a person has accepted this patch.

use proofrun_core::model::Sha;

use super::command::Command;
use super::encoded::EncodedRecord;
use super::facts::{Acceptance, Facts};
use super::stamp::Stamp;

/// How the description of an accepted commit's status starts.
pub const ACCEPTED_BY: &str = "Accepted by ";

pub fn find(facts: &Facts, record: Option<&EncodedRecord>) -> Option<Acceptance> {
    facts.acceptances().find(|acceptance| covers(facts, &acceptance.sha, record))
}

/// Whether the tested commit's status rests on an acceptance, which may have been withdrawn since.
pub fn is_shown(facts: &Facts) -> bool {
    let shown = facts.own_statuses(facts.tested()).next();
    shown
        .and_then(|status| status.description.as_ref())
        .is_some_and(|it| it.starts_with(ACCEPTED_BY))
}

/// An acceptance also covers another commit with the same patch, unless that commit has a failure
/// which the accepted one did not.
fn covers(facts: &Facts, accepted: &Sha, record: Option<&EncodedRecord>) -> bool {
    if accepted == facts.tested() {
        return true;
    }
    let record = record.filter(|encoded| facts.is_for_base(&encoded.record));
    let then =
        facts.own_statuses(accepted).filter_map(Stamp::read).max_by_key(|stamp| stamp.created);
    let patch = record.and_then(|encoded| encoded.record.subject.patch_id.as_ref());
    // With no patch ids to compare, a merge group still holds the head that joined the queue.
    let same_patch = then
        .as_ref()
        .and_then(|then| then.has_patch(patch))
        .unwrap_or(*accepted == facts.pull.head.sha);
    let fails_now = record.is_some_and(|encoded| Stamp::of(encoded).failing);
    same_patch && (!fails_now || then.is_some_and(|then| then.failing))
}

/// Why the event's command had no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ignored {
    pub why: &'static str,
    /// Only a writer's command is mentioned in the gate's comment.
    pub from_writer: bool,
}

pub fn ignored(facts: &Facts) -> Option<Ignored> {
    let comment = facts.trigger.comment()?;
    let writer = comment.person().filter(|login| facts.writers.contains(*login));
    let why = match (Command::parse(&comment.body)?, writer) {
        (_, None) => "only a person with write access may give one",
        (Err(why), _) => why,
        (Ok(command), _) if command.sha() != facts.tested() => {
            "it names a commit that is not the head"
        }
        (Ok(Command::Accept { .. }), Some(login)) if !facts.may_accept(login) => {
            "the policy does not let authors accept their own pull requests"
        }
        _ if facts.commands().all(|(live, ..)| live.id != comment.id) => {
            "its comment was edited or deleted"
        }
        _ => return None,
    };
    Some(Ignored { why, from_writer: writer.is_some() })
}
