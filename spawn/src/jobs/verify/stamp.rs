//! The verdicts that proofrun gives with no agent, and making a record fit to leave the machine.

use proofrun_core::Result;
use proofrun_core::agent::status::Turn;
use proofrun_core::model::record::{Outcome, Record, Replayed};
use proofrun_core::model::verdict::{Conclusion, Verdict};
use proofrun_core::model::{Sha, line, text, wording};
use proofrun_core::secrets::redact;

use crate::replay::judge;

pub fn verdict(
    conclusion: Conclusion,
    head: &Sha,
    summary: String,
    results: &[Replayed],
) -> Verdict {
    Verdict {
        verdict: conclusion,
        commit: head.clone(),
        summary,
        alters_behaviour: conclusion == Conclusion::ConfirmedIncorrect,
        setup: String::new(),
        checks: results.iter().map(|result| result.check.clone()).collect(),
        missing: String::new(),
    }
}

pub fn policy_failed(head: &Sha, results: &[Replayed]) -> Verdict {
    let failing = results.iter().filter(|result| result.check.fails());
    let names: Vec<_> = failing.map(|result| format!("{:?}", result.check.name)).collect();
    let summary = format!(
        "The policy's {} {} failed twice, from fresh setups.",
        if names.len() == 1 { "check" } else { "checks" },
        judge::some_of(&names)
    );
    verdict(Conclusion::ConfirmedIncorrect, head, summary, results)
}

/// With no agent, the policy's checks are all the evidence that there is.
pub fn policy_alone(head: &Sha, results: &[Replayed]) -> Verdict {
    if results.iter().any(|result| !result.vacuous) {
        let summary = format!(
            "The policy's {} passed. Nothing else was tried.",
            text::count(results.len(), "check")
        );
        return verdict(Conclusion::ConfirmedCorrect, head, summary, results);
    }
    let summary = "There is no agent, and the policy has no check that runs the software.".into();
    let missing =
        "A check in .proofrun/policy.yml that fails in an empty folder, or an agent.".into();
    Verdict { missing, ..verdict(Conclusion::NotLocallyTestable, head, summary, results) }
}

/// Redacts the record, and makes sure that it fits in a line.
pub fn turn(record: Record, previous: Option<&Record>) -> Result<Turn> {
    let mut record = redact::record(&record)?;
    if let Err(error) = line::encode(&record) {
        // The earlier failures did fit, and must not be lost.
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
