//! The task job: a writer changes a worktree, and what is found wrong with it goes back.

mod assess;
mod bounds;
pub mod flags;
mod panel;
mod purse;
mod review;
mod words;

use std::time::Instant;

use proofrun_core::agent::status::Turn;
use proofrun_core::cli::log;
use proofrun_core::git::Git;
use proofrun_core::git::trusted::Trusted;
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::persona::Persona;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::record::{Outcome, Record, Standing, Subject};
use proofrun_core::model::reuse;
use proofrun_core::model::task::{Attestation, Kind, Task};
use proofrun_core::model::{Sha, Slug, text, wording};
use proofrun_core::os::{files, now};
use proofrun_core::secrets::redact;
use proofrun_core::task::{self, Worktree};
use proofrun_core::{Error, Result};

use super::Agent;
use super::verify::diff::Diff;
use super::verify::stamp;
use crate::driver::{Question, Role, RunTool, Session};
use crate::sandbox::{CheckoutKind, RunContext};
use purse::Purse;

const PERSONA: &str = include_str!("../../../personas/writer.md");
/// How often the writer is asked in one run.
const MAX_ATTEMPTS: u32 = 3;

pub struct TaskRun<'a> {
    agent: &'a Agent<'a>,
    task: &'a Task,
    worktree: &'a Worktree,
    trusted: &'a Trusted,
    /// Of the policy as it is written.
    policy_hash: String,
    context: &'a RunContext,
    purse: Purse<'a>,
}

/// Without a prompt, the worktree is reviewed as it is, and the findings are the person's to mend.
pub fn run(agent: &Agent<'_>, task: &Task, prompt: Option<&str>) -> Result<Turn> {
    let started = Instant::now();
    let task = &prompt.map_or(Ok(task.clone()), |prompt| remember(agent, prompt))?;
    let (worktree, trusted) = (
        &Worktree::of(task)?,
        &task::trusted(task, agent.settings.trusted.policy_file.as_deref())?,
    );
    let policy = trusted.policy()?;
    let (policy_hash, limit) = (policy.hash(), agent.time_limit(&policy));
    let previous = files::load(&agent.folder.record())?;
    let previous = previous.map(|record| reuse::with_current_hashes(record, &policy));
    // A fix can be told only beside the bug.
    let policy = Policy { base: policy.base || task.kind == Kind::Bug, ..policy };
    let sandboxed = agent.settings.options.sandboxed();
    let git = Git::at(&task.root).with_store(agent.objects)?;
    let mut context = RunContext::new(Some(&git), policy, sandboxed, limit)?;
    context.lane_name = Some(format!("task `{}` of {}", task.slug, task.root.display()));
    context.artifacts_dir = task.artifacts_dir.clone();
    let (context, purse) = (&context, Purse::open(agent, &context.policy.limits)?);
    let run = TaskRun { agent, task, worktree, trusted, policy_hash, context, purse };

    let mut record = run.blank(&task.base, previous.as_ref());
    let ended = match prompt {
        Some(_) => run.write(previous.as_ref(), &mut record),
        None => worktree.tree(agent.objects).and_then(|tree| run.review(&tree, &mut record)),
    };
    record.outcome = ended.map_or_else(Outcome::Error, |()| record.outcome.clone());
    (record.spend, record.notes) = (run.purse.spend(), context.notes());
    record.duration_ms = started.elapsed().as_millis() as u64;
    let turn = stamp::turn(record, previous.as_ref())?;
    if turn.record.as_ref().is_some_and(|record| record.standing().passes()) {
        let slug = &task.slug;
        log::say(&format!("Commit it with: proofrun-verdict-gate commit --slug {slug} -m MESSAGE"));
    }
    Ok(Turn { record_file: task.record_file.clone(), artifacts: context.artifacts(), ..turn })
}

/// A follow-up joins the task when its turn starts, so one that is dropped from the queue never does.
fn remember(agent: &Agent<'_>, prompt: &str) -> Result<Task> {
    let gone = || Error::system("the task has gone");
    let (locked, mut stored) = agent.folder.open()?.ok_or_else(gone)?;
    let task = stored.settings.task.as_mut().ok_or_else(gone)?;
    task.follow_up(prompt)?;
    let task = task.clone();
    locked.save(&mut stored).map(|()| task)
}

