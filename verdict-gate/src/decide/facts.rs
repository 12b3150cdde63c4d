//! What GitHub says about a pull request now. The fields are named as in its replies.

use std::collections::{HashMap, HashSet};

use proofrun_core::Result;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::{Sha, Slug};
use serde::Deserialize;

use super::command::Command;
use super::stored::Memory;
use super::trigger::{Kind, Trigger};

pub struct Facts {
    /// The verifier's name: its marker and its status.
    pub name: Slug,
    pub trigger: Trigger,
    pub pull: Pull,
    pub timeline: Timeline,
    /// The default branch's policy, or why it does not load.
    pub policy: Result<Policy>,
    /// Every changed path, with both names of a rename. `None` if GitHub cannot list them all.
    pub paths: Option<Vec<String>>,
    pub comments: Vec<Comment>,
    /// This verifier's own comments, oldest first, and what they hold.
    pub reports: Vec<Comment>,
    pub memory: Memory,
    /// Newest first, for the tested commit and any other that matters.
    pub statuses: HashMap<Sha, Vec<Status>>,
    /// Those with write access, among the people who matter.
    pub writers: HashSet<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub node_id: String,
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub state: String,
    #[serde(default)]
    pub draft: bool,
    pub merged: bool,
    pub merge_commit_sha: Option<String>,
    pub mergeable_state: String,
    pub changed_files: usize,
    pub labels: Vec<Label>,
    pub head: Head,
    pub base: Base,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Head {
    pub sha: Sha,
    /// Absent once a fork is deleted.
    pub repo: Option<Repository>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Base {
    #[serde(rename = "ref")]
    pub branch: String,
    /// May lag behind the branch.
    pub sha: Sha,
    pub repo: Repository,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Repository {
    pub id: u64,
    pub full_name: String,
    pub default_branch: String,
    pub clone_url: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub html_url: String,
    pub user: Option<User>,
    #[serde(default)]
    pub body: String,
    /// In UTC and of one width, so that times compare as text.
    pub created_at: String,
    pub updated_at: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Status {
    pub id: u64,
    pub context: String,
    pub state: String,
    pub description: Option<String>,
}

/// What only GraphQL tells.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// Who the token posts as.
    pub viewer: String,
    pub retargeted_at: Option<String>,
    pub review_decision: Option<String>,
    pub has_queue: bool,
    pub queued: bool,
    /// The merge group's commit, once the queue has built it, if the token may see it.
    pub group: Option<Sha>,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_fork(&self) -> bool {
        self.head.repo.as_ref().is_none_or(|head| head.id != self.base.repo.id)
    }

    pub fn is_by(&self, login: &str) -> bool {
        self.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(login))
    }

    pub fn is_dependabots(&self) -> bool {
        self.is_by("dependabot[bot]")
    }
}

impl Comment {
    /// The author's login, unless that is a bot.
    pub fn person(&self) -> Option<&str> {
        self.user.as_ref().filter(|user| user.kind == "User").map(|user| user.login.as_str())
    }

    /// An edited comment commands nothing: any writer can put words in another's mouth.
    pub fn command(&self) -> Option<(&str, Command)> {
        let command =
            Command::parse(&self.body)?.ok().filter(|_| self.created_at == self.updated_at)?;
        Some((self.person()?, command))
    }
}

impl Facts {
    /// The commit that this run is about: the merge group's, or else the live head.
    pub fn tested(&self) -> &Sha {
        self.trigger.group().unwrap_or(&self.pull.head.sha)
    }

    /// A status belongs to a commit, so one for another base branch needs another name.
    pub fn context(&self) -> String {
        let base = &self.pull.base;
        if base.branch == base.repo.default_branch {
            self.name.to_string()
        } else {
            format!("{}/{}", self.name, base.branch)
        }
    }

    pub fn statuses_on(&self, sha: &Sha) -> &[Status] {
        self.statuses.get(sha).map_or(&[], Vec::as_slice)
    }

    /// This verifier's statuses on a commit, newest first.
    pub fn own_statuses(&self, sha: &Sha) -> impl Iterator<Item = &Status> {
        let context = self.context();
        self.statuses_on(sha)
            .iter()
            .filter(move |status| status.context.eq_ignore_ascii_case(&context))
    }

    pub fn shows_success(&self) -> bool {
        self.own_statuses(self.tested()).next().is_some_and(|status| status.state == "success")
    }

    /// The commands of people with write access, newest first.
    pub fn commands(&self) -> impl Iterator<Item = (&Comment, &str, Command)> {
        self.comments.iter().rev().filter_map(|comment| {
            let (login, command) = comment.command()?;
            self.writers.contains(login).then_some((comment, login, command))
        })
    }

    /// Whether the event is a writer's request to verify the live head.
    pub fn verify_requested(&self) -> bool {
        let event = self.trigger.comment().map(|comment| comment.id);
        self.verify_requests().any(|comment| Some(comment.id) == event)
    }

    fn verify_requests(&self) -> impl Iterator<Item = &Comment> {
        let wanted = Command::Verify { sha: self.pull.head.sha.clone() };
        self.commands().filter(move |(.., command)| *command == wanted).map(|(comment, ..)| comment)
    }

    /// A fork's code is run only if the policy allows it and a writer has named this commit.
    pub fn may_run(&self, policy: &Policy) -> bool {
        !self.pull.is_fork() || (policy.forks && self.verify_requests().next().is_some())
    }

    /// Whether the event calls for a verification.
    pub fn is_due(&self) -> bool {
        match self.trigger.kind {
            Kind::Changed | Kind::Reopened => !self.pull.draft,
            Kind::MergeGroup { .. } | Kind::Manual => true,
            Kind::Comment(_) => self.verify_requested(),
            Kind::Other => false,
        }
    }

    /// The event is for a merge group that the queue has dropped or rebuilt.
    pub fn group_is_stale(&self) -> bool {
        let Timeline { queued, group: live, .. } = &self.timeline;
        let rebuilt = |group| live.as_ref().is_some_and(|live| live != group);
        self.trigger.group().is_some_and(|group| !queued || rebuilt(group))
    }
}
