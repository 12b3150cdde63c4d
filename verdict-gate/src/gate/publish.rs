//! Writing the status and the comment, side by side, and checking that no other gate did too.

use std::thread;

use proofrun_core::Result;

use crate::decide::facts::Facts;
use crate::decide::gate::Writes;
use crate::decide::stored::{self, Memory};
use crate::github::{Failure, GitHub, NewStatus, join, side_by_side};
use crate::report::Report;

pub struct Publisher<'a> {
    pub github: &'a GitHub,
    pub facts: &'a Facts,
    pub run_url: Option<&'a str>,
    pub wake_marker: &'a str,
}

#[derive(Default)]
pub struct Published {
    pub comment_url: Option<String>,
    /// The status that this run posted.
    status: Option<u64>,
    /// The comment that this run created.
    created: Option<u64>,
    wrote: bool,
}

pub enum Trouble {
    /// The comment may or may not be there: read again before writing again.
    Unsure(Failure),
    Failed(Failure),
}

impl Publisher<'_> {
    /// Writes only what differs from what is there.
    pub fn publish(&self, report: Report<'_>, memory: &Memory) -> Result<Published, Trouble> {
        let writes = report.decision.writes;
        let mut published = Published {
            comment_url: self.facts.reports.first().map(|comment| comment.html_url.clone()),
            ..Published::default()
        };
        let (status, comment) = thread::scope(|scope| {
            let status =
                (writes != Writes::Nothing).then(|| scope.spawn(move || self.status(report)));
            let comment = if writes == Writes::StatusAndComment {
                self.comment(report, memory, &mut published)
            } else {
                Ok(())
            };
            (status.map(join).transpose(), comment)
        });
        published.status = status.map_err(Trouble::Failed)?.flatten();
        published.wrote |= published.status.is_some();
        comment?;
        self.tidy(writes).map_err(Trouble::Failed)?;
        Ok(published)
    }

    fn status(&self, report: Report<'_>) -> Result<Option<u64>, Failure> {
        let facts = self.facts;
        let status = NewStatus {
            context: facts.context(),
            state: report.state(),
            description: report.description(),
            target_url: self.run_url.unwrap_or(&facts.pull.html_url).to_owned(),
        };
        let shown = facts.own_statuses(facts.tested()).next();
        if shown.is_some_and(|shown| {
            shown.state == status.state && shown.description.as_ref() == Some(&status.description)
        }) {
            return Ok(None);
        }
        Ok(Some(self.github.post_status(facts.tested(), &status)?.id))
    }

    fn comment(
        &self,
        report: Report<'_>,
        memory: &Memory,
        published: &mut Published,
    ) -> Result<(), Trouble> {
        let body = report
            .comment(&stored::marker(&self.facts.name), &format!("{memory}{}", self.wake_marker));
        let existing = self.facts.reports.first();
        let written = match existing {
            Some(comment) if comment.body == body => return Ok(()),
            Some(comment) => self.github.edit_comment(comment.id, &body),
            None => self.github.create_comment(self.facts.pull.number, &body),
        };
        let comment = written.map_err(|failure| {
            let unsure =
                if existing.is_some() { failure.status == Some(404) } else { failure.is_unsure() };
            if unsure { Trouble::Unsure(failure) } else { Trouble::Failed(failure) }
        })?;
        (published.comment_url, published.wrote) = (Some(comment.html_url), true);
        published.created = existing.is_none().then_some(comment.id);
        Ok(())
    }

    /// Deletes the duplicates that racing gates leave. Every gate keeps the oldest comment, which
    /// has just been given the newest record. On a closed pull request nothing was, so the one
    /// with the newest record stays.
    fn tidy(&self, writes: Writes) -> Result<(), Failure> {
        let reports = &self.facts.reports;
        let kept = match writes {
            _ if reports.len() < 2 => None,
            Writes::StatusAndComment => reports.first(),
            _ if self.facts.pull.is_open() => None,
            _ => reports.iter().max_by_key(|report| {
                Memory::read([*report]).records.first().map(|sealed| sealed.record.created)
            }),
        };
        let extras: Vec<_> =
            reports.iter().filter(|report| kept.is_some_and(|kept| kept.id != report.id)).collect();
        side_by_side(&extras, |report| self.github.delete_comment(report.id)).map(drop)
    }

    /// Whether another gate wrote between this one's reading and now. GitHub has no
    /// compare-and-swap, so each writer looks afterwards, and the last one to look sees both.
    pub fn was_raced(&self, published: &Published) -> Result<bool> {
        let facts = self.facts;
        if !published.wrote {
            return Ok(false);
        }
        thread::scope(|scope| {
            let comments =
                published.created.map(|_| scope.spawn(|| self.github.comments(facts.pull.number)));
            let known = |id| {
                published.status == Some(id)
                    || facts.own_statuses(facts.tested()).any(|status| status.id == id)
            };
            let (statuses, context) = (self.github.statuses(facts.tested())?, facts.context());
            let comments = comments.map(join).transpose()?.unwrap_or_default();
            let mut reports = comments
                .iter()
                .filter(|comment| stored::is_report(comment, &facts.name, &facts.timeline.viewer));
            Ok(statuses
                .iter()
                .any(|status| status.context.eq_ignore_ascii_case(&context) && !known(status.id))
                || reports.any(|report| Some(report.id) != published.created))
        })
    }
}
