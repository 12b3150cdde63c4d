//! The pull request's comment and the job summary: the verdict and the fault first.

use proofrun_core::cli::Exit;
use proofrun_core::model::record::Record;
use proofrun_core::model::{text, wording};
use proofrun_core::secrets::redact;

use super::advice::Advice;
use super::evidence::{self, Row};
use super::markdown::{fence, fold, inline, list};
use super::view::Report;
use crate::decide::accept;
use crate::decide::gate::own_finding;
use crate::decide::reason::{Finding, Reason};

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
            let mut page = self.page(ignored, &rows, shown, output);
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

    fn page(&self, ignored: Option<&str>, rows: &[Row<'_>], shown: usize, output: usize) -> String {
        let finding = &self.decision.finding;
        let advice = self.advice(finding);
        let mut page = self.heading(&advice);
        if let Some(accepted) = &self.decision.acceptance {
            let (by, sha) = (inline(&accepted.by, 60), accepted.sha.short());
            page += &format!(
                "**{by}** accepted the patch at `{sha}`: {}\n\n",
                inline(&accepted.why, 500)
            );
        }
        let speaks_for_itself =
            self.record().is_some_and(|record| own_finding(record).reason == finding.reason);
        let (cause, verdict) = (
            happened(&advice, finding),
            self.record().map(|record| verdict(record, !speaks_for_itself)),
        );
        page += &if speaks_for_itself {
            verdict.unwrap_or_default() + &cause
        } else {
            cause + &verdict.unwrap_or_default()
        };
        let (fault, folded) =
            rows[..shown].split_at(usize::from(rows[..shown].first().is_some_and(Row::fails)));
        page.extend(fault.iter().map(|row| row.detail(output)));
        page += &match self.help().filter(|_| speaks_for_itself && advice.next.is_empty()) {
            Some(help) => format!("**Next step:** {}\n\n", inline(&sentence(help), 600)),
            None => next_step(&advice),
        };
        if let Some(hold) = &self.decision.hold {
            let advice = self.advice(hold);
            page += &format!(
                "**{}.** {}\n\n{}",
                advice.title,
                happened(&advice, hold).trim_end(),
                next_step(&advice)
            );
        }
        page.extend(
            ignored.map(|why| format!("**The last `/proofrun` command was ignored:** {why}.\n\n")),
        );
        if !rows.is_empty() {
            page += &evidence::table(rows);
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
        if let Some(accept) = self.accept_command().filter(|_| finding.reason == Reason::Incorrect)
        {
            page += &fold(
                "If the verdict is wrong",
                &format!(
                    "Someone with write access can overrule it:\n\n{}",
                    fence("text", &accept)
                ),
            );
        }
        page + &self.footer()
    }

    fn heading(&self, advice: &Advice) -> String {
        let reason = self.decision.finding.reason;
        let mark = match (reason, reason.exit()) {
            (_, Exit::Yes) => "✅",
            (Reason::Incorrect | Reason::EarlierFailure | Reason::BreaksPolicy, _) => "❌",
            (_, Exit::No) => "✋",
            (_, Exit::CouldNotTell) => "⚠️",
        };
        let about = self.facts.map(|facts| {
            facts
                .trigger
                .head
                .as_ref()
                .filter(|_| reason == Reason::Superseded)
                .unwrap_or(facts.tested())
        });
        let commit = match (self.record().map(|record| &record.subject.head).or(about), self.facts)
        {
            (Some(sha), Some(facts)) => {
                format!(" at [`{}`]({}/commits/{sha})", sha.short(), facts.pull.html_url)
            }
            (Some(sha), None) => format!(" at `{}`", sha.short()),
            (None, _) => String::new(),
        };
        format!("### {mark} {}{commit}\n\n", advice.title)
    }

    fn footer(&self) -> String {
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

fn verdict(record: &Record, named: bool) -> String {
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
fn sentence(clause: &str) -> String {
    let mut text = clause.trim_end().trim_end_matches('.').to_owned();
    let starts_with_word =
        text.split(' ').next().is_some_and(|word| word.bytes().all(|b| b.is_ascii_lowercase()));
    if let Some(first) = text.get_mut(..1).filter(|_| starts_with_word) {
        first.make_ascii_uppercase();
    }
    text + "."
}

/// A sentence that ends in a colon introduces names; any other is followed by messages.
fn happened(advice: &Advice, finding: &Finding) -> String {
    let detail = if advice.happened.ends_with(':') {
        list(&finding.detail) + "."
    } else {
        inline(&finding.detail.join("; "), 1000)
    };
    let text = format!("{} {detail}", advice.happened);
    if text.trim().is_empty() { String::new() } else { format!("{}\n\n", text.trim()) }
}

fn next_step(advice: &Advice) -> String {
    if advice.next.is_empty() {
        return String::new();
    }
    format!(
        "**Next step:** {}\n\n{}",
        advice.next,
        advice.command.as_ref().map(|command| fence("text", command)).unwrap_or_default()
    )
}
