//! What every form of the report is made from.

use proofrun_core::model::record::Record;

use crate::decide::facts::Facts;
use crate::decide::gate::Decision;

#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub decision: &'a Decision,
    /// Absent in a terminal.
    pub facts: Option<&'a Facts>,
}

impl Report<'_> {
    pub(super) fn record(&self) -> Option<&Record> {
        self.decision.record.as_ref().map(|encoded| &encoded.record)
    }
}
