//! The parts of the comment and the job summary that show a record.

use proofrun_core::model::coverage_summary::{CoverageSummary, NotRun};
use proofrun_core::model::entry::{self, Entry};
use proofrun_core::model::record::Record;
use proofrun_core::model::verdict::VerdictFile;
use proofrun_core::model::{text, wording};

use super::advice::Advice;
use super::evidence::{self, Room};
use super::markdown::{code, fence, fold, inline, list};
use super::view::Report;

/// Later findings are folded, so that the next step stays in sight.
const OPEN_FINDINGS: usize = 3;
/// How many places that did not run are named.
const MAX_NOT_RUN: usize = 8;
const CONCERNS: &str = "#### ❔ Not checked\n\nThe agent suspects this from reading, and did not run \
    it. It does not block.\n\n";

impl Report<'_> {
    /// The failures, the notes and what was changed on purpose, and then the files that the checks saved.
    pub(super) fn findings(&self, room: Room) -> String {
        let entries = self.record().map(entry::entries).unwrap_or_default();
        let (mut page, mut files) = (String::new(), Vec::new());
        for (index, entry) in shown_findings(&entries, room).enumerate() {
            let mut body = evidence::detail(entry, self.repository_url(), room);
            body.extend(self.pictures(Some(index)));
            for file in entry.named_files().take(room.items) {
                if !files.contains(&file) {
                    body += &evidence::file(file, room);
                    files.push(file);
                }
            }
            let title = evidence::title(entry);
            page += &match index {
                ..OPEN_FINDINGS => format!("#### {title}\n\n{body}"),
                _ => fold(&title, &body),
            };
        }
        if !page.is_empty() {
            page.extend(self.saved_files(room));
            page.extend(self.pictures(None));
            page.extend(self.missing_pictures());
        }
        page
    }

    /// What the agent suspects and did not run.
    pub(super) fn concerns(&self, room: Room) -> String {
        let mut items = String::new();
        for (location, text) in self.record().into_iter().flat_map(entry::concerns).take(room.items)
        {
            let place = evidence::place(location, self.repository_url());
            let place = place.map(|place| format!(" ({place})")).unwrap_or_default();
            items += &format!("- {}{place}\n", inline(text, 600));
        }
        if items.is_empty() { items } else { format!("{CONCERNS}{items}\n") }
    }

    fn saved_files(&self, room: Room) -> Option<String> {
        let artifacts = self.record()?.artifacts.as_ref().filter(|it| it.count > 0)?;
        let mut names: Vec<_> =
            artifacts.files.iter().take(room.items).map(|name| code(name, 120)).collect();
        if artifacts.count > names.len() {
            names.push(text::count(artifacts.count - names.len(), "more file"));
        }
        let link = self.artifacts_url().map(|url| format!(" ([download]({url}))"));
        Some(format!(
            "**Saved by the checks**{}: {}\n\n",
            link.unwrap_or_default(),
            names.join(", ")
        ))
    }

    /// Every check's result, what they ran of the change, and how to run them.
    pub(super) fn checks(&self, room: Room, advice: &Advice) -> String {
        let Some(record) = self.record() else { return String::new() };
        let entries = entry::entries(record);
        let shown = shown_findings(&entries, room).count();
        let heading = if shown == 0 { "Check" } else { "Other checks" };
        let mut page = evidence::table(heading, &entries[shown..], room);
        page += &coverage(record, room);
        let mut commands = preparation(record, &entries, room);
        for entry in entries.iter().filter(|entry| !entry.is_finding()).take(room.others) {
            let detail = evidence::detail(entry, self.repository_url(), room);
            commands += &format!("{}\n\n{detail}", evidence::title(entry));
        }
        if let Some(replay) =
            self.replay_command().filter(|replay| advice.command.as_ref() != Some(replay))
        {
            commands += "To run them on your own checkout, with no key:\n\n";
            commands += &fence("sh", &replay);
        }
        if let Some(keep) = self.keep_command() {
            commands +=
                "To keep the agent's checks, so that they guard later changes with no model:\n\n";
            commands += &fence("sh", &keep);
        }
        if !commands.is_empty() {
            page += &fold("Commands and output", &commands);
        }
        for note in record.notes.iter().take(room.items) {
            page += &format!("> {}\n\n", inline(note, 500));
        }
        page
    }

    pub(super) fn footer(&self) -> String {
        let name = self.facts.map_or("proofrun", |facts| facts.name.as_str());
        let mut parts = vec![format!("{name}: `{}`", self.decision.reason().as_str())];
        parts.extend(self.record().into_iter().flat_map(wording::cost).map(|it| inline(&it, 80)));
        parts.extend(self.artifacts_url().map(|url| format!("[logs and artifacts]({url})")));
        let basis = self.record().and_then(wording::basis).map(|basis| format!("{basis}<br>"));
        format!("<sub>{}{}</sub>\n\n", basis.unwrap_or_default(), parts.join(" · "))
    }

    pub(super) fn page_link(&self) -> Option<String> {
        let artifacts = self.record()?.artifacts.as_ref()?;
        let (repository, run) = (self.repository_url()?, artifacts.workflow_run?);
        let url = format!("{repository}/actions/runs/{run}/artifacts/{}", artifacts.page?);
        Some(format!("**[Open the full report]({url})**\n\n"))
    }

    pub(super) fn repository_url(&self) -> Option<&str> {
        Some(self.facts?.pull.html_url.rsplit_once("/pull/")?.0)
    }

    /// They are in the run that verified the change, which need not be the gate's.
    fn artifacts_url(&self) -> Option<String> {
        let run = self.record()?.artifacts.as_ref()?.workflow_run?;
        Some(format!("{}/actions/runs/{run}#artifacts", self.repository_url()?))
    }
}

