//! Turning a record into a turn's result, redacted and small enough to publish.

use proofrun_core::Result;
use proofrun_core::agent::status::Turn;
use proofrun_core::model::record::{Outcome, Record};
use proofrun_core::model::{line, wording};
use proofrun_core::secrets::redact;

/// Redacts the record, and makes sure that it fits in a line.
pub fn of_record(record: Record, previous: Option<&Record>) -> Result<Turn> {
    let mut record = redact::record(&record)?;
    if let Err(error) = line::encode(&record) {
        // The previous record's failures are known to fit, so they are carried into the error.
        record.failures = previous.map(|previous| previous.failures.clone()).unwrap_or_default();
        (record.outcome, record.results) = (Outcome::Error(error), Vec::new());
    }
    Ok(Turn {
        response: wording::summary(&record).to_owned(),
        structured: record.verdict().map(|verdict| serde_json::json!(verdict).to_string()),
        error: if let Outcome::Error(error) = &record.outcome { Some(error.clone()) } else { None },
        record: Some(record),
        ..Turn::default()
    })
}
