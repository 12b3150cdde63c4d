//! The flags that name a change, and resolving them to commits.
//!
//! The commit that stands for a working tree is kept in proofrun's state folder until the turn
//! ends. So `git show` cannot find it, and the gate takes its record only while the same files are
//! in the working tree or in a commit.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::agent::request::Change;
use crate::cli::Switch;
use crate::cli::actions::{self, Event};
use crate::git::trusted::Trusted;
use crate::git::{Git, ObjectStore};
use crate::http;
use crate::model::Sha;
use crate::model::message::{self, Message};
use crate::os::files;
use crate::{Error, OrFail, Result};

#[derive(Args, Clone, Debug, Default)]
pub struct ChangeArgs {
    /// What the change is merged into. Default: the event's base, or the default branch
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// The commit to verify. Default: the event's head or, in a terminal, the working tree
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// A policy file to use in place of the default branch's
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Ask the agent, even where an earlier result would do
    #[arg(long, value_name = "BOOL", default_value = "false")]
    pub fresh: Switch,
    /// An earlier record, whose evidence may spare a model call
    #[arg(long, value_name = "RECORD_FILE")]
    pub previous: Option<PathBuf>,
    /// A deployment of the change, which checks get as $PREVIEW_URL
    #[arg(long, value_name = "URL")]
    pub preview_url: Option<String>,
    /// Where to write the whole record, as JSON
    #[arg(long, value_name = "FILE")]
    pub record_file: Option<PathBuf>,
    /// Where to keep what checks save in $PROOFRUN_ARTIFACTS. Default: a new temporary folder
    #[arg(long, value_name = "FOLDER")]
    pub artifacts_dir: Option<PathBuf>,

    // The rest carry plan's findings from one step of the root action to the next.
    #[arg(long, hide = true)]
    pub pull: Option<u64>,
    #[arg(long, hide = true)]
    pub base_branch: Option<String>,
    #[arg(long, hide = true)]
    pub trusted: Option<String>,
    #[arg(long, hide = true)]
    pub spent: Option<f64>,
    #[arg(long, hide = true)]
    pub estimated: Option<f64>,
    #[arg(long, hide = true)]
    pub accepted_failures: Option<String>,
    #[arg(long, hide = true)]
    pub message_file: Option<PathBuf>,
    #[arg(long, hide = true, default_value = "false")]
    pub merge_queue: Switch,
    #[arg(long, hide = true, default_value = "false")]
    pub record_is_success: Switch,
}

