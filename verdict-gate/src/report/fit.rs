//! Keeping the comment and the job summary within GitHub's limits.

use proofrun_core::model::text;
use proofrun_core::secrets::redact;

use super::comment::next_step;
use super::evidence::Room;
use super::markdown::fence;
use super::view::Report;
use crate::decide::acknowledge;

/// GitHub's limit is in characters. A comment within this many bytes is always within it.
const MAX_COMMENT: usize = 65_536;
const MAX_SUMMARY: usize = 900_000;
const COMMENT_CUT: &str = "Some evidence was cut to fit. More is in the job summary, which the status links to, and all of it in the verify job's record file.";
const SUMMARY_CUT: &str =
    "Some evidence was cut to fit. All of it is in the verify job's record file.";

const COMMENT: Room =
    Room { findings: 256, others: 256, items: 40, script: 32_000, excerpt: 2000, whole: 0 };
const SUMMARY: Room = Room { items: 400, whole: 250_000, ..COMMENT };

impl Report<'_> {
    /// `marker` and `hidden` are HTML comments, the first and last lines.
    pub fn comment(&self, marker: &str, hidden: &str) -> String {
        let room = MAX_COMMENT.saturating_sub(marker.len() + hidden.len() + 1);
        format!("{marker}\n{}{hidden}", self.fitted(None, room, COMMENT, COMMENT_CUT))
    }

    pub fn summary(&self) -> String {
        let ignored = self.facts.and_then(acknowledge::refusal);
        let mut summary = self.fitted(ignored, MAX_SUMMARY, SUMMARY, SUMMARY_CUT);
        if let Some(record) = self.record().filter(|record| !record.denied.is_empty()) {
            summary += &format!("**Denied tool calls ({})**\n\n", record.denied.len());
            summary += &fence("text", &text::shorten(&record.denied.join("\n"), 20_000));
        }
        summary
    }

    /// The fullest report within `limit` bytes. Parts are shortened or left out whole, so a fence or
    /// a fold is never cut open.
    fn fitted(&self, ignored: Option<&str>, limit: usize, most: Room, cut: &str) -> String {
        for (attempt, room) in std::iter::successors(Some(most), less).enumerate() {
            let mut page = self.page(ignored, room);
            let has_verdict = self.record().is_some_and(|record| record.verdict().is_some());
            if attempt > 0 || (has_verdict && room.whole == 0 && page.contains(text::CUT)) {
                page += &format!("<sub>{cut}</sub>\n\n");
            }
            // Redaction can lengthen the page, but it is too slow to try on one that cannot fit.
            if page.len() <= limit
                && let page = redact::text(&page)
                && page.len() <= limit
            {
                return page.into_owned();
            }
        }
        let advice = self.advice(&self.decision.finding);
        format!("{}{}<sub>{cut}</sub>\n\n", self.heading(&advice), next_step(&advice))
    }
}

/// The next room to try. What matters least goes first, and the first finding goes last.
fn less(&room: &Room) -> Option<Room> {
    Some(match room {
        Room { whole: 1000.., .. } => Room { whole: room.whole / 8, ..room },
        Room { excerpt: 1000.., .. } => Room { excerpt: 500, whole: 0, ..room },
        Room { others: 1.., .. } => Room { others: room.others / 4, ..room },
        Room { script: 1000.., .. } => Room { script: room.script / 4, ..room },
        Room { items: 6.., .. } => Room { items: room.items / 2, ..room },
        Room { findings: 2.., .. } => Room { findings: room.findings / 2, ..room },
        Room { items: 1.., .. } => Room { items: 0, ..room },
        Room { findings: 1, .. } => Room { findings: 0, ..room },
        _ => return None,
    })
}
