//! What the verify job before this gate cost, and what the pull request has cost in all.

use std::time::Duration;

use proofrun_core::model::policy::Policy;
use proofrun_core::model::receipt::Receipt;
use proofrun_core::model::record::Record;

use super::command::Command;
use super::facts::Facts;
use super::ledger::{Charge, Ledger, RunId};
use super::trigger::Kind;

/// A job that fails or is cancelled still delivers its outputs, and the root action sets a receipt
/// before it can call a model. So a job that delivers nothing has either not got that far or lost
/// its runner, and GitHub waits at least this long before it gives a runner up.
const LOST_RUNNER_DELAY: Duration = Duration::from_secs(5 * 60);

/// What the verify job handed over.
#[derive(Clone, Copy)]
pub enum Handover<'a> {
    Record(&'a Record),
    Receipt(Receipt),
    /// `now` is in milliseconds since 1970.
    Nothing {
        workflow_run: u64,
        now: u64,
    },
}

/// Returns `None` if the job cost nothing. A cost that is not known counts as the most that the
/// policy lets one run spend.
pub fn of(facts: &Facts, handover: Handover<'_>) -> Option<Charge> {
    let policy = facts.policy.as_ref().ok();
    let (run, dollars) = match handover {
        Handover::Record(record) => (RunId::Started(record.created), record.spend.dollars?),
        Handover::Receipt(Receipt { started, dollars }) => {
            let limit = || policy.cloned().unwrap_or_default().limits.dollars;
            (RunId::Started(started), dollars.unwrap_or_else(limit))
        }
        Handover::Nothing { workflow_run, now } => {
            let policy = policy.filter(|policy| may_have_reached_model(facts, policy, now))?;
            (RunId::Workflow(workflow_run), policy.limits.dollars)
        }
    };
    (dollars > 0.0).then_some(Charge { run, dollars })
}

/// This goes by the event, because the head may have moved on since the job ran.
fn may_have_reached_model(facts: &Facts, policy: &Policy, now: u64) -> bool {
    let (trigger, fork) = (&facts.trigger, facts.pull.is_fork());
    let was_due = match &trigger.kind {
        Kind::Changed | Kind::Reopened => !trigger.draft && !fork,
        Kind::MergeGroup { .. } => true,
        Kind::Comment(comment) => match Command::in_comment(comment) {
            Some((login, Command::Verify { .. })) => {
                facts.writers.contains(login) && (!fork || policy.forks)
            }
            _ => false,
        },
        Kind::Manual | Kind::Replay | Kind::Other => false,
    };
    let age = trigger.time.map(|time| Duration::from_millis(now.saturating_sub(time)));
    was_due && age.is_some_and(|age| age >= LOST_RUNNER_DELAY)
}

/// The stored ledger. A comment that has none yet starts from the total in its records.
pub fn ledger(facts: &Facts) -> Ledger {
    facts.memory.ledger.clone().unwrap_or_else(|| {
        let records = || facts.vouched_records().map(|encoded| &encoded.record);
        let total = records().map(|record| record.spend.total_dollars).fold(0.0, f64::max);
        let paid = records().filter(|record| record.spend.dollars.is_some_and(|it| it > 0.0));
        Ledger::starting_at(total, paid.map(|record| RunId::Started(record.created)))
    })
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Change, HEAD, comment, facts};
    use super::*;

    fn commented(facts: &mut Facts, login: &str, verb: &str) {
        facts.trigger.kind = Kind::Comment(comment(login, &format!("/proofrun {verb} {HEAD} why")));
    }

    #[test]
    fn a_job_that_left_nothing_counts_only_if_it_could_have_reached_the_model() {
        let cases: [(&str, Change, Option<f64>); 9] = [
            ("a push, long ago", |_| {}, Some(5.0)),
            ("a push, a minute ago", |it| it.trigger.time = Some(3_540_000), None),
            ("a draft", |it| it.trigger.draft = true, None),
            ("a fork", |it| it.pull.head.repo = None, None),
            ("a label", |it| it.trigger.kind = Kind::Other, None),
            ("a writer's verify", |it| commented(it, "maintainer", "verify"), Some(5.0)),
            ("an outsider's verify", |it| commented(it, "outsider", "verify"), None),
            ("an acceptance", |it| commented(it, "maintainer", "accept"), None),
            ("a broken policy", |it| it.policy = Policy::parse(b"nonsense: 1", "policy"), None),
        ];
        for (name, change, dollars) in cases {
            let mut facts = facts();
            change(&mut facts);
            let charge = of(&facts, Handover::Nothing { workflow_run: 1, now: 3_600_000 });
            assert_eq!(charge.map(|charge| charge.dollars), dollars, "{name}");
        }
    }
}
