//! Turning a record into a turn's result, redacted and small enough to publish.

use std::time::Instant;

use proofrun_core::Result;
use proofrun_core::agent::status::Turn;
use proofrun_core::model::record::{Outcome, Record};
use proofrun_core::model::{line, wording};
use proofrun_core::secrets::redact;

use crate::driver::Budget;

/// Adds the facts that are about the job, and not about the change.
pub fn finish(record: &mut Record, clock: Instant, budget: &Budget, notes: Vec<String>) {
    record.spend = budget.spend();
    record.duration_ms = clock.elapsed().as_millis() as u64;
    for note in notes {
        if !record.notes.contains(&note) {
            record.notes.push(note);
        }
    }
    if let Outcome::Error(error) = &record.outcome {
        record.notes.retain(|note| Some(note) != error.help.as_ref());
    }
}

/// Redacts the record, and makes sure that it fits in a line.
pub fn of_record(record: Record) -> Result<Turn> {
    let mut record = redact::record(&record)?;
    if let Err(error) = line::encode(&record) {
        // Only the verdict can be what does not fit, so the failures stay.
        record.outcome = Outcome::Error(error);
        record.results.clear();
    }
    Ok(Turn {
        response: wording::summary(&record).to_owned(),
        structured: record.verdict().map(|verdict| serde_json::json!(verdict).to_string()),
        error: if let Outcome::Error(error) = &record.outcome { Some(error.clone()) } else { None },
        record: Some(record),
        ..Turn::default()
    })
}
