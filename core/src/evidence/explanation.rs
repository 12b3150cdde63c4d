//! The one exception to the table: a policy's or a kept comparison that differs does not block by
//! itself. A verdict has to say what the difference is, and that stands while it stays the same.

use serde_json::json;

use super::naming::Part;
use super::rerun::Rerun;
use crate::model::record::{Explained, Replayed, Source, Subject};
use crate::model::suite::{Place, Suite, short_hash};
use crate::model::text;
use crate::model::verdict::{CheckResult, MAX_CHECKS};

/// What is said of a check holds only under the same policy and contract.
fn key(subject: &Subject, suite: &Suite, index: usize) -> String {
    short_hash(&json!([suite.id(Place::Check(index)), subject.policy, subject.contract]))
}

/// What an earlier verdict said of the very difference that a comparison shows now.
pub fn of<'a>(all: &'a [Explained], subject: &Subject, now: &Rerun) -> Option<&'a Explained> {
    let difference = now.observed().difference.as_ref()?;
    let key = key(subject, &now.suite, now.index());
    all.iter().find(|it| it.check == key && difference.repeats(&it.difference))
}

/// Remembers what a verdict says of the comparisons in one of the policy's suites.
pub fn add(all: &mut Vec<Explained>, subject: &Subject, suite: &Suite, results: &[Replayed]) {
    for (index, check) in suite.judged().filter(|(_, check)| !check.is_claimed_to_pass()) {
        let key = key(subject, suite, index);
        all.retain(|known| known.check != key);
        let result = results.iter().find(|it| it.source == Source::Policy && it.check == *check);
        let difference = result.and_then(|it| it.observed.difference.as_ref());
        if let Some(difference) = difference.filter(|_| !check.fails()) {
            all.push(Explained {
                check: key,
                difference: difference.shortened(0),
                is_intended: check.result == CheckResult::Intended,
                detail: check.detail.clone(),
            });
        }
    }
    all.drain(..all.len().saturating_sub(MAX_CHECKS));
}

/// The error is for the agent, and names each of `differing` that the verdict does not report.
pub fn require(differing: &[Rerun], parts: &[Part]) -> Result<(), String> {
    let is_reported = |rerun: &&Rerun| {
        parts.iter().any(|Part { suite, .. }| {
            let mut reported = suite.judged().filter(|(_, check)| !check.is_claimed_to_pass());
            reported.any(|(index, _)| suite.id(Place::Check(index)) == rerun.id())
        })
    };
    let left_out = differing.iter().filter(|it| !is_reported(it));
    let names: Vec<_> = left_out.map(|rerun| rerun.check().name.clone()).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(format!(
        "These comparisons of the project's differ from the base, and the verdict must report each: \
         {}. Give a check with its `name`, no `run`, a `result` of `intended`, `note` or `fail`, and \
         the reason in `detail`.",
        text::quoted(&names)
    ))
}
