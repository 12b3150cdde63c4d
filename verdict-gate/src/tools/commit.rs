//! `commit`: commit a task's attested tree, or nothing.

use std::time::Duration;

use clap::Args;
use proofrun_core::agent::StatusReader;
use proofrun_core::agent::local::Local;
use proofrun_core::cli::log::{self, Page};
use proofrun_core::cli::{Exit, Output, Outputs, Switch};
use proofrun_core::git::Git;
use proofrun_core::model::task::{TRAILER, Task};
use proofrun_core::model::{Sha, Slug, line, text};
use proofrun_core::secrets::scan;
use proofrun_core::task::Attested;
use proofrun_core::{Error, Result};

const MAX_MESSAGE: usize = 64 * 1024;
const POLL: Duration = Duration::from_millis(100);

pub const OUTPUTS: [Output; 3] = [
    Output { name: "commit", help: "The new commit" },
    Output { name: "branch", help: "The task's branch" },
    Output { name: "digest", help: "The record's digest, which the commit's trailer carries" },
];

#[derive(Args)]
pub struct Commit {
    /// The task's name
    #[arg(long)]
    slug: Slug,
    /// The commit message
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
    /// Wait for a turn that is still running. Without this, it is a refusal
    #[arg(long, value_name = "BOOL", default_value = "true")]
    wait: Switch,
}

impl Commit {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (message, slug) = (message(&self.message)?, &self.slug);
        let missing = || {
            let help = "run this in the task's repository; `status` lists its agents";
            Error::input(format!("there is no task `{slug}`"), help)
        };
        let local = Local::here()?;
        if self.wait {
            wait_for_turns(&local, slug)?;
        }
        let folder = local.folder(slug);
        // The agent's lock is held, so that no turn can start between the check and the commit.
        let (locked, mut agent) = folder.open()?.ok_or_else(missing)?;
        let task = agent.settings.task.clone().ok_or_else(missing)?;
        let attested = folder.attested(&agent, &task)?.and_then(|attested| {
            let done = Error::input(
                format!("task `{slug}` has nothing to commit: {} has its tree", task.branch()),
                "push the branch, or send the writer a follow-up",
            );
            if attested.tree == attested.head.tree { Err(done) } else { Ok(attested) }
        });
        let Ok(attested) = attested.inspect_err(log::error) else { return Ok(Exit::No) };
        // The task's policy has now been read, so the values that it passes in are known too.
        refuse_secret(&message)?;
        let (commit, digest) = commit(&task, &attested, &message)?;
        locked.save(&mut agent)?;
        outputs.set("commit", commit.as_str())?;
        outputs.set("branch", task.branch())?;
        outputs.set("digest", digest)?;
        outputs.show(&Page::plain(&format!(
            "Committed {} on {}. To open the pull request:\n  {}",
            commit.short(),
            task.branch(),
            open_pull(&task)
        )))?;
        Ok(Exit::Yes)
    }
}

/// Waits until the queue is empty, which each turn's time limit bounds. It returns at once if the
/// worker has died, because verdict-gate cannot start another.
fn wait_for_turns(local: &Local, slug: &Slug) -> Result<()> {
    let mut announced = false;
    while local
        .status(slug)?
        .is_some_and(|it| it.settings.task.is_some() && it.pending > 0 && !it.stalled)
    {
        if !std::mem::replace(&mut announced, true) {
            log::say(&format!(
                "Waiting for task `{slug}`; `status --slug {slug}` shows its progress."
            ));
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// Commits with git's plumbing commands, so that no hook can alter the tree. Returns the commit and
/// the record's digest.
fn commit(task: &Task, attested: &Attested, message: &str) -> Result<(Sha, String)> {
    let Attested { record, worktree, head, tree } = attested;
    let (git, line) = (Git::at(&task.root), line::encode(record)?);
    let id = |args: &[&str], input: &str| -> Result<Sha> {
        String::from_utf8_lossy(&git.feed(args, input.as_bytes())?).trim().parse()
    };
    let (digest, parent) = (line::digest(&line), &head.commit);
    let signs =
        git.text(&["config", "--type=bool", "--default=false", "commit.gpgSign"])? == "true";
    let sign = if signs { "--gpg-sign" } else { "--no-gpg-sign" };
    let message = format!("{message}{TRAILER}: {digest}\n");
    worktree.write_to_repository(tree)?;
    let commit = id(&["commit-tree", sign, "-p", parent.as_str(), tree.as_str()], &message)?;
    let blob = id(&["hash-object", "-w", "--stdin"], &line)?;
    worktree.save_before_commit(tree)?;
    worktree.stage(tree)?;
    let updates = format!(
        "update {} {commit} {parent}\nupdate refs/proofrun/records/{digest} {blob}\n",
        head.name
    );
    git.feed(&["update-ref", "-m", "proofrun: commit", "--stdin"], updates.as_bytes())?;
    Ok((commit, digest))
}

/// The message, up to where the trailer goes.
fn message(given: &str) -> Result<String> {
    let message = given.replace("\r\n", "\n").trim().to_owned();
    text::within(MAX_MESSAGE, message.len(), "the commit message")?;
    let claims = |line: &str| line.to_lowercase().starts_with(&TRAILER.to_lowercase());
    let fault = if message.is_empty() {
        Some("is empty".into())
    } else {
        message.lines().any(claims).then(|| format!("has a `{TRAILER}` of its own"))
    };
    if let Some(fault) = fault {
        return Err(Error::input(
            format!("the commit message {fault}"),
            "give another message with `-m`",
        ));
    }
    // Git reads trailers only from the last paragraph, so the person's own have to share it.
    let is_trailer = |line: &str| line.split_once(": ").is_some_and(|(key, _)| !key.contains(' '));
    let joins = message.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(is_trailer));
    Ok(message + if joins { "\n" } else { "\n\n" })
}

fn refuse_secret(message: &str) -> Result<()> {
    let Some(kind) = scan::credentials(message.as_bytes()).next().map(|it| it.kind) else {
        return Ok(());
    };
    let fault = format!("the commit message holds what looks like a secret ({kind})");
    Err(Error::input(fault, "give another message with `-m`"))
}

fn open_pull(task: &Task) -> String {
    let onto =
        ["refs/heads/", "refs/remotes/origin/"].iter().find_map(|it| task.onto.strip_prefix(it));
    let plain = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    let base = onto.filter(plain).map(|name| format!(" --base {name}")).unwrap_or_default();
    let branch = task.branch();
    format!("git push -u origin {branch} && gh pr create --fill --head {branch}{base}")
}
