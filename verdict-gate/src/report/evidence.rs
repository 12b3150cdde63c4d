//! A record's checks: a short table, and each command with what the base and the head printed.

use proofrun_core::model::difference::Difference;
use proofrun_core::model::entry::{Entry, Kind};
use proofrun_core::model::location::Location;
use proofrun_core::model::verdict::VerdictFile;
use proofrun_core::model::{excerpt, text, wording};

use super::markdown::{code, columns, fence, fold, inline, list, url_path};

/// How many characters of output fit across a comment, in two columns.
const WIDTH: usize = 84;

/// How much of the evidence a page has room for.
#[derive(Clone, Copy)]
pub struct Room {
    /// How many findings are shown in full.
    pub findings: usize,
    /// The same for the other checks.
    pub others: usize,
    /// How many items a table or a list has.
    pub items: usize,
    /// The most bytes of a command, a script or a file.
    pub script: usize,
    /// The most bytes of the lines that matter in one output.
    pub excerpt: usize,
    /// The most bytes of a whole output, which is folded below its excerpt. It may be 0.
    pub whole: usize,
}

pub fn table(heading: &str, entries: &[Entry<'_>], room: Room) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let mut table = format!("| | {heading} | Label |\n|:-:|:--|:--|\n");
    for entry in entries.iter().take(room.items) {
        let name = inline(&entry.check.name, 160);
        table += &format!("| {} | {name} | {} |\n", mark(entry), label(entry));
    }
    if entries.len() > room.items {
        table += &format!("| | and {} more | |\n", entries.len() - room.items);
    }
    table + "\n"
}

/// A kept check's label has the name of its file, which a change can choose.
fn label(entry: &Entry<'_>) -> String {
    inline(&entry.label, 300)
}

fn mark(entry: &Entry<'_>) -> &'static str {
    match entry.kind {
        Kind::Failure => "❌",
        Kind::Note => "📝",
        Kind::Intended => "🔀",
        Kind::Unproven => "➖",
        Kind::Pass => "✅",
    }
}

/// One line of HTML.
pub fn title(entry: &Entry<'_>) -> String {
    let kind = wording::kind(entry);
    let label = if entry.label.is_empty() { String::new() } else { format!(" ({})", label(entry)) };
    format!("{} {kind}<b>{}</b>{label}", mark(entry), inline(&entry.check.name, 160))
}

/// Everything but the title. `repository` is the address of its pages on GitHub.
pub fn detail(entry: &Entry<'_>, repository: Option<&str>, room: Room) -> String {
    let check = entry.check;
    let facts = [place(entry.location(), repository), Some(inline(&check.detail, 600))];
    let facts: Vec<_> = facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
    let mut block = if facts.is_empty() { String::new() } else { facts.join(" · ") + "\n\n" };
    if check.run.is_empty() {
        return block;
    }
    block += &fence("sh", &text::shorten(&check.run, room.script));
    if let Some(difference) = entry.difference() {
        return block + &differences(difference, room);
    }
    format!("{block}{}\n\n{}", wording::expectation(entry, list), outputs(entry, room))
}

/// `at`, linked to its line if it names one.
pub fn place(location: Location<'_>, repository: Option<&str>) -> Option<String> {
    let shown = Some(location.to_string()).filter(|at| !at.is_empty()).map(|at| code(&at, 200))?;
    let link = || {
        let ((commit, path, line), repository) = (location.in_head()?, repository?);
        Some(format!(
            "<a href=\"{repository}/blob/{commit}/{}#L{line}\">{shown}</a>",
            url_path(path)
        ))
    };
    Some(link().unwrap_or_else(|| shown.clone()))
}

fn differences(difference: &Difference, room: Room) -> String {
    let shown = difference.shortened(room.excerpt);
    let mut block = format!("{}:\n\n", wording::SIGNS);
    if shown.changes.is_empty() {
        block.clear();
    }
    block += &fence("diff", &shown.text());
    if room.whole > 0 && shown != *difference {
        block += &fold(
            "More of the difference",
            &fence("diff", &difference.shortened(room.whole).text()),
        );
    }
    block
}

/// The base beside the head, or above it if their lines are too long for that.
fn outputs(entry: &Entry<'_>, room: Room) -> String {
    let marks = entry.check.marks();
    let (mut sides, mut wholes, mut width) = (Vec::new(), String::new(), 0);
    for (side, observed) in entry.sides() {
        let shown = excerpt::near(&observed.output, &marks, room.excerpt);
        width += shown.lines().map(|line| line.chars().count()).max().unwrap_or(0);
        let body = if shown.is_empty() { "No output.\n\n".into() } else { fence("text", &shown) };
        sides.push((wording::ending(side, entry.check, observed), body));
        if room.whole > 0 && shown != observed.output.trim_end() {
            let whole = fence("text", &excerpt::fit(&observed.output, &marks, room.whole));
            wholes += &fold(&format!("More of the {side}'s output"), &whole);
        }
    }
    if sides.len() == 2 && width <= WIDTH {
        return columns(&sides) + &wholes;
    }
    sides.iter().map(|(title, body)| format!("{title}:\n\n{body}")).chain([wholes]).collect()
}

pub fn file(file: &VerdictFile, room: Room) -> String {
    let is_word = |text: &&str| text.len() <= 10 && text.bytes().all(|b| b.is_ascii_alphanumeric());
    let extension = file.path.rsplit_once('.').map(|(_, extension)| extension).filter(is_word);
    // GitHub draws these, where it colours any other language.
    let is_drawn = |name: &&str| {
        ["mermaid", "math", "geojson", "topojson", "stl"].contains(&&*name.to_lowercase())
    };
    let language = extension.filter(|name| !is_drawn(name)).unwrap_or("text");
    let content = fence(language, &text::shorten(&file.content, room.script));
    fold(&format!("The file {}", code(&file.path, 160)), &content)
}