fn shown_findings<'a, 'b>(
    entries: &'a [Entry<'b>],
    room: Room,
) -> impl Iterator<Item = &'a Entry<'b>> {
    entries.iter().filter(|entry| entry.is_finding()).take(room.findings)
}

/// The builds, the setups and the files that no finding has shown.
fn preparation(record: &Record, entries: &[Entry<'_>], room: Room) -> String {
    let mut page = String::new();
    for (name, script) in wording::scripts(record, room.findings) {
        page += &format!("<b>{name}</b>\n\n{}", fence("sh", &text::shorten(script, room.script)));
    }
    let mut files: Vec<&VerdictFile> =
        shown_findings(entries, room).flat_map(Entry::named_files).collect();
    let already_shown = files.len();
    for file in entries.iter().flat_map(|entry| entry.files) {
        if files.len() - already_shown < room.items && !files.contains(&file) {
            page += &evidence::file(file, room);
            files.push(file);
        }
    }
    page
}

/// What a passing verdict does and does not cover.
fn coverage(record: &Record, room: Room) -> String {
    let mut page = wording::unaltered(record).map(|it| format!("{it}\n\n")).unwrap_or_default();
    let Some(summary) = CoverageSummary::of_record(record) else { return page };
    page += &format!("**{}**", summary.sentence);
    let shown = summary.not_run.len().min(room.items).min(MAX_NOT_RUN);
    for NotRun { places, function, why } in &summary.not_run[..shown] {
        page += &format!("<br>Not run: {}", list(places));
        page.extend(function.as_ref().map(|name| format!(", in {}", code(name, 100))));
        page += ".";
        page.extend(why.as_ref().map(|why| format!(" {}", inline(why, 300))));
    }
    if summary.not_run.len() > shown {
        let more = text::count(summary.not_run.len() - shown, "other place");
        page += &format!("<br>Not run: {more}.");
    }
    for sentence in summary.lost.iter().take(room.items) {
        page += &format!("<br>{}", inline(sentence, 600));
    }
    let mut table = String::from("| File | |\n|:--|:--|\n");
    let shown = &summary.files[..summary.files.len().min(room.items)];
    for (path, description) in shown {
        table += &format!("| {} | {description} |\n", code(path, 200));
    }
    if summary.file_count > shown.len() {
        table += &format!("| and {} more | |\n", summary.file_count - shown.len());
    }
    format!("{page}\n\n{}", fold("Changed files", &format!("{table}\n{}\n\n", summary.legend)))
}

pub fn verdict(record: &Record, named: bool) -> String {
    let name = if named { format!("**{}.** ", wording::headline(record)) } else { String::new() };
    let (summary, output) = wording::summary_and_output(record);
    let mut text = format!("{name}{}\n\n", inline(&summary, 1200));
    if !output.trim().is_empty() {
        text += &fold("What it printed", &fence("text", &text::shorten(output, 2000)));
    }
    if let Some(verdict) = record.verdict().filter(|it| !it.missing.trim().is_empty()) {
        text += &format!("**Missing:** {}\n\n", inline(&verdict.missing, 800));
    }
    text + &broken_policy(record)
}

/// A person's message, and the agent's response.
pub fn exchange(record: &Record) -> Option<String> {
    let message = record.message.as_ref()?;
    let response = match wording::response(record) {
        Ok(response) => format!("**Response:** {}", inline(response, 2000)),
        Err(why) => why.to_owned(),
    };
    Some(format!(
        "> **{}** wrote: {}\n\n{response}\n\n",
        inline(&message.by, 60),
        inline(&message.text, 1200)
    ))
}

fn broken_policy(record: &Record) -> String {
    record.broken_policy.iter().map(|why| fence("text", &text::shorten(why, 1500))).collect()
}
