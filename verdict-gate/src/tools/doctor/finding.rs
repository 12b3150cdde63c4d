//! What is found on a topic.

use proofrun_core::Error;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Skipped,
    Warning,
    Problem,
}

#[derive(Debug)]
pub struct Finding {
    pub level: Level,
    pub message: String,
    /// Empty if there is nothing to do.
    pub fix: String,
}

impl Finding {
    pub fn ok(message: impl Into<String>) -> Self {
        Level::Ok.finding(message, "")
    }
}

impl Level {
    pub fn finding(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { level: self, message: message.into(), fix: fix.into() }
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        Level::Problem.finding(error.message, error.help.unwrap_or_default())
    }
}

/// Returns `findings`, or one passing finding with the text `well` if there are none.
pub fn or_ok(findings: Vec<Finding>, well: impl Into<String>) -> Vec<Finding> {
    if findings.is_empty() { vec![Finding::ok(well)] } else { findings }
}
