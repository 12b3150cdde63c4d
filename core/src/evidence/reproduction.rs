//! Running a record's checks on one's own checkout, to see what they do. Nothing is concluded from it.

use super::inquiry::Inquiry;
use super::question::{Conditions, Depth};
use super::remark;
use super::rerun::Setting;
use super::runner::Runner;
use super::screening::screen;
use super::selection::Selection;
use super::verdicts;
use crate::Result;
use crate::model::history::History;
use crate::model::record::{Failure, Record, Replayed, Source, Subject};
use crate::model::suite::{Suite, Version};

/// What each check does on `subject`, and the remarks on that.
pub fn reproduce(
    runner: &dyn Runner,
    conditions: Conditions,
    subject: &Subject,
    selection: &Selection,
    record: &Record,
) -> Result<(Vec<Replayed>, Vec<String>)> {
    let inquiry = Inquiry::new(runner, conditions, subject, History::default());
    let mut results = Vec::new();
    let mut version = Version::Trusted;
    if record.results.iter().any(|result| result.source == Source::Policy) {
        let screening = screen(&inquiry, selection)?;
        results = screening.results;
        version = screening.version;
    }

    let setting = Setting::new(&inquiry, subject, selection, version);
    let mut suites: Vec<Suite> = record.last_suites();
    suites.retain(|_| record.has_agents_checks());
    suites.extend(record.failures.iter().filter_map(Failure::suite));
    // One pass does not show that a race has been fixed.
    setting.recall(record.failures.iter().filter(|failure| failure.intermittent));
    let mut shown = Vec::new();
    for suite in &suites {
        for rerun in setting.rerun(suite, Depth::Head, None, None)? {
            if !shown.contains(&rerun.id()) {
                shown.push(rerun.id());
                results.push(verdicts::result(&rerun.suite, rerun.check(), &rerun.judged));
            }
        }
    }
    Ok((results, remark::sentences(&inquiry.remarks())))
}
