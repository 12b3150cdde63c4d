//! Which pictures the comment shows, and when it may show none.

use proofrun_core::model::entry::{self, Entry};
use proofrun_core::model::figure::Figure;
use proofrun_core::model::record::Record;

use super::facts::Facts;

/// The comment stays short, and the report page has the rest.
const MAX_FIGURES: usize = 4;
const MAX_FIGURES_OF_FINDING: usize = 2;

/// What the comment should show of a record's pictures.
pub struct Selection<'a> {
    /// The artifact that is the record's report page, which holds them.
    pub page: u64,
    /// Each has the index of its finding among the record's entries, unless the checks only saved it.
    pub figures: Vec<(Option<usize>, Figure<'a>)>,
}

/// Absent unless the policy asks for pictures, and the record has some. An error is a sentence on
/// why they are not shown.
pub fn select<'a>(
    facts: &Facts,
    record: &'a Record,
) -> Option<Result<Selection<'a>, &'static str>> {
    let policy = facts.policy.as_ref().ok().filter(|policy| policy.report.pictures)?;
    let figures = Some(figures(record)).filter(|figures| !figures.is_empty())?;
    let page = record.artifacts.as_ref().and_then(|artifacts| artifacts.page);
    Some(if facts.pull.is_fork() {
        Err("The change comes from a fork.")
    } else if !policy.sandbox.env.is_empty() {
        // This is also the only way for a preview's headers to reach a run.
        Err(
            "The policy's `sandbox.env` can give secrets to a run, and a picture cannot be redacted.",
        )
    } else if !policy.has_hash(&record.subject.policy) {
        Err("They were taken under another policy.")
    } else {
        page.map(|page| Selection { page, figures }).ok_or("The report page was not uploaded.")
    })
}

fn figures(record: &Record) -> Vec<(Option<usize>, Figure<'_>)> {
    let (mut figures, mut shows_saved) = (Vec::new(), false);
    let is_finding = |(_, entry): &(usize, &Entry<'_>)| entry.is_finding();
    for (index, entry) in entry::entries(record).iter().enumerate().filter(is_finding) {
        let Some(difference) = entry.difference() else {
            shows_saved = true;
            continue;
        };
        let pictures = difference.pictures.iter().take(MAX_FIGURES_OF_FINDING);
        figures.extend(pictures.map(|picture| (Some(index), Figure::of_difference(picture))));
    }
    // Nothing says which of the saved images a finding is about.
    if let Some(artifacts) = record.artifacts.as_ref().filter(|_| shows_saved) {
        let saved = Figure::of_saved(&artifacts.files).into_iter().take(MAX_FIGURES_OF_FINDING);
        figures.extend(saved.map(|figure| (None, figure)));
    }
    figures.truncate(MAX_FIGURES);
    figures
}
