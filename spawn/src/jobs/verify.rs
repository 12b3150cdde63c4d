//! The verify job: evaluate one change, with the agent as its only reviewer.

use std::time::Instant;

use proofrun_core::agent::request::Change;
use proofrun_core::agent::status::Turn;
use proofrun_core::cli::log;
use proofrun_core::evidence::{self, Reuse, Standard, Unjudged};
use proofrun_core::model::agent_kind::AgentKind;
use proofrun_core::model::persona::Persona;
use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::record::{Record, Subject};
use proofrun_core::model::reuse;
use proofrun_core::os::{files, now};
use proofrun_core::{Error, Result};

use super::agent::Agent;
use super::{preview, turn};
use crate::driver::{self, Budget, Payer, Role};
use crate::evaluate::{Candidate, Diff, Evaluator, Reviewer, subject_of};
use crate::page;
use crate::replay::Builds;
use crate::sandbox::RunContext;

pub fn run(agent: &Agent<'_>, change: &Change) -> Result<Turn> {
    let (started, clock, policy) = (now(), Instant::now(), change.trusted.policy()?);
    let subject = subject_of(change, &policy);
    let previous = previous_record(agent, change, &subject, &policy)?;
    let mut known = previous.as_ref().map(|record| record.spend.clone()).unwrap_or_default();
    let (spent, estimated) = change.spent_with(&agent.settings.options);
    known.total_dollars = known.total_dollars.max(spent);
    let budget = Budget::open(agent.folder.ledger(), &known, &policy.limits, Payer::PullRequest)?;
    let budget = &budget.with_estimate(estimated);

    log::say(&format!("Verifying {} on {}.", change.head.short(), change.base.short()));
    let prepared = prepare(agent, change, &policy, previous.as_ref());
    let previous = previous.as_ref();
    let name = &agent.settings.options.name();
    let verify = |(context, candidate, reviewers): &(RunContext, Candidate, Vec<Reviewer>)| {
        let evaluator = Evaluator {
            context,
            budget,
            builds: &Builds::default(),
            reuse: if change.fresh { Reuse::Nothing } else { Reuse::Anything },
            started,
            agent: name,
            accepted: &change.accepted_failures,
            message: change.message.as_ref(),
        };
        let (record, _) = evaluator.evaluate(candidate, reviewers, previous)?;
        // What was seen may be another commit's, and then it proves no failure and ends none.
        preview::confirm(change, &policy, "after the checks had run")?;
        Ok((record, context.notes(), context.artifacts()))
    };
    let subject = prepared.as_ref().map_or(&subject, |(_, candidate, _)| &candidate.subject);
    let verified = prepared.as_ref().map_err(Error::clone).and_then(verify);
    let (mut record, notes, artifacts) = verified.unwrap_or_else(|error| {
        let record = evidence::unjudged(started, subject, Unjudged::Error(error), previous);
        (Record { agent: name.clone(), ..record }, Vec::new(), None)
    });
    record.message = change.message.clone().or(record.message);
    record.time_spent = prepared.as_ref().ok().map(|(context, ..)| context.stopwatch.read());
    turn::finish(&mut record, clock, budget, notes);
    let turn = turn::of_record(record)?;
    let page = (prepared.as_ref().ok().zip(turn.record.as_ref()))
        .and_then(|((context, candidate, _), it)| page::write(context, it, Some(&candidate.diff)));
    Ok(Turn { record_file: change.record_file.clone(), artifacts, page, ..turn })
}

fn prepare(
    agent: &Agent<'_>,
    change: &Change,
    policy: &Policy,
    previous: Option<&Record>,
) -> Result<(RunContext, Candidate, Vec<Reviewer>)> {
    preview::confirm(change, policy, "before any check had run")?;
    let (git, options) = (change.git()?, &agent.settings.options);
    let diff = Diff::of(&git, &change.base, &change.head)?;
    let (limit, mode) = (agent.time_limit(policy), options.sandbox_mode());
    let with_services = policy.clone().with_services(&options.services)?;
    let mut context = RunContext::new(Some(&git), with_services, mode, limit)?;
    let is_new_tree = previous.is_none_or(|it| it.subject.tree.as_ref() != Some(&diff.tree));
    let will_run = is_new_tree && !policy.needs_no_agent(&diff.paths)?;
    let comparison = diff.comparison(change.base_branch.clone());
    let candidate = std::thread::scope(|scope| {
        // The head is checked out while the kept checks and the contract are read. An error in
        // that is met again when the checkout is asked for.
        if will_run {
            context.compare(comparison.clone());
            scope.spawn(|| context.checkout(&comparison.head));
        }
        Candidate::with_diff(diff, change, policy)
    })?;
    let is_terminal = change.repository.is_none() && change.pull.is_none();
    if is_terminal && candidate.own_policy.is_some() && change.trusted.policy_file.is_none() {
        context.note(format!(
            "The policy in force is the base's, without this change's edits. To try them, add `--policy {}`.",
            policy::PATH
        ));
    }
    context.preview = change.preview.clone();
    context.artifacts_dir = change.artifacts_dir.clone();
    context.workflow_run = change.workflow_run;
    Ok((context, candidate, verifier(agent, change)?.into_iter().collect()))
}

/// `None` under `--agent none`.
fn verifier(agent: &Agent<'_>, change: &Change) -> Result<Option<Reviewer>> {
    let (options, memory) = (&agent.settings.options, agent.folder.memory());
    if options.kind() == AgentKind::None {
        return Ok(None);
    }
    let persona = match options.murmur {
        // Murmur's prompt has the persona already.
        Some(_) => Persona::default(),
        None => agent.persona(&change.trusted, "verifier")?,
    };
    let options = agent.options(&persona);
    if change.fresh {
        // A resumed conversation would only repeat itself.
        driver::forget_conversation(&options, &memory)?;
    }
    Ok(Some(Reviewer {
        role: Role::Verifier,
        risk: None,
        options,
        system: persona.as_verifier(),
        max_turns: persona.max_turns,
        memory,
        standard: Standard::Usual,
    }))
}

/// The newer of the record that was passed in and the agent's own, if it is this pull request's. It
/// gets whatever only the older one holds.
fn previous_record(
    agent: &Agent<'_>,
    change: &Change,
    subject: &Subject,
    policy: &Policy,
) -> Result<Option<Record>> {
    let own: Option<Record> = files::load(&agent.folder.record())?;
    let (mut ours, foreign): (Vec<_>, Vec<_>) = (own.into_iter().chain(change.previous.clone()))
        .partition(|record| reuse::same_pull(&record.subject, subject));
    if !foreign.is_empty() {
        log::say(
            "An earlier record is from another repository or pull request, so it is not used.",
        );
    }
    ours.sort_by_key(|record| record.created);
    let ours = ours.into_iter().map(|record| reuse::with_current_hashes(record, policy));
    Ok(ours.reduce(|older, mut newer| {
        evidence::carry(&older, &mut newer, &change.accepted_failures);
        newer
    }))
}
