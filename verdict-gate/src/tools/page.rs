//! `page`: telling a record where its report page is.
//!
//! The page is made from the record, and has an address only once it has been uploaded. The record
//! then carries that address to the gate, so a workflow has nothing more to pass on.

use clap::Args;
use proofrun_core::Result;
use proofrun_core::cli::{Exit, Output, Outputs, actions};
use proofrun_core::model::line;
use proofrun_core::model::record::Artifacts;

pub const OUTPUTS: &[Output] =
    &[Output { name: "record", help: "The record, with the link to its page" }];

#[derive(Args)]
pub struct Page {
    /// The record, as one line
    #[arg(long, value_name = "LINE")]
    record: String,
    /// The id of the artifact that the page has just been uploaded as
    #[arg(long, value_name = "ID")]
    uploaded_as: u64,
}

impl Page {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        let (mut record, workflow_run) = (line::decode(&self.record)?, actions::run_id());
        // What an earlier run saved is not in this run, which is where the link has to lead.
        let own = record.artifacts.take().filter(|it| it.workflow_run == workflow_run);
        let page = Some(self.uploaded_as);
        record.artifacts = Some(Artifacts { workflow_run, page, ..own.unwrap_or_default() });
        outputs.set("record", line::encode(&record)?)?;
        Ok(Exit::Yes)
    }
}
