//! Shortening a record, so that any valid policy and any number of verdicts fit in a line.
//!
//! A later run reads the policy's checks from the repository, so it does not miss those. A check of
//! an agent's that is cut is still shown, and is never run again.

use serde_json::json;

use crate::model::record::{Basis, Failure, Outcome, Record, Replayed, Source, Withdrawn};
use crate::model::suite::Suite;
use crate::model::text;
use crate::model::verdict::Check;

/// A sentence gets this many times the room of a check's text.
const SENTENCE_FACTOR: usize = 10;
const MAX_TEXTS: usize = 8;
/// The most bytes of each text of a failure that has lost its commands.
const ABRIDGED_TEXT: usize = 80;

/// A copy with at most `most` of the policy's results, the failures first, and `room` bytes for
/// each of their texts.
pub fn abridged(record: &Record, room: usize, most: usize) -> Record {
    let mut record = record.clone();
    let cut = |it: &mut String, room| *it = text::shorten(it, room).into_owned();
    let cut_list = |texts: &mut Vec<String>| {
        texts.truncate(MAX_TEXTS);
        for text in texts {
            cut(text, room);
        }
    };
    let of_policy = || record.results.iter().filter(|result| result.source == Source::Policy);
    let left_out = of_policy().count().saturating_sub(most);
    let mut failing = of_policy().filter(|result| !result.observed.passed()).count().min(most);
    let mut passing = most - failing;
    record.results.retain_mut(|result| {
        if result.source != Source::Policy {
            return true;
        }
        let places = if result.observed.passed() { &mut passing } else { &mut failing };
        let Some(fewer) = places.checked_sub(1) else { return false };
        *places = fewer;
        cut(&mut result.check.name, room);
        cut(&mut result.check.run, room);
        cut_list(&mut result.check.expect);
        for observed in [&mut result.observed].into_iter().chain(&mut result.base) {
            cut_list(&mut observed.missing);
        }
        true
    });
    record.withdrawn.truncate(most);
    record.explained.truncate(most);
    for explained in &mut record.explained {
        cut(&mut explained.detail, room);
    }
    for Withdrawn { result: Replayed { check, observed, .. }, needs } in &mut record.withdrawn {
        if json!([check, needs]).to_string().len() > room || check.expect.len() > MAX_TEXTS {
            *needs = None;
        }
        cut(&mut check.name, room);
        cut(&mut check.run, room);
        for texts in
            [&mut check.expect, &mut check.saw, &mut observed.missing, &mut observed.unseen]
        {
            cut_list(texts);
        }
    }
    let has_agents_checks = record.results.iter().any(|result| result.source == Source::Agent);
    let is_policys_verdict =
        record.basis != Basis::Agent && !has_agents_checks && !record.results.is_empty();
    match &mut record.outcome {
        Outcome::Verdict(verdict) if is_policys_verdict => {
            verdict.checks = record.results.iter().map(|result| result.check.clone()).collect();
            cut(&mut verdict.summary, room * SENTENCE_FACTOR);
        }
        Outcome::Error(error) => cut(&mut error.message, room * SENTENCE_FACTOR),
        Outcome::Verdict(_) | Outcome::StandDown => {}
    }
    let message = record.message.iter_mut().map(|message| &mut message.text);
    for sentence in record.notes.iter_mut().chain(&mut record.broken_policy).chain(message) {
        cut(sentence, room * SENTENCE_FACTOR);
    }
    if left_out > 0 {
        record.notes.push(format!(
            "The record has no room for {left_out} more of the policy's checks, which were run too."
        ));
    }
    record
}

/// Those of a verdict's suites that a record cannot do without.
pub fn needed(suites: &[Suite]) -> Vec<Suite> {
    let evidence: Vec<_> = suites.iter().filter(|it| !it.is_only_intended()).cloned().collect();
    if evidence.is_empty() { suites.to_vec() } else { evidence }
}

/// Drops the next of the commands that a record can do without: each ended failure's, the suites that
/// are not [`needed`], an earlier verdict's, and then each standing failure's, starting with the oldest.
/// Returns false if there are none left.
pub fn drop_carried_commands(record: &mut Record) -> bool {
    if record.ended.iter_mut().any(|ended| ended.watched.take().is_some()) {
        return true;
    }
    if record.earlier_verdict.take().is_some() {
        return true;
    }
    let needed = needed(&record.suites);
    if needed.len() < record.suites.len() {
        record.suites = needed;
        return true;
    }
    if !record.suites.is_empty() && !record.has_agents_checks() {
        record.suites.clear();
        return true;
    }
    // The commands of a failure that the verdict shows take no room of their own.
    let is_shown = |it: &Failure| record.results.iter().any(|result| result.check == it.check);
    let whole = record.failures.iter_mut().filter(|failure| failure.abridged.is_none());
    let Some(failure) = whole.min_by_key(|failure| is_shown(failure)) else { return false };
    let cut = |it: &str| text::shorten(it, ABRIDGED_TEXT).into_owned();
    let Check { name, run, result, .. } = &failure.check;
    failure.abridged = Some(failure.id());
    failure.check = Check { result: *result, ..Check::passing(&cut(name), &cut(run), &[]) };
    failure.preparation = Default::default();
    failure.before.clear();
    failure.summary = cut(&failure.summary);
    failure.now.missing.clear();
    failure.now.unseen.clear();
    true
}
