//! A record, for a terminal.

use super::log::{BAD, BOLD, DIM, GOOD, PLAIN, Page, UNSURE};
use crate::Error;
use crate::model::coverage_summary::CoverageSummary;
use crate::model::entry::{self, Entry, Kind};
use crate::model::record::{Observed, Outcome, Record, Standing};
use crate::model::verdict::{Check, Verdict};
use crate::model::{excerpt, text, wording};

const MAX_OUTPUT: usize = 1500;
const MAX_DIFFERENCE: usize = 3000;
/// How many places that did not run are named.
const MAX_NOT_RUN: usize = 20;
/// The most bytes of a name, a path or a reason.
const MAX_LINE: usize = 600;

pub fn page(record: &Record) -> Page {
    let mut page = Page::default();
    let style = match record.standing() {
        Standing::Pass | Standing::StandDown => GOOD,
        Standing::Untestable | Standing::Error => UNSURE,
        Standing::Incorrect | Standing::Unresolved | Standing::BrokenPolicy => BAD,
    };
    let commit = format!(" at {}", record.subject.head.short());
    page.line(&[(style, wording::headline(record)), (DIM, &commit)]);
    if let Some(why) = &record.broken_policy {
        page.line(&[(BOLD, "Policy: "), (PLAIN, why)]);
    }
    page.block("", PLAIN, wording::summary(record));
    if let Outcome::Error(Error { help: Some(help), .. }) = &record.outcome {
        page.line(&[(BOLD, "Next step: "), (PLAIN, help)]);
    }
    if let Some(verdict) = record.verdict().filter(|verdict| !verdict.missing.is_empty()) {
        page.line(&[(BOLD, "Missing: "), (PLAIN, &line(&verdict.missing))]);
    }
    if let Some(message) = &record.message {
        page.line(&[
            (BOLD, &format!("{} wrote: ", line(&message.by))),
            (PLAIN, &line(&message.text)),
        ]);
        let response = wording::response(record).unwrap_or_else(|why| why);
        page.line(&[(BOLD, "Response: "), (PLAIN, &text::one_line(response, MAX_OUTPUT))]);
    }
    page.line(&[]);
    let entries = entry::entries(record);
    let mut shown = Vec::new();
    for entry in &entries {
        check(&mut page, entry);
        for file in entry.named_files().filter(|_| entry.is_finding()) {
            if !shown.contains(&file) {
                script(&mut page, "    ", &file.path, &file.content);
                shown.push(file);
            }
        }
    }
    if let Some(verdict) = record.verdict().filter(|_| entries.iter().any(Entry::is_finding)) {
        let Verdict { build, setup, seed, files, .. } = verdict;
        for (step, content) in [("build", build), ("setup", setup), ("seed", seed)] {
            script(&mut page, "  ", &format!("The verdict's {step}"), content);
            for file in files.iter().filter(|file| text::names_path(content, &file.path)) {
                script(&mut page, "    ", &file.path, &file.content);
            }
        }
    }
    for (location, concern) in entry::concerns(record) {
        let at = if location.at.is_empty() { String::new() } else { format!("  ({location})") };
        page.line(&[(UNSURE, "  ? not checked: "), (PLAIN, &line(concern)), (DIM, &at)]);
    }
    coverage(&mut page, record);
    for note in &record.notes {
        page.line(&[(UNSURE, "Note: "), (PLAIN, &text::one_line(note, usize::MAX))]);
    }
    if !record.denied.is_empty() {
        page.line(&[(UNSURE, "Denied: "), (PLAIN, &record.denied.join("; "))]);
    }
    page.block("", DIM, wording::basis(record).unwrap_or_default());
    page.line(&[(DIM, &wording::cost(record).join(" · "))]);
    page
}

/// One line for a check that passed. Any other has its command and what each side printed too.
pub fn check(page: &mut Page, entry: &Entry<'_>) {
    let Entry { kind, check, label, .. } = entry;
    let mark = match kind {
        Kind::Pass => (GOOD, "  ✓ "),
        Kind::Failure => (BAD, "  ✗ "),
        Kind::Note => (UNSURE, "  ! note: "),
        Kind::Intended => (UNSURE, "  ~ Changed on purpose: "),
        Kind::Unproven => (DIM, "  ✗ "),
    };
    let label = if label.is_empty() { String::new() } else { format!("  ({label})") };
    page.line(&[mark, (PLAIN, &line(&check.name)), (DIM, &label)]);
    if *kind == Kind::Pass {
        return;
    }
    for (name, value) in [("    at ", &entry.location().to_string()), ("    why ", &check.detail)] {
        if !value.trim().is_empty() {
            page.line(&[(DIM, name), (PLAIN, &line(value))]);
        }
    }
    page.block("    $ ", PLAIN, &check.run);
    if let Some(difference) = entry.difference() {
        page.line(&[(DIM, "    the head "), (PLAIN, "differs from the base")]);
        page.block("    │ ", PLAIN, &difference.shortened(MAX_DIFFERENCE).text());
        return;
    }
    let texts = (!check.expect.is_empty()).then(|| text::quoted(&check.expect));
    let exit = (check.exit != 0).then(|| format!("exit {}", check.exit));
    let expected: Vec<_> = texts.into_iter().chain(exit).collect();
    if !expected.is_empty() {
        page.line(&[(DIM, "    expected "), (PLAIN, &expected.join(" and "))]);
    }
    for (side, observed) in [("    the base ", entry.base), ("    the head ", entry.head)] {
        if let Some(observed) = observed {
            output(page, side, check, observed);
        }
    }
}

fn output(page: &mut Page, side: &str, check: &Check, observed: &Observed) {
    page.line(&[(DIM, side), (PLAIN, &observed.describe())]);
    page.block("    │ ", PLAIN, &excerpt::near(&observed.output, &check.marks(), MAX_OUTPUT));
}

fn script(page: &mut Page, margin: &str, name: &str, content: &str) {
    if !content.trim().is_empty() {
        page.line(&[(DIM, &format!("{margin}{}:", line(name)))]);
        page.block("    │ ", PLAIN, &text::shorten(content, MAX_OUTPUT));
    }
}

/// What a passing verdict does and does not cover.
fn coverage(page: &mut Page, record: &Record) {
    page.block("", PLAIN, wording::unaltered(record).unwrap_or_default());
    let Some(summary) = CoverageSummary::of_record(record) else { return };
    page.line(&[(PLAIN, &summary.sentence)]);
    for (description, paths) in summary.groups() {
        let paths: Vec<_> = paths.iter().map(|path| line(path)).collect();
        page.line(&[(DIM, &format!("  {description}: {}", text::some_of(&paths)))]);
    }
    for sentence in summary.not_run_sentences(MAX_NOT_RUN).iter().chain(&summary.lost) {
        page.line(&[(PLAIN, &line(sentence))]);
    }
}

/// Untrusted text, which must not start a line of its own.
fn line(raw: &str) -> String {
    text::one_line(raw, MAX_LINE)
}
