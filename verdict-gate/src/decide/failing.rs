//! The failing checks of a record, by the ids that an acceptance is tied to.

use proofrun_core::model::record::{Failure, Record, Standing};
use proofrun_core::model::sha256;
use proofrun_core::model::verdict::Check;
use serde_json::{Value, json};

/// How many hex digits of a hash make an id.
const DIGITS: usize = 16;

/// The ids of the record's proven failures, and of the other checks that its verdict fails. Those
/// are the policy's checks, kept checks, a build or a setup, and the checks that another tool claims.
pub fn ids(record: &Record) -> Vec<String> {
    let mut ids: Vec<_> = record.failures.iter().map(Failure::id).collect();
    if let Some(verdict) = record.verdict().filter(|_| record.standing() == Standing::Incorrect) {
        let is_proven = |check: &Check| record.failures.iter().any(|it| it.check == *check);
        let failing: Vec<_> = verdict.checks.iter().filter(|check| check.fails()).collect();
        for check in failing.iter().filter(|check| !is_proven(check)) {
            ids.push(hash(&json!([check.name, check.run, check.expect, check.exit])));
        }
        if failing.is_empty() {
            // Another tool can reject a change without naming a check.
            ids.push(hash(&json!(verdict.summary)));
        }
    }
    ids.sort();
    ids.dedup();
    ids
}

fn hash(value: &Value) -> String {
    sha256(value.to_string())[..DIGITS].to_owned()
}
