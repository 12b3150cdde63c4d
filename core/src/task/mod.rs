//! A task's worktree, and whether its record still vouches for what is in it.

mod archive;
mod create;
mod hooks;
mod marker;
mod save;
mod spare;
mod worktree;

pub use archive::archive;
pub use create::{Predecessor, check_vacant, create};
pub use marker::{agent_of, restore_marker};
pub use worktree::{Head, Worktree};

use crate::agent::local::store::{Agent, Folder};
use crate::agent::request::{AgentKind, AgentOptions, Request, Settings, word};
use crate::git::trusted::Trusted;
use crate::git::{Git, ObjectStore};
use crate::model::record::Record;
use crate::model::task::Task;
use crate::model::{Sha, wording};
use crate::os::files;
use crate::secrets::scan;
use crate::{Error, Result};

/// A task's policy and personas as they are now, not as they were when it started.
pub fn trusted(task: &Task, settings: &Settings) -> Result<Trusted> {
    let tip = Git::at(&task.root).commits(&[&task.trusted])?.pop().flatten();
    let commit = Some((task.root.clone(), tip.unwrap_or_else(|| task.base.clone())));
    Ok(Trusted { commit, policy_file: settings.trusted.policy_file.clone() })
}

/// Refuses a turn that an agent with these settings cannot take.
pub fn check_request(settings: &Settings, request: &Request) -> Result<()> {
    let (message, help) = match (&settings.task, request) {
        (None, Request::Review) => ("there is nothing to send", "give `--prompt` or `--head`"),
        (None, _) => return Ok(()),
        (Some(_), Request::Verify(_)) => (
            "a task reviews its own worktree, and no other commit",
            "give `--prompt` for the writer or, to review the worktree again, only `--slug`",
        ),
        _ if settings.options.kind() == AgentKind::None => {
            ("`--agent none` cannot write a change", "choose an agent")
        }
        (Some(task), Request::Prompt(prompt)) => return task.clone().follow_up(prompt),
        (Some(_), Request::Review) => return Ok(()),
    };
    Err(Error::input(message, help))
}

/// Who reviews follows from who wrote, so with a new writer a vendor could review its own work.
pub fn check_writer(settings: &Settings, follow_up: &AgentOptions) -> Result<()> {
    let writer = settings.options.kind();
    if settings.task.is_none() || follow_up.agent.is_none_or(|agent| agent == writer) {
        return Ok(());
    }
    let message = format!("a task keeps its writer, which is {}", word(writer));
    Err(Error::input(message, "leave out `--agent`, or start another task"))
}

/// A worktree that is exactly as it was when its reviews passed.
pub struct Attested {
    pub record: Record,
    pub worktree: Worktree,
    pub head: Head,
    pub tree: Sha,
}

/// The inner error says why nothing may be committed.
pub fn attested(folder: &Folder, agent: &Agent, task: &Task) -> Result<Result<Attested>> {
    let (slug, branch) = (&task.slug, task.branch());
    let again = format!("review it again with `proofrun-queue-add --slug {slug} --wait`");
    let refuse =
        |why: &str, help: &str| Ok(Err(Error::input(format!("task `{slug}` {why}"), help)));
    if agent.ended.is_some() {
        return refuse("has ended", &format!("its work is on {branch} or refs/proofrun/saved/"));
    }
    if !agent.queue.is_empty() {
        return refuse("still has a turn to finish", &format!("wait for it, or {again}"));
    }
    let worktree = Worktree::of(task)?;
    let Some(record) = files::load::<Record>(&folder.record())? else {
        return refuse("has not been reviewed", &again);
    };
    if !record.standing().passes() {
        let why = format!("has not passed its review: {}", wording::summary(&record));
        return refuse(&why, &format!("send the writer a `--prompt`, or mend it and {again}"));
    }
    let tree = worktree.tree(&ObjectStore::temporary()?)?;
    let (head, subject) = (worktree.head()?, &record.subject);
    if head.name != format!("refs/heads/{branch}") {
        return refuse("is not on its branch", &format!("run `git switch {branch}` there"));
    }
    let changed = if record.task.as_ref().is_none_or(|it| it.hash != task.hash()) {
        "the task"
    } else if !trusted(task, &agent.settings)?.policy()?.has_hash(&subject.policy) {
        "the policy"
    } else if subject.tree.as_ref() != Some(&tree) {
        "the worktree"
    } else if head.commit != subject.base && subject.base != base_of(task, &head.commit) {
        "the branch's base"
    } else if let Some(leak) = secret_in_history(task, &subject.base, &head.commit)? {
        let why = format!("has what looks like a secret in an earlier commit: {leak}");
        return refuse(&why, &format!("run `git reset --soft {}` there", subject.base.short()));
    } else {
        return Ok(Ok(Attested { record, worktree, head, tree }));
    };
    refuse(&format!("is no longer attested: {changed} has changed since the review"), &again)
}

/// Reviews see only the tree, but the branch's earlier commits are pushed with it.
fn secret_in_history(task: &Task, base: &Sha, head: &Sha) -> Result<Option<String>> {
    if base == head {
        return Ok(None);
    }
    let (git, range) = (Git::at(&task.root), format!("{base}..{head}"));
    for commit in git.text(&["rev-list", "--min-parents=1", "--no-merges", &range])?.lines() {
        if let Some(leak) = scan::added_secrets(&git, &[&format!("{commit}^"), commit])?.pop() {
            return Ok(Some(leak));
        }
    }
    Ok(None)
}

/// Where the branch leaves the ref that it is meant for, which a rebase moves.
pub fn base_of(task: &Task, head: &Sha) -> Sha {
    let found = Git::at(&task.root).text(&["merge-base", &task.onto, head.as_str()]);
    found.and_then(|commit| commit.parse()).unwrap_or_else(|_| task.base.clone())
}
