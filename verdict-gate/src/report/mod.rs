//! A decision in words: the status, the comment, the job summary and the terminal. All pure.

mod advice;
pub mod comment;
mod evidence;
mod markdown;
pub mod status;
pub mod terminal;

use proofrun_core::model::record::Record;

use crate::decide::facts::Facts;
use crate::decide::gate::Decision;
use crate::decide::reason::Finding;

#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub decision: &'a Decision,
    /// Absent in a terminal.
    pub facts: Option<&'a Facts>,
    /// Why a change that passed is not merged.
    pub hold: Option<&'a Finding>,
}

impl Report<'_> {
    fn record(&self) -> Option<&Record> {
        self.decision.record.as_ref().map(|sealed| &sealed.record)
    }
}