impl ChangeArgs {
    /// The first flag given that means nothing unless a change is being verified.
    pub fn first_given(&self) -> Option<&'static str> {
        let flags = [
            ("base", self.base.is_some()),
            ("head", self.head.is_some()),
            ("fresh", self.fresh),
            ("previous", self.previous.is_some()),
            ("preview-url", self.preview_url.is_some()),
            ("record-file", self.record_file.is_some()),
            ("artifacts-dir", self.artifacts_dir.is_some()),
        ];
        flags.iter().find(|(_, given)| *given).map(|(name, _)| *name)
    }

    /// The `--base` to store for later heads. A branch is kept by name, so that it is followed. A
    /// relative name such as `HEAD~1` is resolved now, or it would move with the change.
    pub fn lasting_base(&self, resolved: &Sha) -> Option<String> {
        let given = self.base.as_ref()?;
        let is_relative =
            given.contains(['~', '^', '@', ':']) || given.ends_with("HEAD") && !given.contains('/');
        Some(if is_relative { resolved.to_string() } else { given.clone() })
    }

    /// Checks every input, the policy included, before anything is started.
    pub fn resolve(&self, claim: Option<String>) -> Result<Change> {
        let git = Git::here()?;
        let event = Event::load()?;
        let event = event.as_ref();
        let queued_on = event.and_then(|event| event.text("/merge_group/base_sha"));
        let base_branch = self.base_branch.as_deref().or(event.and_then(Event::base_branch));
        let remote_base = base_branch.map(|name| format!("refs/remotes/origin/{name}"));
        let base = match self.base.as_deref().or(queued_on).or(remote_base.as_deref()) {
            Some(revision) => branch_or_commit(&git, revision)?,
            None => default_branch(&git, event)?,
        };
        let trusted = match (&self.trusted, event) {
            (Some(revision), _) => git.commit(revision)?,
            (None, Some(_)) => default_branch(&git, event)?,
            (None, None) => base.clone(),
        };
        let trusted = self.trust(Some((git.folder().to_owned(), trusted)))?;
        trusted.policy()?;
        if let Some(url) = &self.preview_url {
            http::origin(url)?;
        }
        let previous = self.previous.as_deref().map(files::read_record).transpose()?;
        let record_file = self.record_file.as_deref().map(writable).transpose()?;
        let (head, objects) = match self.head.as_deref().or(event.and_then(Event::head)) {
            Some(revision) => (branch_or_commit(&git, revision)?, None),
            None => {
                let store = ObjectStore::temporary()?;
                (self.snapshot(&git, &store)?, Some(store))
            }
        };
        let accepted_failures = self.accepted_failures.iter().flat_map(|ids| ids.split(','));
        Ok(Change {
            root: git.folder().to_owned(),
            head,
            base,
            trusted,
            repository: actions::repository(),
            pull: self.pull.or(event.and_then(Event::pull)),
            base_branch: base_branch.map(str::to_owned),
            merge_queue: self.merge_queue || queued_on.is_some(),
            claim,
            message: self.message_file.as_deref().map(read_message).transpose()?,
            fresh: self.fresh,
            previous,
            spent: self.spent.unwrap_or_default(),
            estimated: self.estimated.unwrap_or_default(),
            accepted_failures: accepted_failures.map(str::to_owned).collect(),
            preview: self.preview_url.as_deref().map(|url| url.trim_end_matches('/').to_owned()),
            record_file,
            artifacts_dir: self.artifacts_dir.as_deref().map(absolute).transpose()?,
            workflow_run: actions::run_id(),
            objects,
        })
    }

    /// The working tree as a commit in `store`.
    fn snapshot(&self, git: &Git, store: &ObjectStore) -> Result<Sha> {
        // A record that an earlier run left in the repository is no part of the change.
        let records = self.previous.iter().chain(&self.record_file);
        let records: Vec<_> = records.filter_map(|path| path.canonicalize().ok()).collect();
        git.clone().with_store(store)?.snapshot(&records)
    }

    /// Where the policy and personas come from when there is no change: the default branch, if any.
    pub fn trusted_by_default(&self) -> Result<Trusted> {
        let Some(git) = Git::discover() else { return self.trust(None) };
        let event = Event::load()?;
        let branch = git.default_branch(event.as_ref().and_then(Event::default_branch))?;
        self.trust(branch.map(|(_, commit)| (git.folder().to_owned(), commit)))
    }

    /// Combines `--policy` with the repository and commit to read from, if there is one.
    pub fn trust(&self, commit: Option<(PathBuf, Sha)>) -> Result<Trusted> {
        Ok(Trusted { commit, policy_file: self.policy.as_deref().map(rereadable).transpose()? })
    }
}

fn read_message(path: &Path) -> Result<Message> {
    // JSON takes up to six bytes for one of the text's.
    let json = files::read(path, 8 * message::MAX_BYTES)?;
    serde_json::from_slice(&json).or_fail(format_args!("read {}", path.display()))
}

/// Resolves a revision, or else origin's branch of that name: a runner's checkout has no `main`.
fn branch_or_commit(git: &Git, revision: &str) -> Result<Sha> {
    git.commit(revision)
        .or_else(|error| git.commit(&format!("refs/remotes/origin/{revision}")).map_err(|_| error))
}

fn default_branch(git: &Git, event: Option<&Event>) -> Result<Sha> {
    let found = git.default_branch(event.and_then(Event::default_branch))?;
    found.map(|(_, commit)| commit).ok_or_else(|| {
        Error::input(
            "the default branch is not in this repository",
            "in a terminal, name the base with `--base`; in a workflow, check out with `fetch-depth: 0`",
        )
    })
}

/// Paths are stored whole, because the worker does not share this process's current folder.
fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).or_fail(format_args!("resolve {}", path.display()))
}

/// The real path of the policy, which must be a regular file. The worker reads it again, and would
/// take a drained pipe for an empty policy.
fn rereadable(path: &Path) -> Result<PathBuf> {
    let real = path.canonicalize().ok().filter(|real| real.is_file());
    real.ok_or_else(|| {
        Error::input(
            format!("could not read {}: `--policy` needs a regular file", path.display()),
            "check the path, and save a pipe's output to a file first",
        )
    })
}

/// Checks where the record goes. Links are resolved, because the file will be replaced.
fn writable(path: &Path) -> Result<PathBuf> {
    let path = path.canonicalize().or_else(|_| absolute(path))?;
    let replaceable = !path.exists() || path.is_file();
    if replaceable && path.parent().is_some_and(Path::is_dir) {
        return Ok(path);
    }
    Err(Error::input(
        format!("`--record-file` cannot be written at {}", path.display()),
        "name a file in a folder that exists",
    ))
}
