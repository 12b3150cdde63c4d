//! A record, for a terminal.

use super::log::{BAD, BOLD, DIM, GOOD, PLAIN, Page, UNSURE};
use crate::Error;
use crate::model::record::{Observed, Outcome, Record, Standing};
use crate::model::verdict::Check;
use crate::model::{text, wording};

const MAX_OUTPUT: usize = 1500;

pub fn page(record: &Record) -> Page {
    let mut page = Page::default();
    let style = match record.standing() {
        Standing::Pass | Standing::StandDown => GOOD,
        Standing::Untestable | Standing::Error => UNSURE,
        Standing::Incorrect | Standing::Unresolved | Standing::BrokenPolicy => BAD,
    };
    let commit = format!(" at {}", record.subject.head.short());
    page.line(&[(style, wording::headline(record)), (DIM, &commit)]);
    page.block("", PLAIN, wording::summary(record));
    match &record.outcome {
        Outcome::Error(Error { help: Some(help), .. }) => {
            page.line(&[(BOLD, "Fix: "), (PLAIN, help)])
        }
        Outcome::Verdict(verdict) if !verdict.missing.is_empty() => {
            page.line(&[(BOLD, "Missing: "), (PLAIN, &verdict.missing)])
        }
        _ => &mut page,
    };
    if let Some(why) = &record.broken_policy {
        page.line(&[(BOLD, "Policy: "), (PLAIN, why)]);
    }
    page.line(&[]);
    for result in &record.results {
        let label = if result.vacuous { Some("proves nothing") } else { None };
        let label = label.or(result.label.map(|label| label.as_str()));
        check(&mut page, &result.check, &result.observed, label);
    }
    for failure in record.earlier_failures() {
        let label = format!("proven at {}", failure.subject.head.short());
        check(&mut page, &failure.check, &failure.now, Some(&label));
    }
    if record.results.is_empty() {
        for claim in record.verdict().iter().flat_map(|verdict| &verdict.checks) {
            heading(&mut page, !claim.fails(), &claim.name, Some("claimed"));
        }
    }
    for sentence in wording::coverage(record) {
        page.line(&[(PLAIN, &sentence)]);
    }
    for note in &record.notes {
        page.line(&[(UNSURE, "Note: "), (PLAIN, note)]);
    }
    if !record.denied.is_empty() {
        page.line(&[(UNSURE, "Denied: "), (PLAIN, &record.denied.join("; "))]);
    }
    page.block("", DIM, wording::basis(record).unwrap_or_default());
    page.line(&[(DIM, &wording::cost(record).join(" · "))]);
    page
}

/// One line for a check that passed; for one that failed, its command and output too.
pub fn check(page: &mut Page, check: &Check, observed: &Observed, label: Option<&str>) {
    heading(page, observed.passed(), &check.name, label);
    if observed.passed() {
        return;
    }
    page.block("    $ ", PLAIN, &check.run);
    if !check.expect.is_empty() {
        page.line(&[(DIM, "    expected "), (PLAIN, &text::quoted(&check.expect))]);
    }
    page.line(&[(DIM, "    it "), (PLAIN, &observed.describe())]);
    page.block("    │ ", PLAIN, &text::shorten(&observed.output, MAX_OUTPUT));
}

fn heading(page: &mut Page, passed: bool, name: &str, label: Option<&str>) {
    let mark = if passed { (GOOD, "  ✓ ") } else { (BAD, "  ✗ ") };
    let label = label.map(|label| format!("  ({label})")).unwrap_or_default();
    page.line(&[mark, (PLAIN, name), (DIM, &label)]);
}
