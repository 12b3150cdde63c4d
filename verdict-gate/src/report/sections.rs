//! The parts of the comment and the job summary that show a record.

use proofrun_core::model::record::Record;
use proofrun_core::model::{text, wording};

use super::advice::Advice;
use super::evidence::{self, Row};
use super::markdown::{fence, fold, inline};
use super::view::Report;

/// How much of the evidence a page has room for.
#[derive(Clone, Copy)]
pub struct Room {
    /// How many checks are shown in full.
    pub shown: usize,
    /// The most bytes of one command's output.
    pub output: usize,
}

impl Report<'_> {
    pub(super) fn findings(&self, Room { shown, output }: Room) -> String {
        let rows = self.record().map(evidence::rows).unwrap_or_default();
        let (fault, _) =
            rows[..shown].split_at(usize::from(rows[..shown].first().is_some_and(Row::fails)));
        fault.iter().map(|row| row.detail(output)).collect()
    }

    pub(super) fn checks(&self, Room { shown, output }: Room, advice: &Advice) -> String {
        let rows = self.record().map(evidence::rows).unwrap_or_default();
        let (_, folded) =
            rows[..shown].split_at(usize::from(rows[..shown].first().is_some_and(Row::fails)));
        let mut page = String::new();
        if !rows.is_empty() {
            page += &evidence::table(&rows);
        }
        let setup = self
            .record()
            .and_then(Record::verdict)
            .map(|verdict| &verdict.setup)
            .filter(|setup| shown > 0 && !setup.trim().is_empty());
        let mut commands: String = setup
            .map(|setup| format!("<b>Setup</b>\n\n{}", fence("sh", setup)))
            .unwrap_or_default();
        commands.extend(folded.iter().map(|row| row.detail(output)));
        if let Some(replay) =
            self.replay_command().filter(|replay| advice.command.as_ref() != Some(replay))
        {
            commands += &format!(
                "To run them on your own checkout, with no key:\n\n{}",
                fence("sh", &replay)
            );
        }
        if !commands.is_empty() {
            page += &fold("Commands and output", &commands);
        }
        page
    }

    pub(super) fn footer(&self) -> String {
        let notes = self.record().into_iter().flat_map(|record| &record.notes).take(20);
        let coverage = self.record().map(wording::coverage).unwrap_or_default();
        let coverage = coverage.iter().take(10).map(|line| format!("{}\n\n", inline(line, 800)));
        let notes = notes.map(|note| format!("> {}\n\n", inline(note, 500)));
        let notes: String = coverage.chain(notes).collect();
        let mut parts = vec![format!(
            "{}: `{}`",
            self.facts.map_or("proofrun", |facts| facts.name.as_str()),
            self.decision.reason().as_str()
        )];
        parts.extend(
            self.record().into_iter().flat_map(wording::cost).map(|part| inline(&part, 80)),
        );
        let basis = self
            .record()
            .and_then(wording::basis)
            .map(|basis| format!("{basis}<br>"))
            .unwrap_or_default();
        format!("{notes}<sub>{basis}{}</sub>\n\n", parts.join(" · "))
    }
}

pub fn verdict(record: &Record, named: bool) -> String {
    let name = if named { format!("**{}.** ", wording::headline(record)) } else { String::new() };
    let summary = wording::summary(record);
    let summary = if record.verdict().is_some() { summary.into() } else { sentence(summary) };
    let mut text = format!("{name}{}\n\n", inline(&summary, 1200));
    let missing = record
        .verdict()
        .map(|verdict| &verdict.missing)
        .filter(|missing| !missing.trim().is_empty());
    text.extend(missing.map(|missing| format!("**Missing:** {}\n\n", inline(missing, 800))));
    text.extend(record.broken_policy.iter().map(|why| fence("text", &text::shorten(why, 1500))));
    text
}

/// Errors are written for a log line: in lower case, with no full stop.
pub fn sentence(clause: &str) -> String {
    let mut text = clause.trim_end().trim_end_matches('.').to_owned();
    let starts_with_word =
        text.split(' ').next().is_some_and(|word| word.bytes().all(|b| b.is_ascii_lowercase()));
    if let Some(first) = text.get_mut(..1).filter(|_| starts_with_word) {
        first.make_ascii_uppercase();
    }
    text + "."
}
