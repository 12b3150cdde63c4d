//! Asking the writer for a change, evaluating it, and sending the findings back.

use std::time::Instant;

use proofrun_core::agent::request::Change;
use proofrun_core::agent::status::Turn;
use proofrun_core::cli::log;
use proofrun_core::evidence::{self, Reuse, Unjudged};
use proofrun_core::git::Git;
use proofrun_core::git::trusted::Trusted;
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::record::{Record, Spend, Subject};
use proofrun_core::model::task::{Attestation, Kind, Review, Task};
use proofrun_core::model::{Sha, reuse, text, wording};
use proofrun_core::os::{files, now};
use proofrun_core::secrets::redact;
use proofrun_core::task::{self, Worktree};
use proofrun_core::{Error, Result};

use super::reviewers::Reviewers;
use super::{bounds, prompts, reviewer_choice};
use crate::driver::{Budget, Limits, Payer, Question, Role, RunTool, Session};
use crate::evaluate::{Candidate, Diff, Evaluator, ReviewVerdict, subject_of};
use crate::jobs::agent::Agent;
use crate::jobs::turn;
use crate::page;
use crate::replay::Builds;
use crate::sandbox::{RunContext, RunOptions};

const PERSONA: &str = include_str!("../../../personas/writer.md");
/// How often the writer is asked in one job.
const MAX_ATTEMPTS: u32 = 3;

/// Without a prompt, the worktree is reviewed as it is, and the findings are the person's to fix.
pub fn run(agent: &Agent<'_>, task: &Task, prompt: Option<&str>) -> Result<Turn> {
    let started = now();
    let clock = Instant::now();
    let task = &match prompt {
        Some(prompt) => add_follow_up(agent, prompt)?,
        None => task.clone(),
    };
    let worktree = &Worktree::of(task)?;
    // The last turn may have been cut short.
    worktree.apply_writers_changes()?;
    let trusted = &task::trusted(task, agent.settings.trusted.policy_file.as_deref())?;
    let git = &Git::at(&task.root).with_store(agent.objects)?;
    let policy = &trusted.policy()?;
    // A fix can be shown only beside the bug, so a bug's checks always run on the base too.
    let applied = Policy { base: policy.base || task.kind == Kind::Bug, ..policy.clone() };
    let applied = applied.with_services(&agent.settings.options.services)?;
    let mode = agent.settings.options.sandbox_mode();
    let mut context = RunContext::new(Some(git), applied, mode, agent.time_limit(policy))?;
    context.name = format!("task `{}` of {}", task.slug, task.root.display());
    context.artifacts_dir = task.artifacts_dir.clone();
    // This hides the worktree even where runs can see the folder that it is in, such as `/opt`.
    context.repository.push(task.worktree.clone());
    let context = &context;
    let budget =
        &Budget::open(agent.folder.ledger(), &Spend::default(), &policy.limits, Payer::Task)?;
    let builds = Builds::default();
    let job =
        TaskJob { agent, task, worktree, git, trusted, policy, context, budget, builds, started };

    let previous = files::load(&agent.folder.record())?;
    let previous = previous.map(|record| reuse::with_current_hashes(record, policy));
    let mut record = match prompt {
        Some(_) => job.write(previous.as_ref()),
        None => job.review(previous.as_ref()),
    };
    record.time_spent = Some(context.stopwatch.read());
    turn::finish(&mut record, clock, budget, context.notes());
    if record.standing().passes() {
        let slug = &task.slug;
        log::say(&format!("Commit it with: proofrun-verdict-gate commit --slug {slug} -m MESSAGE"));
    }
    let turn = turn::of_record(record)?;
    let artifacts = context.artifacts();
    let page = turn.record.as_ref().and_then(|record| {
        let diff = Diff::of(git, &record.subject.base, &record.subject.head);
        page::write(context, record, diff.ok().as_ref())
    });
    Ok(Turn { record_file: task.record_file.clone(), artifacts, page, ..turn })
}

