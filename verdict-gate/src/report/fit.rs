//! Keeping the comment and the job summary within GitHub's limits.

use proofrun_core::model::text;
use proofrun_core::secrets::redact;

use super::comment::next_step;
use super::evidence;
use super::markdown::fence;
use super::sections::Room;
use super::view::Report;
use crate::decide::accept;

/// GitHub counts characters; bytes are the safe reading.
const MAX_COMMENT: usize = 65_536;
const MAX_SUMMARY: usize = 900_000;
const COMMENT_CUT: &str = "Some evidence was cut to fit. More is in the job summary, which the status links to, and all of it in the verify job's record file.";
const SUMMARY_CUT: &str =
    "Some evidence was cut to fit. All of it is in the verify job's record file.";

impl Report<'_> {
    /// `marker` and `hidden` are HTML comments, the first and last lines.
    pub fn comment(&self, marker: &str, hidden: &str) -> String {
        let ignored = self.facts.and_then(accept::ignored).filter(|ignored| ignored.from_writer);
        let room = MAX_COMMENT.saturating_sub(marker.len() + hidden.len() + 1);
        format!(
            "{marker}\n{}{hidden}",
            self.fitted(ignored.map(|ignored| ignored.why), room, 2000, COMMENT_CUT)
        )
    }

    pub fn summary(&self) -> String {
        let ignored = self.facts.and_then(accept::ignored).map(|ignored| ignored.why);
        let mut summary = self.fitted(ignored, MAX_SUMMARY, 250_000, SUMMARY_CUT);
        if let Some(record) = self.record().filter(|record| !record.denied.is_empty()) {
            summary += &format!("**Denied tool calls ({})**\n\n", record.denied.len());
            summary += &fence("text", &text::shorten(&record.denied.join("\n"), 20_000));
        }
        summary
    }

    /// The fullest report within `room` bytes. Output is shortened first, then whole checks are
    /// left out, so a fence or a fold is never cut open.
    fn fitted(&self, ignored: Option<&str>, room: usize, output: usize, cut: &str) -> String {
        let rows = self.record().map(evidence::rows).unwrap_or_default();
        let shorter = [output, output / 4, output / 16].map(|output| (rows.len(), output));
        let fewer =
            std::iter::successors(Some(rows.len() / 2), |shown| (*shown > 0).then_some(shown / 2));
        for (shown, output) in shorter.into_iter().chain(fewer.map(|shown| (shown, output / 16))) {
            let mut page = self.page(ignored, Room { shown, output });
            if shown < rows.len() || page.contains(text::CUT) {
                page += &format!("<sub>{cut}</sub>\n\n");
            }
            let page = redact::text(&page);
            if page.len() <= room {
                return page.into_owned();
            }
        }
        let advice = self.advice(&self.decision.finding);
        format!("{}{}<sub>{cut}</sub>\n\n", self.heading(&advice), next_step(&advice))
    }
}
