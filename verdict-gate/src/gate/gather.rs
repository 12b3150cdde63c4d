//! Reading a pull request's live state. On the usual path that is one round trip: the reads that
//! need the head or the base branch go out beside the others, on a guess.

use std::collections::{HashMap, HashSet};
use std::thread;

use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::record::Record;
use proofrun_core::model::{Sha, Slug};
use proofrun_core::{Cause, Error, Result};

use crate::decide::command::Command;
use crate::decide::facts::{Comment, Facts, Pull};
use crate::decide::merge::{self, Readiness};
use crate::decide::stored::{self, Memory};
use crate::decide::trigger::Trigger;
use crate::github::{Files, GitHub, join, side_by_side};

/// How many people's permissions, and accepted commits' statuses, are looked up: the latest.
const MAX_LOOKUPS: usize = 30;
const MAX_READS: usize = 4;

pub struct Query<'a> {
    pub github: &'a GitHub,
    pub name: &'a Slug,
    pub trigger: &'a Trigger,
    pub number: u64,
    /// Whose comment holds the records, if not the token's own.
    pub author: Option<&'a str>,
    /// The record in hand. Without one, the stored records always matter.
    pub given: Option<&'a Record>,
    pub wants_paths: bool,
    pub wants_readiness: bool,
}

/// A failure to read what only a merge needs must not keep the verdict from being reported.
pub struct Gathered {
    pub facts: Facts,
    pub readiness: Option<Result<Readiness>>,
}

struct Guess {
    head: Option<Sha>,
    base: Option<String>,
}