impl TaskRun<'_> {
    /// A record of nothing yet, but the failures and refusals that `earlier` has.
    fn blank(&self, base: &Sha, earlier: Option<&Record>) -> Record {
        let (task, writer) = (self.task, word(self.agent.settings.options.kind()));
        let subject = Subject {
            repository: None,
            pull: None,
            base_branch: None,
            merge_queue: false,
            head: base.clone(),
            base: base.clone(),
            tree: None,
            patch_id: None,
            policy: self.policy_hash.clone(),
            // The task says what is right, so a failure binds for as long as that stays the same.
            contract: task.hash(),
            preview: None,
        };
        let unfinished = Outcome::Error(Error::system("the run did not finish"));
        let mut record = Record::new(now(), subject, &writer, unfinished);
        record.failures = earlier.map(|it| it.failures.clone()).unwrap_or_default();
        record.task = Some(Attestation {
            slug: task.slug.clone(),
            kind: task.kind,
            hash: task.hash(),
            same_vendor_high_risk: false,
            reviews: Vec::new(),
        });
        record
    }

    fn write(&self, previous: Option<&Record>, record: &mut Record) -> Result<()> {
        let (agent, context) = (self.agent, self.context);
        panel::check_reviewers(
            self.task,
            &agent.settings.options,
            &context.policy,
            &self.task.base,
        )?;
        let persona = self.persona()?;
        let (memory, charge) = (agent.folder.memory(), |used: &_| self.purse.charge(used));
        let mut session = Session::new(&agent.options(&persona), &memory, &charge)?;
        session.allowance = self.purse.allowance(&persona, 0.0);
        let system = format!("{PERSONA}\n{}", persona.prompt);
        let mut prompt = words::for_writer(self.task, &context.policy, previous);
        for attempt in 1..=MAX_ATTEMPTS {
            session.allowance.dollars = Some(self.purse.share(1)?);
            self.worktree.save_before_writer()?;
            let asked = self.ask(&mut session, &system, &prompt);
            self.worktree.repair_link()?;
            record.model = session.model.clone();
            record.denied.append(&mut session.denied);
            asked?;
            let tree = self.worktree.tree(agent.objects)?;
            if record.subject.tree.as_ref() == Some(&tree) {
                context.note("The writer was given these findings, and changed nothing.".into());
                break;
            }
            self.review(&tree, record)?;
            if record.standing() != Standing::Incorrect {
                break;
            }
            if attempt == MAX_ATTEMPTS {
                context.note(format!(
                    "The writer has had its {MAX_ATTEMPTS} attempts. Send a follow-up."
                ));
            } else {
                let summary = text::one_line(&redact::text(wording::summary(record)), 300);
                log::say(&format!("Sending the findings back: {summary}"));
                prompt =
                    words::for_writer(self.task, &context.policy, Some(&redact::record(record)?));
            }
        }
        Ok(())
    }

    /// The project's addition to the built-in persona.
    fn persona(&self) -> Result<Persona> {
        match &self.agent.settings.options.agent_persona {
            Some(name) => self.trusted.persona(name),
            None => Ok(self.trusted.find_persona(&Slug::nearest("writer"))?.unwrap_or_default()),
        }
    }

    fn ask(&self, session: &mut Session<'_>, system: &str, prompt: &str) -> Result<()> {
        let (folder, head) = (&self.worktree.folder, &self.worktree.head()?.commit);
        let (writer, writable) = (word(self.agent.settings.options.kind()), session.writable());
        log::say(&format!("The writer ({writer}) is working in {}", folder.display()));
        let open = || self.context.open(CheckoutKind::Worktree { folder, head }, &writable);
        let (role, commit) = (Role("writer"), Some(head));
        let question = Question { role, system, prompt, schema: None, commit };
        session.converse(question, &RunTool::new(self.context, None, open), |answer| {
            if !answer.trim().is_empty() {
                log::say(&format!(
                    "The writer says: {}",
                    text::shorten(&redact::text(answer), 2000)
                ));
            }
            Ok(Ok(()))
        })
    }

    /// Replaces `record` with one of `tree`. Its commit's message is fixed, since reviewers see it.
    fn review(&self, tree: &Sha, record: &mut Record) -> Result<()> {
        let git = Git::at(&self.task.root).with_store(self.agent.objects)?;
        let base = task::base_of(self.task, &self.worktree.head()?.commit);
        let diff =
            Diff::of(&git, &base, &git.scratch_commit(tree, &[&base], "Change under review")?)?;
        let (model, denied) = (record.model.take(), std::mem::take(&mut record.denied));
        *record = Record { model, denied, ..self.blank(&base, Some(record)) };
        let subject = &mut record.subject;
        (subject.head, subject.tree) = (diff.head.clone(), Some(tree.clone()));
        subject.patch_id = diff.patch_id()?;
        record.outcome = Outcome::Verdict(self.assess(&diff, record)?);
        Ok(())
    }
}
