//! Reading a pull request's live state: first the pull request, then what depends on its head.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::thread;

use proofrun_core::model::Slug;
use proofrun_core::model::policy::Policy;
use proofrun_core::{Cause, Error, Result};

use crate::decide::base;
use crate::decide::command::Command;
use crate::decide::facts::Facts;
use crate::decide::gate::Decision;
use crate::decide::memory::{self, Memory};
use crate::decide::merge::{self, Readiness};
use crate::decide::trigger::Trigger;
use crate::github::types::{Comment, Pull};
use crate::github::{GitHub, in_parallel, join};

/// Permissions are looked up for this many people, and statuses for this many commits.
const MAX_LOOKUPS: usize = 30;
const MAX_READS: usize = 4;

pub struct Query<'a> {
    pub github: &'a GitHub,
    pub name: &'a Slug,
    pub trigger: &'a Trigger,
    pub number: u64,
    /// The login whose comment holds the records, if it is not the token's own.
    pub author: Option<&'a str>,
    pub wants_paths: bool,
    pub wants_readiness: bool,
}

pub struct Gathered {
    pub facts: Facts,
    /// Only a merge needs this, so failing to read it does not stop the verdict from being reported.
    pub readiness: Option<Result<Readiness>>,
}

impl Query<'_> {
    pub fn gather(&self) -> Result<Gathered> {
        for _ in 0..MAX_READS {
            if let Some(mut gathered) = self.read_head(self.read_pull()?)? {
                self.read_people(&mut gathered)?;
                return Ok(gathered);
            }
        }
        Err(Error::new(
            Cause::Network,
            "the pull request's head kept changing while it was being read",
            "re-run this job once the pushes have stopped",
        ))
    }

    /// This verifier's own comments, oldest first.
    pub fn reports_among(&self, comments: &[Comment], viewer: &str) -> Vec<Comment> {
        let author = self.author.unwrap_or(viewer);
        comments.iter().filter(|it| memory::is_report(it, self.name, author)).cloned().collect()
    }

    fn read_pull(&self) -> Result<Facts> {
        let (github, number) = (self.github, self.number);
        thread::scope(|scope| {
            let timeline = scope.spawn(|| github.timeline(number));
            let comments = scope.spawn(|| github.comments(number));
            let policy = scope.spawn(|| self.read_policy());
            let (pull, timeline, comments) =
                (github.pull(number)?, join(timeline)?, join(comments)?);
            let reports = self.reports_among(&comments, &timeline.viewer);
            let policy = join(policy)?;
            if let Ok(policy) = &policy {
                proofrun_core::os::note_passed_variables(policy);
            }
            Ok(Facts {
                name: self.name.clone(),
                trigger: self.trigger.clone(),
                policy,
                paths: None,
                memory: Memory::read(&reports),
                statuses: HashMap::new(),
                writers: HashSet::new(),
                pull,
                timeline,
                comments,
                reports,
            })
        })
    }

    /// The outer error is GitHub's, and the inner one says why the policy does not load.
    fn read_policy(&self) -> Result<Result<Policy>> {
        let file = self.github.policy_file()?;
        let folder = if file.is_none() { self.github.policy_folder()? } else { Vec::new() };
        Ok(Policy::load(file.as_deref(), || Ok(folder)))
    }

    /// Returns `None` if the head moved while its files were being listed.
    fn read_head(&self, mut facts: Facts) -> Result<Option<Gathered>> {
        let (github, pull) = (self.github, &facts.pull);
        let stored = facts.memory.records.iter().map(|encoded| &encoded.record.subject.head);
        let commits = first_distinct([facts.tested()].into_iter().chain(stored).cloned());
        let (statuses, files, readiness) = thread::scope(|scope| {
            let files = self.wants_paths.then(|| scope.spawn(|| github.files(self.number)));
            let readiness = self.wants_readiness.then(|| scope.spawn(|| self.readiness(pull)));
            let statuses = in_parallel(&commits, |sha| github.statuses(sha));
            (statuses, files.map(join), readiness.map(join))
        });
        if let Some(files) = files.transpose()? {
            // The list is of whatever the head is now, and it does not always say which that is.
            let is_of_head = files.are_of(&pull.head.sha);
            facts.paths = files.paths(pull.changed_files);
            let is_certain = is_of_head && facts.paths.is_some();
            if !is_certain && github.pull(self.number)?.head.sha != pull.head.sha {
                return Ok(None);
            }
        }
        facts.statuses.extend(commits.into_iter().zip(statuses?));
        Ok(Some(Gathered { facts, readiness }))
    }

    fn readiness(&self, pull: &Pull) -> Result<Readiness> {
        let (github, head) = (self.github, &pull.head.sha);
        thread::scope(|scope| {
            let checks = scope.spawn(|| github.check_runs(head));
            let runs = scope.spawn(|| github.workflow_runs(head));
            let (name, repository) = (&pull.base.branch, &pull.base.repo);
            let base = scope.spawn(|| github.branch(name));
            let conventions = scope.spawn(|| github.conventions(self.number));
            // The default branch is nobody's own, even if a pull request goes from it to another.
            let below = (*name != repository.default_branch)
                .then(|| scope.spawn(|| github.pulls_from(&repository.full_name, name)));
            Ok(Readiness {
                reviews: github.reviews(self.number)?,
                checks: join(checks)?,
                runs: join(runs)?,
                base: join(base)?,
                from_base: below.map(join).transpose()?.unwrap_or_default(),
                conventions: join(conventions)?,
                refresh: None,
            })
        })
    }

    /// Completes `ready` once it is known which record stands: has the base moved since that ran?
    pub fn compare_base(
        &self,
        facts: &Facts,
        decision: &Decision,
        mut ready: Readiness,
    ) -> Result<Readiness> {
        let tested = base::tested(facts, decision).filter(|it| *it.commit != ready.base.tip);
        if let (Some(tested), Ok(policy)) = (tested, &facts.policy) {
            let since = self.github.compare(tested.commit, &ready.base.tip)?;
            ready.refresh = tested.refresh(policy, since.as_ref());
        }
        Ok(ready)
    }

    /// Finds out who may command or object, then reads the statuses of the commits they accepted.
    fn read_people(&self, Gathered { facts, readiness }: &mut Gathered) -> Result<()> {
        let event = self.trigger.comment().filter(|it| Command::parse(&it.body).is_some());
        let commands = facts.comments.iter().rev().filter_map(Command::in_comment);
        let mut logins = first_distinct(commands.map(|(login, _)| login));
        logins.extend(event.and_then(Comment::person).filter(|login| !logins.contains(login)));
        if let Some(Ok(ready)) = readiness {
            logins.extend(merge::objectors(&ready.reviews));
        }
        let allowed = in_parallel(&logins, |login| self.github.can_write(login))?;
        let writers = logins.into_iter().zip(allowed).filter(|(_, allowed)| *allowed);
        facts.writers = writers.map(|(login, _)| login.to_owned()).collect();

        let accepted = facts.commands().filter_map(|(.., command)| match command {
            Command::Accept { sha, .. } if !facts.statuses.contains_key(&sha) => Some(sha),
            _ => None,
        });
        let commits = first_distinct(accepted);
        let statuses = in_parallel(&commits, |sha| self.github.statuses(sha))?;
        facts.statuses.extend(commits.into_iter().zip(statuses));
        Ok(())
    }
}

fn first_distinct<T: Clone + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(item.clone())).take(MAX_LOOKUPS).collect()
}