impl Query<'_> {
    pub fn gather(&self) -> Result<Gathered> {
        let subject = self.given.map(|record| &record.subject);
        let named = || Some(self.trigger.comment()?.command()?.1.sha().clone());
        let mut guess = Guess {
            head: self
                .trigger
                .head
                .clone()
                .or(subject.map(|subject| subject.head.clone()))
                .or_else(named),
            base: self
                .trigger
                .base_branch
                .clone()
                .or(subject.and_then(|subject| subject.base_branch.clone())),
        };
        let mut earlier: Option<Pull> = None;
        for _ in 0..MAX_READS {
            let (mut gathered, files) = self.read(&guess)?;
            let pull = gathered.facts.pull.clone();
            // The file list names no commit. Unless it shows its own, the head is read on both sides of it.
            let steady = earlier.is_some_and(|earlier| earlier.head.sha == pull.head.sha);
            let fits = files.as_ref().is_none_or(|files| files.are_of(&pull.head.sha));
            gathered.facts.paths = files.and_then(|files| files.paths(pull.changed_files));
            let listed = !self.wants_paths || (fits && gathered.facts.paths.is_some());
            let guessed = guess.head.as_ref() == Some(&pull.head.sha)
                && guess.base.as_ref() == Some(&pull.base.branch);
            if (steady || listed) && (guessed || !self.wants_readiness) {
                self.follow_up(&mut gathered)?;
                return Ok(gathered);
            }
            guess =
                Guess { head: Some(pull.head.sha.clone()), base: Some(pull.base.branch.clone()) };
            earlier = Some(pull);
        }
        Err(Error::new(
            Cause::Network,
            "the pull request keeps changing while it is read",
            "run this again",
        ))
    }

    fn read(&self, guess: &Guess) -> Result<(Gathered, Option<Files>)> {
        let (github, number) = (self.github, self.number);
        let commenter = self
            .trigger
            .comment()
            .filter(|comment| Command::parse(&comment.body).is_some())
            .and_then(Comment::person);
        thread::scope(|scope| {
            let timeline = scope.spawn(|| github.timeline(number));
            let comments = scope.spawn(|| github.comments(number));
            let policy = scope.spawn(|| github.policy_file());
            let files = self.wants_paths.then(|| scope.spawn(|| github.files(number)));
            let statuses = guess
                .head
                .as_ref()
                .map(|head| (head.clone(), scope.spawn(|| github.statuses(head))));
            let writer = commenter.map(|login| (login, scope.spawn(|| github.can_write(login))));
            let target =
                guess.head.as_ref().zip(guess.base.as_ref()).filter(|_| self.wants_readiness);
            let readiness = target.map(|(head, base)| scope.spawn(|| self.readiness(head, base)));

            let (pull, timeline, comments) =
                (github.pull(number)?, join(timeline)?, join(comments)?);
            let author = self.author.unwrap_or(&timeline.viewer);
            let reports: Vec<_> = comments
                .iter()
                .filter(|comment| stored::is_report(comment, self.name, author))
                .cloned()
                .collect();
            let mut facts = Facts {
                name: self.name.clone(),
                trigger: self.trigger.clone(),
                policy: join(policy)?.map_or_else(
                    || Ok(Policy::default()),
                    |bytes| Policy::parse(&bytes, policy::PATH),
                ),
                paths: None,
                memory: Memory::read(&reports),
                statuses: HashMap::new(),
                writers: HashSet::new(),
                pull,
                timeline,
                comments,
                reports,
            };
            if let Ok(policy) = &facts.policy {
                proofrun_core::os::note_passed_variables(policy);
            }
            if let Some((head, statuses)) = statuses {
                facts.statuses.insert(head, join(statuses)?);
            }
            if let Some((login, writer)) = writer {
                facts.writers.extend(join(writer)?.then(|| login.to_owned()));
            }
            Ok((Gathered { facts, readiness: readiness.map(join) }, files.map(join).transpose()?))
        })
    }

    fn readiness(&self, head: &Sha, base: &str) -> Result<Readiness> {
        let github = self.github;
        thread::scope(|scope| {
            let checks = scope.spawn(|| github.check_runs(head));
            let runs = scope.spawn(|| github.workflow_runs(head));
            let rules = scope.spawn(|| github.rules(base));
            let base = scope.spawn(|| github.branch(base));
            let reviews = github.reviews(self.number)?;
            Ok(Readiness {
                reviews,
                checks: join(checks)?,
                runs: join(runs)?,
                rules: join(rules)?,
                base: join(base)?,
            })
        })
    }

    /// What the first answers show to matter: who may command or object, and other commits' statuses.
    fn follow_up(&self, Gathered { facts, readiness }: &mut Gathered) -> Result<()> {
        let commanders =
            facts.comments.iter().rev().filter_map(Comment::command).map(|(login, _)| login);
        let objectors =
            readiness.iter().flatten().flat_map(|ready| merge::objectors(&ready.reviews));
        let mut logins = latest(commanders.filter(|login| !facts.writers.contains(*login)));
        logins.extend(objectors);
        let allowed = side_by_side(&logins, |login| self.github.can_write(login))?;
        let writers: Vec<_> = logins
            .iter()
            .zip(allowed)
            .filter(|(_, allowed)| *allowed)
            .map(|(login, _)| (*login).to_owned())
            .collect();
        facts.writers.extend(writers);

        let stored = facts.memory.records.iter().map(|sealed| &sealed.record);
        let matter = self.given.is_none_or(|given| {
            stored.clone().any(|stored| stored::inherit(given, stored).is_some())
        });
        let stored = stored.filter(|_| matter).map(|record| record.subject.head.clone());
        let accepted =
            facts.commands().filter(|(.., command)| matches!(command, Command::Accept { .. }));
        let commits = [facts.tested().clone()]
            .into_iter()
            .chain(stored)
            .chain(accepted.map(|(.., command)| command.sha().clone()));
        let commits = latest(commits.filter(|sha| !facts.statuses.contains_key(sha)));
        let statuses = side_by_side(&commits, |sha| self.github.statuses(sha))?;
        facts.statuses.extend(commits.into_iter().zip(statuses));
        Ok(())
    }
}

/// The first few distinct items.
fn latest<T: Clone + Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(item.clone())).take(MAX_LOOKUPS).collect()
}
