//! What GitHub says about a pull request now.

use std::collections::{HashMap, HashSet};

use proofrun_core::Result;
use proofrun_core::model::message::Message;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::{Sha, Slug};

use super::command::{Command, ShaPrefix};
use super::memory::Memory;
use super::trigger::{Kind, Trigger};
use crate::github::types::{Comment, Pull, Status, StatusState, Timeline};

pub struct Facts {
    /// The verifier's name, which its comment's marker and its status both carry.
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
    /// The statuses of the tested commit, and of stored or accepted ones, newest first.
    pub statuses: HashMap<Sha, Vec<Status>>,
    /// Those who have write access, among the people who gave a command or requested changes.
    pub writers: HashSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acceptance {
    pub by: String,
    pub sha: Sha,
    pub why: String,
    /// When it was given, by GitHub's clock.
    pub given_at: String,
}

impl Facts {
    /// The commit that this run is about: the merge group's, or else the live head.
    pub fn tested(&self) -> &Sha {
        self.trigger.group().unwrap_or(&self.pull.head.sha)
    }

    /// A status belongs to a commit, so one for another base branch needs another name. Each member
    /// of a stack has to meet the rules of the stack's base, and so uses that branch's name.
    pub fn context(&self) -> String {
        match self.pull.trunk() {
            trunk if trunk == self.pull.base.repo.default_branch => self.name.to_string(),
            trunk => format!("{}/{trunk}", self.name),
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
        self.own_statuses(self.tested())
            .next()
            .is_some_and(|status| status.state == StatusState::Success)
    }

    /// The commands of people with write access, newest first.
    pub fn commands(&self) -> impl Iterator<Item = (&Comment, &str, Command)> {
        self.comments.iter().rev().filter_map(|comment| {
            let (login, command) = Command::in_comment(comment)?;
            self.writers.contains(login).then_some((comment, login, command))
        })
    }

    /// The commit that an acceptance names. A short SHA keeps the meaning that it first had. It has
    /// none in a fork, whose owner could make another commit that starts with the same digits.
    pub fn resolve(&self, prefix: &ShaPrefix) -> Option<Sha> {
        let mut known = self.memory.abbreviated.iter().chain([&self.pull.head.sha]);
        let found = known.find(|commit| prefix.fits(commit)).filter(|_| !self.pull.is_fork());
        prefix.whole().or(found.cloned())
    }

    /// The commits that people have accepted by a short SHA, oldest first.
    pub fn abbreviated(&self) -> Vec<Sha> {
        let short = self.commands().filter_map(|(.., command)| match command {
            Command::Accept { commit, .. } if commit.whole().is_none() => self.resolve(&commit),
            _ => None,
        });
        let mut commits: Vec<_> = short.collect();
        commits.reverse();
        commits
    }

    /// Whether a command is about the live head. A fork's must be named with all its digits.
    pub fn names_head(&self, command: &Command) -> bool {
        let head = &self.pull.head.sha;
        match command {
            Command::Verify { commit, .. } if !self.pull.is_fork() => {
                commit.as_ref().is_none_or(|prefix| prefix.fits(head))
            }
            _ => command.commit().and_then(|it| self.resolve(it)).as_ref() == Some(head),
        }
    }

    /// The acceptances that stand, of any commit, newest first.
    pub fn acceptances(&self) -> impl Iterator<Item = Acceptance> {
        self.commands().filter_map(|(comment, login, command)| {
            let Command::Accept { commit, why } = command else { return None };
            let sha = self.resolve(&commit)?;
            // Against another base branch, the same commit is another patch.
            let current =
                self.timeline.retargeted_at.as_ref().is_none_or(|at| comment.created_at > *at);
            (current && self.may_accept(login)).then(|| Acceptance {
                by: login.to_owned(),
                sha,
                why,
                given_at: comment.created_at.clone(),
            })
        })
    }

    pub fn may_accept(&self, login: &str) -> bool {
        !self.pull.is_by(login)
            || self.policy.as_ref().ok().is_none_or(|policy| policy.accept.by_author)
    }

    /// Whether the event is a writer's request to verify the live head.
    pub fn verify_requested(&self) -> bool {
        self.own_request().is_some()
    }

    /// What that request says to the agent, if it says anything.
    pub fn message(&self) -> Option<Message> {
        self.own_request().filter(|message| !message.text.is_empty())
    }

    fn own_request(&self) -> Option<Message> {
        let event = self.trigger.comment()?;
        self.verify_requests().find(|request| request.comment == event.id)
    }

    fn verify_requests(&self) -> impl Iterator<Item = Message> {
        let of_head = self.commands().filter(|(.., command)| self.names_head(command));
        of_head.filter_map(|(comment, login, command)| match command {
            Command::Verify { text, .. } => {
                Some(Message { comment: comment.id, by: login.to_owned(), text })
            }
            Command::Accept { .. } => None,
        })
    }

    /// A fork's code is run only if the policy allows it and a writer has named this commit.
    pub fn may_run(&self, policy: &Policy) -> bool {
        !self.pull.is_fork() || (policy.forks && self.verify_requests().next().is_some())
    }

    /// Whether the event calls for a verification.
    pub fn is_due(&self) -> bool {
        match self.trigger.kind {
            Kind::Changed | Kind::Reopened => !self.pull.draft,
            Kind::MergeGroup { .. } | Kind::Manual | Kind::Replay => true,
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
