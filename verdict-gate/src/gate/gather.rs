//! Reading a pull request's live state. Each read is sent as soon as the reads that it depends on
//! have been answered, together with all the others that can be.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::thread;

use proofrun_core::model::policy::Policy;
use proofrun_core::model::{Sha, Slug};
use proofrun_core::{Cause, Error, Result};

use crate::decide::base;
use crate::decide::command::Command;
use crate::decide::facts::Facts;
use crate::decide::gate::Decision;
use crate::decide::memory::{self, Memory};
use crate::decide::merge::{self, Readiness};
use crate::decide::trigger::Trigger;
use crate::github::types::{Comment, Comparison, Pull, Status, Timeline};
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

/// Answers that depend only on which commits were asked about. One run asks for each only once.
#[derive(Default)]
pub struct Answers {
    paths: HashMap<DiffId, Vec<String>>,
    comparisons: HashMap<(Sha, Sha), Option<Comparison>>,
}

/// What a pull request's list of files depends on.
#[derive(PartialEq, Eq, Hash)]
struct DiffId {
    head: Sha,
    base: Sha,
    base_branch: String,
    files: usize,
}

enum Paths {
    Listed(Vec<String>),
    TooMany,
    HeadMoved,
}

/// What can be read from a pull request's number alone.
struct FirstReads {
    pull: Pull,
    timeline: Timeline,
    comments: Vec<Comment>,
    policy_file: Option<Vec<u8>>,
}