/// A follow-up joins the task when its turn starts, so one that is dropped from the queue never does.
fn add_follow_up(agent: &Agent<'_>, prompt: &str) -> Result<Task> {
    let gone = || Error::system("the task has gone");
    let (locked, mut stored) = agent.folder.open()?.ok_or_else(gone)?;
    let task = stored.settings.task.as_mut().ok_or_else(gone)?;
    task.follow_up(prompt)?;
    let task = task.clone();
    locked.save(&mut stored)?;
    Ok(task)
}

struct TaskJob<'a> {
    agent: &'a Agent<'a>,
    task: &'a Task,
    worktree: &'a Worktree,
    git: &'a Git,
    trusted: &'a Trusted,
    /// The policy as it is written, which is the one that a record names.
    policy: &'a Policy,
    context: &'a RunContext,
    budget: &'a Budget,
    builds: Builds,
    started: u64,
}

impl TaskJob<'_> {
    /// The record of the worktree as it is.
    fn review(&self, previous: Option<&Record>) -> Record {
        let tree = self.worktree.tree(self.agent.objects);
        let record = tree.and_then(|tree| self.evaluate(&tree, previous));
        record.unwrap_or_else(|error| self.record_error(error, previous))
    }

    /// The record of the writer's last attempt.
    fn write(&self, previous: Option<&Record>) -> Record {
        let (mut session, system) = match self.start_writer() {
            Ok(writer) => writer,
            Err(error) => return self.record_error(error, previous),
        };
        let mut last = None::<Record>;
        let mut denied = Vec::new();
        for attempt in 1..=MAX_ATTEMPTS {
            let known = last.as_ref().or(previous);
            let last_tree = last.as_ref().and_then(|record| record.subject.tree.as_ref());
            let evaluated = match self.ask(&mut session, &system, known) {
                Ok(tree) if last_tree == Some(&tree) => {
                    let note = "The writer was given these findings, and changed nothing.";
                    self.context.note(note.into());
                    break;
                }
                Ok(tree) => self.evaluate(&tree, known),
                Err(error) => Err(error),
            };
            let mut record = evaluated.unwrap_or_else(|error| self.record_error(error, known));
            denied.append(&mut record.denied);
            let record = last.insert(record);
            if !prompts::has_findings(record) {
                break;
            }
            if attempt == MAX_ATTEMPTS {
                let note = format!("The writer has had its {attempt} attempts. Send a follow-up.");
                self.context.note(note);
            } else {
                let summary = text::one_line(&redact::text(wording::summary(record)), 300);
                log::say(&format!("Sending the findings back: {summary}"));
            }
        }
        let record = last.expect("the first attempt always gives a record");
        Record { model: session.model, denied: [session.denied, denied].concat(), ..record }
    }

    /// The writer's conversation and its system prompt.
    fn start_writer(&self) -> Result<(Session<'_>, String)> {
        let Self { agent, task, policy, budget, .. } = *self;
        reviewer_choice::check_reviewers(task, &agent.settings.options, self.trusted, policy)?;
        let persona = agent.persona(self.trusted, "writer")?;
        let limits = Limits { turns: Some(budget.turn_limit(persona.max_turns)), dollars: None };
        let session =
            Session::new(&agent.options(&persona), &agent.folder.memory(), budget, limits)?;
        Ok((session, format!("{PERSONA}\n{}", persona.prompt)))
    }

    /// Gives the writer one turn, and returns the tree that it left.
    fn ask(&self, session: &mut Session<'_>, system: &str, last: Option<&Record>) -> Result<Sha> {
        session.limits.dollars = Some(self.budget.dollars_left()?);
        let last = last.map(redact::record).transpose()?;
        let prompt = &prompts::for_writer(self.task, self.policy, last.as_ref());
        let folder = &self.worktree.prepare_writers_copy()?;
        let head = &self.worktree.head()?.commit;
        let writer = self.writer();
        let writable = session.writable();
        log::say(&format!("The writer ({writer}) is working in {}", folder.display()));
        let options = RunOptions { writable: &writable, ..RunOptions::default() };
        let open = || self.context.start_in_writers_copy(folder, head, options);
        let question =
            Question { role: Role::Writer, system, prompt, schema: None, commit: Some(head) };
        let answer = session.converse(question, &RunTool::new(self.context, open), |answer| {
            Ok(Ok(text::shorten(&redact::text(answer), 2000).into_owned()))
        });
        self.worktree.apply_writers_changes()?;
        let answer = answer?;
        if !answer.trim().is_empty() {
            log::say(&format!("The writer says: {answer}"));
        }
        self.worktree.tree(self.agent.objects)
    }

    fn evaluate(&self, tree: &Sha, previous: Option<&Record>) -> Result<Record> {
        let Self { task, context, budget, .. } = *self;
        let base = task::base_of(task, &self.worktree.head()?.commit);
        // Reviewers see the commit's message, so it holds none of the writer's words.
        let head = self.git.scratch_commit(tree, &[&base], "Change under review")?;
        let mut candidate = Candidate::of(self.git, &self.change(base, head), self.policy)?;
        candidate.subject = self.under_task(candidate.subject);

        let faults = bounds::faults(task, &candidate)?;
        if !faults.is_empty() {
            let why = Unjudged::Incorrect(faults.join(" "));
            return Ok(self.unjudged(&candidate.subject, why, previous));
        }
        let reviewers = Reviewers::choose(self.agent, task, self.trusted, self.policy, &candidate)?;
        reviewers.announce(task, context);
        let evaluator = Evaluator {
            context,
            budget,
            builds: &self.builds,
            reuse: Reuse::FailuresOnly,
            started: self.started,
            agent: &self.writer(),
            accepted: &[],
            message: None,
        };
        let (record, verdicts) = evaluator.evaluate(&candidate, &reviewers.all, previous)?;
        Ok(self.attested(record, Some(&reviewers), verdicts))
    }

    fn writer(&self) -> String {
        word(self.agent.settings.options.kind())
    }

    fn change(&self, base: Sha, head: Sha) -> Change {
        Change {
            root: self.task.root.clone(),
            head,
            base,
            trusted: self.trusted.clone(),
            repository: None,
            pull: None,
            base_branch: None,
            merge_queue: false,
            claim: Some(prompts::statement(self.task)),
            message: None,
            fresh: false,
            spent: 0.0,
            estimated: 0.0,
            accepted_failures: Vec::new(),
            previous: None,
            preview: None,
            record_file: None,
            artifacts_dir: None,
            workflow_run: None,
            objects: Some(self.agent.objects.clone()),
        }
    }

    /// The task says what is right, so a failure applies for as long as the task stays the same.
    fn under_task(&self, subject: Subject) -> Subject {
        Subject { contract: self.task.hash(), ..subject }
    }

    /// The record of a job that broke before it had a tree to evaluate.
    fn record_error(&self, error: Error, previous: Option<&Record>) -> Record {
        let nothing = self.change(self.task.base.clone(), self.task.base.clone());
        let subject = self.under_task(subject_of(&nothing, self.policy));
        self.unjudged(&subject, Unjudged::Error(error), previous)
    }

    fn unjudged(&self, subject: &Subject, why: Unjudged, previous: Option<&Record>) -> Record {
        let record = evidence::unjudged(self.started, subject, why, previous);
        self.attested(Record { agent: self.writer(), ..record }, None, Vec::new())
    }

    fn attested(
        &self,
        record: Record,
        reviewers: Option<&Reviewers>,
        verdicts: Vec<ReviewVerdict>,
    ) -> Record {
        let task = self.task;
        let agent = reviewers.map_or(task.reviewer, |reviewers| reviewers.choice.reviewer);
        let reviews: Vec<_> = verdicts
            .into_iter()
            .map(|it| Review { risk: it.risk, agent, model: it.model, verdict: it.verdict })
            .collect();
        let waived = reviewers.is_some_and(|it| it.choice.waived_risk(task).is_some());
        let attestation = Attestation {
            slug: task.slug.clone(),
            kind: task.kind,
            hash: task.hash(),
            same_vendor_high_risk: waived && !reviews.is_empty(),
            reviews,
        };
        Record { task: Some(attestation), ..record }
    }
}
