//! The verify job: reach an outcome for one change, calling the model last, and stamp the record.

pub mod brief;
pub mod diff;
pub mod examine;
mod inquiry;
pub mod stamp;

use std::time::Instant;

use proofrun_core::agent::request::Change;
use proofrun_core::agent::status::Turn;
use proofrun_core::cli::log;
use proofrun_core::git::trusted;
use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::record::{Outcome, Record, Spend, Subject};
use proofrun_core::model::reuse;
use proofrun_core::os::{files, now};
use proofrun_core::{Error, Result};

use super::Agent;
use crate::sandbox::RunContext;
use diff::{Contract, Diff};
use inquiry::Inquiry;

pub fn run(agent: &Agent<'_>, change: &Change) -> Result<Turn> {
    let (started, policy) = (Instant::now(), change.trusted.policy()?);
    let subject = Subject {
        repository: change.repository.clone(),
        pull: change.pull,
        base_branch: change.base_branch.clone(),
        merge_queue: change.merge_queue,
        head: change.head.clone(),
        base: change.base.clone(),
        tree: None,
        patch_id: None,
        policy: policy.hash(),
        contract: String::new(),
        preview: change.preview.clone(),
    };
    let previous = previous(agent, change, &subject)?;
    let previous = previous.map(|record| reuse::with_current_hashes(record, &policy));
    let unfinished = Outcome::Error(Error::system("the run did not finish"));
    let follows = previous.as_ref().map(|previous| previous.created);
    // Never earlier than the record that it follows, whatever that machine's clock said.
    let created = now().max(follows.map_or(0, |earlier| earlier + 1));
    let mut record = Record::new(created, subject, &agent.settings.options.name(), unfinished);
    record.follows = follows;
    let (ledger, before) =
        (agent.ledger()?, previous.as_ref().map(|it| it.spend.clone()).unwrap_or_default());
    record.spend = Spend {
        total_dollars: ledger
            .total_dollars
            .max(before.total_dollars)
            .max(change.spent_with(&agent.settings.options)),
        attempts: ledger.attempts.max(before.attempts),
        ..Spend::default()
    };
    record.failures =
        previous.as_ref().map(|previous| previous.failures.clone()).unwrap_or_default();

    let mut context = None;
    let outcome = inquire(agent, change, policy, previous.as_ref(), &mut record, &mut context);
    record.outcome = outcome.unwrap_or_else(Outcome::Error);
    record.notes = context.as_ref().map(RunContext::notes).unwrap_or_default();
    if let Outcome::Error(error) = &record.outcome {
        record.notes.retain(|note| Some(note) != error.help.as_ref());
    }
    record.duration_ms = started.elapsed().as_millis() as u64;
    let turn = stamp::turn(record, previous.as_ref())?;
    Ok(Turn {
        record_file: change.record_file.clone(),
        artifacts: context.and_then(|context| context.artifacts()),
        ..turn
    })
}

/// Fills in the record's facts as they are found, so that an error keeps those known by then.
fn inquire(
    agent: &Agent<'_>,
    change: &Change,
    policy: Policy,
    previous: Option<&Record>,
    record: &mut Record,
    context: &mut Option<RunContext>,
) -> Result<Outcome> {
    log::say(&format!("Verifying {} on {}.", change.head.short(), change.base.short()));
    let git = change.git()?;
    let diff = Diff::of(&git, &change.base, &change.head)?;
    let trusted = change.trusted.commit.as_ref().map_or(&change.base, |(_, commit)| commit);
    let contract = Contract::of(&diff, trusted, &policy.contract)?;
    record.subject.tree = Some(diff.tree.clone());
    record.subject.patch_id = diff.patch_id()?;
    record.subject.contract = contract.hash.clone();
    if diff
        .paths
        .iter()
        .any(|path| path.to_lowercase().starts_with(policy::PATH.trim_end_matches("yml")))
    {
        let broken = trusted::policy_in(&git, &diff.tree).err();
        record.broken_policy = broken.map(|error| error.sentences().join(". To fix it: "));
    }

    let limit = agent.time_limit(&policy);
    let context = context.insert(RunContext::new(
        Some(&git),
        policy,
        agent.settings.options.sandboxed(),
        limit,
    )?);
    (context.preview, context.artifacts_dir) =
        (change.preview.clone(), change.artifacts_dir.clone());
    if contract.trusted.as_ref().is_some_and(|(_, paths)| paths.is_empty()) {
        context.note("The policy's `contract` matches no file on the default branch.".into());
    }
    Inquiry { agent, change, context, diff: &diff, contract: &contract, previous, record }.outcome()
}

/// The newer of the record that was passed in and the agent's own, if it is this pull request's.
fn previous(agent: &Agent<'_>, change: &Change, subject: &Subject) -> Result<Option<Record>> {
    let own: Option<Record> = files::load(&agent.folder.record())?;
    let (ours, foreign): (Vec<_>, Vec<_>) = (own.into_iter().chain(change.previous.clone()))
        .partition(|record| reuse::same_pull(&record.subject, subject));
    if !foreign.is_empty() {
        log::say(
            "An earlier record is from another repository or pull request, so it is not used.",
        );
    }
    Ok(ours.into_iter().max_by_key(|record| record.created))
}