impl Query<'_> {
    pub fn gather(&self, answers: &mut Answers) -> Result<Gathered> {
        for _ in 0..MAX_READS {
            if let Some(mut gathered) = self.second_reads(self.first_reads()?, answers)? {
                self.third_reads(&mut gathered)?;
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

    fn first_reads(&self) -> Result<FirstReads> {
        let (github, number) = (self.github, self.number);
        thread::scope(|scope| {
            let timeline = scope.spawn(|| github.timeline(number));
            let comments = scope.spawn(|| github.comments(number));
            let policy_file = scope.spawn(|| github.policy_file());
            Ok(FirstReads {
                pull: github.pull(number)?,
                timeline: join(timeline)?,
                comments: join(comments)?,
                policy_file: join(policy_file)?,
            })
        })
    }

    /// Reads what the first reads have named. Returns `None` if the head moved meanwhile.
    fn second_reads(&self, first: FirstReads, answers: &mut Answers) -> Result<Option<Gathered>> {
        let FirstReads { pull, timeline, mut comments, policy_file } = first;
        for comment in &mut comments {
            let version = (comment.node_id.clone(), comment.updated_at.clone());
            comment.is_known_unedited = timeline.unedited.contains(&version);
        }
        let reports = self.reports_among(&comments, &timeline.viewer);
        let memory = Memory::read(&reports);
        let tested = self.trigger.group().unwrap_or(&pull.head.sha);
        let stored = memory.records.iter().map(|encoded| &encoded.record.subject.head);
        let commits = first_distinct([tested].into_iter().chain(stored).cloned());
        let (statuses, policy, writers, paths, readiness) = thread::scope(|scope| {
            let policy = scope.spawn(|| self.load_policy(policy_file.as_deref()));
            let writers = scope.spawn(|| self.writers_among(self.commanders(&comments)));
            let paths = self.wants_paths.then(|| scope.spawn(|| self.paths(&pull, answers)));
            let readiness = self.wants_readiness.then(|| scope.spawn(|| self.readiness(&pull)));
            let statuses = self.statuses(commits);
            (statuses, join(policy), join(writers), paths.map(join), readiness.map(join))
        });
        let paths = match paths.transpose()? {
            Some(Paths::HeadMoved) => return Ok(None),
            Some(Paths::Listed(paths)) => Some(paths),
            Some(Paths::TooMany) | None => None,
        };
        let facts = Facts {
            name: self.name.clone(),
            trigger: self.trigger.clone(),
            policy: policy?,
            statuses: statuses?,
            writers: writers?,
            paths,
            memory,
            pull,
            timeline,
            comments,
            reports,
        };
        Ok(Some(Gathered { facts, readiness }))
    }

    /// Most pull requests need none of these: the permissions of those who request changes, and
    /// the statuses of accepted commits that have no stored record.
    fn third_reads(&self, Gathered { facts, readiness }: &mut Gathered) -> Result<()> {
        if let Some(Ok(ready)) = readiness {
            let asked = self.commanders(&facts.comments);
            let objectors = merge::objectors(&ready.reviews).filter(|it| !asked.contains(it));
            facts.writers.extend(self.writers_among(objectors.collect())?);
        }
        let accepted = facts.commands().filter_map(|(.., command)| match command {
            Command::Accept { commit, .. } => facts.resolve(&commit),
            Command::Verify { .. } => None,
        });
        let unread = accepted.filter(|sha| !facts.statuses.contains_key(sha));
        let statuses = self.statuses(first_distinct(unread))?;
        facts.statuses.extend(statuses);
        Ok(())
    }

    /// The outer error is GitHub's, and the inner one says why the policy does not load.
    fn load_policy(&self, file: Option<&[u8]>) -> Result<Result<Policy>> {
        let folder = if file.is_none() { self.github.policy_folder()? } else { Vec::new() };
        let policy = Policy::load(file, || Ok(folder));
        if let Ok(policy) = &policy {
            proofrun_core::os::note_passed_variables(policy);
        }
        Ok(policy)
    }

    fn paths(&self, pull: &Pull, answers: &mut Answers) -> Result<Paths> {
        let (head, base) = (&pull.head.sha, &pull.base);
        let id = DiffId {
            head: head.clone(),
            base: base.sha.clone(),
            base_branch: base.branch.clone(),
            files: pull.changed_files,
        };
        if let Some(paths) = answers.paths.get(&id) {
            return Ok(Paths::Listed(paths.clone()));
        }
        // The list is of whatever the head is now, and it does not always say which that is.
        let files = self.github.files(self.number)?;
        let (is_of_head, paths) = (files.are_of(head), files.paths(pull.changed_files));
        let is_certain = is_of_head && paths.is_some();
        if !is_certain && self.github.pull(self.number)?.head.sha != *head {
            return Ok(Paths::HeadMoved);
        }
        let Some(paths) = paths else { return Ok(Paths::TooMany) };
        if is_certain {
            answers.paths.insert(id, paths.clone());
        }
        Ok(Paths::Listed(paths))
    }

    fn statuses(&self, commits: Vec<Sha>) -> Result<HashMap<Sha, Vec<Status>>> {
        let statuses = in_parallel(&commits, |sha| self.github.statuses(sha))?;
        Ok(commits.into_iter().zip(statuses).collect())
    }

    /// The people who gave a command last, and whoever gave the event's.
    fn commanders<'c>(&'c self, comments: &'c [Comment]) -> Vec<&'c str> {
        let event = self.trigger.comment().filter(|it| Command::parse(&it.body).is_some());
        let commands = comments.iter().rev().filter_map(Command::in_comment);
        let mut logins = first_distinct(commands.map(|(login, _)| login));
        logins.extend(event.and_then(Comment::person).filter(|login| !logins.contains(login)));
        logins
    }

    fn writers_among(&self, logins: Vec<&str>) -> Result<HashSet<String>> {
        let allowed = in_parallel(&logins, |login| self.github.can_write(login))?;
        let writers = logins.into_iter().zip(allowed).filter(|(_, allowed)| *allowed);
        Ok(writers.map(|(login, _)| login.to_owned()).collect())
    }

    fn readiness(&self, pull: &Pull) -> Result<Readiness> {
        let (github, head) = (self.github, &pull.head.sha);
        thread::scope(|scope| {
            let checks = scope.spawn(|| github.check_runs(head));
            let runs = scope.spawn(|| github.workflow_runs(head));
            let (name, repository) = (&pull.base.branch, &pull.base.repo);
            let base = scope.spawn(|| github.branch(name));
            let conventions = scope.spawn(|| github.conventions(self.number));
            // A pull request from the default branch, such as a release, does not make a stack.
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
        answers: &mut Answers,
    ) -> Result<Readiness> {
        let tested = base::tested(facts, decision).filter(|it| *it.commit != ready.base.tip);
        if let (Some(tested), Ok(policy)) = (tested, &facts.policy) {
            let (from, to) = (tested.commit, &ready.base.tip);
            let since = match answers.comparisons.entry((from.clone(), to.clone())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(self.github.compare(from, to)?),
            };
            ready.refresh = tested.refresh(policy, since.as_ref());
        }
        Ok(ready)
    }
}

fn first_distinct<T: Clone + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(item.clone())).take(MAX_LOOKUPS).collect()
}
