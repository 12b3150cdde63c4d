//! Writing the status and the comment.

use std::cmp::Reverse;
use std::thread;
use std::time::Duration;

use proofrun_core::{Cause, Error};

use super::job::Job;
use crate::decide::charge;
use crate::decide::facts::Facts;
use crate::decide::gate::{Decision, Writes};
use crate::decide::ledger::Charge;
use crate::decide::memory::{self, Memory};
use crate::decide::stamp::Stamp;
use crate::github::Failure;
use crate::github::types::{Comment, NewStatus};
use crate::report::{Report, without_pictures};

/// How often the hidden lines are written before the gate gives up.
const MAX_ATTEMPTS: usize = 5;
/// A racing gate that read the comment before it was written overwrites it within about this long.
const RACE_WINDOW: Duration = Duration::from_secs(1);
const NO_VERDICT: &str = "### No verdict yet\n\nA run ended before its result could be reported. What it cost counts toward this pull request's limit.\n\n";

pub struct Publisher<'a> {
    pub job: &'a Job<'a>,
    pub facts: &'a Facts,
}

impl Publisher<'_> {
    /// Whether GitHub already has the decision's status, and one comment with its record and spend.
    /// The comment's words and its notes about merging may still differ.
    pub fn is_stored(&self, decision: &Decision, memory: &Memory) -> bool {
        let (reports, stored) = (&self.facts.reports, &self.facts.memory);
        let has_record = decision
            .record
            .as_ref()
            .is_none_or(|record| stored.records.iter().any(|it| it.digest == record.digest));
        let has_comment = reports.len() == 1 && has_record && stored.ledger == memory.ledger;
        self.new_status(decision).is_none()
            && (has_comment || decision.writes != Writes::StatusAndComment)
    }

    /// Writes what differs from what is there, and returns the comment's address.
    ///
    /// The order leaves the pull request blocked if the gate stops half-way. A pass gets its status
    /// only once its record is in the comment. A block gets its status first, and its comment even
    /// if that failed, since either one stops an older pass from being used.
    pub fn publish(&self, decision: &Decision, memory: &Memory) -> Result<Option<String>, Failure> {
        if decision.passes() {
            let url = self.comment(decision, memory)?;
            self.status(decision)?;
            Ok(url)
        } else {
            let status = self.status(decision);
            let url = self.comment(decision, memory);
            status.and(url)
        }
    }

    /// For a run that does not report in the comment, this counts its cost there and changes
    /// nothing that people see. It also removes duplicates from a closed pull request, where no
    /// later report will.
    pub fn store_without_report(&self, charge: Option<Charge>) -> Result<(), Failure> {
        let (facts, github) = (self.facts, self.job.query.github);
        let charge = charge.filter(|it| !facts.pull.merged && !charge::ledger(facts).has(it.run));
        if charge.is_none() && (facts.pull.is_open() || facts.reports.len() < 2) {
            return Ok(());
        }
        let message = "another gate kept overwriting the comment";
        let mut failure = Error::new(Cause::Network, message, "re-run this job").into();
        for _ in 0..MAX_ATTEMPTS {
            // The comment is read again just before each write, because a report that another gate
            // writes between the two would be undone.
            let comments = github.comments(facts.pull.number)?;
            let reports = self.job.query.reports_among(&comments, &facts.timeline.viewer);
            let mut memory = Memory::read(&reports);
            let is_counted =
                |it: Charge| memory.ledger.as_ref().is_some_and(|ledger| ledger.has(it.run));
            if reports.len() < 2 && charge.is_none_or(is_counted) {
                return Ok(());
            }
            memory.keep(None);
            if let Some(charge) = charge {
                memory.ledger.get_or_insert_with(|| charge::ledger(facts)).add(charge);
            }
            match self
                .write_comment(&reports, &(self.newest_words(&reports) + &self.hidden(&memory)))
            {
                Ok(_) => {}
                Err(error) if calls_for_another_read(&error) => failure = error,
                Err(error) => return Err(error),
            }
            thread::sleep(RACE_WINDOW);
        }
        Err(failure)
    }

    /// Takes the pictures out of the comment of a pull request that has closed.
    pub fn remove_pictures(&self) -> Result<(), Failure> {
        let (facts, github) = (self.facts, self.job.query.github);
        if facts.memory.album.is_none() {
            return Ok(());
        }
        let comments = github.comments(facts.pull.number)?;
        for report in self.job.query.reports_among(&comments, &facts.timeline.viewer) {
            let mut memory = Memory::read([&report]);
            if let Some(album) = memory.album.take() {
                let words = without_pictures(memory::visible_part(&report), &album);
                github.edit_comment(report.id, &(words + &self.hidden(&memory)))?;
            }
        }
        Ok(())
    }

    /// The visible part of the report that has the newest record.
    fn newest_words(&self, reports: &[Comment]) -> String {
        let created = |report| Memory::read([report]).records.first().map(|it| it.record.created);
        let newest = reports.iter().min_by_key(|report| Reverse(created(*report)));
        match newest.map(memory::visible_part) {
            Some(words) if !words.is_empty() => words.to_owned(),
            _ => format!("{}\n{NO_VERDICT}", memory::marker(&self.facts.name)),
        }
    }

    fn hidden(&self, memory: &Memory) -> String {
        format!("{memory}{}", self.job.wake_marker)
    }

    /// The status to post, unless the commit shows it already or the decision has none.
    fn new_status(&self, decision: &Decision) -> Option<NewStatus> {
        let facts = self.facts;
        let report = Report { decision, facts: Some(facts) };
        let (state, description) = (report.state(), report.description());
        let stamp = decision.record.as_ref().map(Stamp::of);
        let is_shown = facts.own_statuses(facts.tested()).next().is_some_and(|shown| {
            shown.state == state
                && shown.description.as_ref() == Some(&description)
                && Stamp::read(shown) == stamp
        });
        let stamp = stamp.map(|stamp| stamp.to_string()).unwrap_or_default();
        (decision.writes != Writes::Nothing && !is_shown).then(|| NewStatus {
            context: facts.context(),
            state,
            description,
            target_url: self.job.run_url.as_ref().unwrap_or(&facts.pull.html_url).clone() + &stamp,
        })
    }

    fn status(&self, decision: &Decision) -> Result<(), Failure> {
        if let Some(status) = self.new_status(decision) {
            self.job.query.github.post_status(self.facts.tested(), &status)?;
        }
        Ok(())
    }

    fn comment(&self, decision: &Decision, memory: &Memory) -> Result<Option<String>, Failure> {
        let facts = self.facts;
        if decision.writes != Writes::StatusAndComment {
            return Ok(facts.reports.first().map(|comment| comment.html_url.clone()));
        }
        let report = Report { decision, facts: Some(facts) };
        let body = report.comment(&memory::marker(&facts.name), &self.hidden(memory));
        self.write_comment(&facts.reports, &body).map(Some)
    }

    /// Puts `body` in the oldest of `reports`, and then deletes the others.
    ///
    /// Every gate must keep the oldest, whatever else it has read. Two gates that chose different
    /// comments to keep would each delete the other's, and leave none.
    fn write_comment(&self, reports: &[Comment], body: &str) -> Result<String, Failure> {
        let github = self.job.query.github;
        let Some((oldest, duplicates)) = reports.split_first() else {
            return Ok(github.create_comment(self.facts.pull.number, body)?.html_url);
        };
        if oldest.body != body {
            github.edit_comment(oldest.id, body)?;
        }
        for duplicate in duplicates {
            github.delete_comment(duplicate.id)?;
        }
        Ok(oldest.html_url.clone())
    }
}

/// Whether a write may have been carried out after all, or its comment has just been deleted.
pub fn calls_for_another_read(failure: &Failure) -> bool {
    failure.is_unsure() || failure.status == Some(404)
}
