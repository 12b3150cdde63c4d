//! `schema`: JSON Schemas, for editors and for other tools that write verdicts.

use clap::{Args, ValueEnum};
use proofrun_core::Result;
use proofrun_core::cli::{Exit, log};
use proofrun_core::model::policy::Policy;
use proofrun_core::model::verdict::Verdict;

#[derive(Args)]
pub struct Schema {
    /// Which schema to print
    #[arg(ignore_case = true)]
    of: Document,
}

#[derive(Clone, Copy, ValueEnum)]
enum Document {
    Policy,
    Verdict,
}

impl Schema {
    pub fn run(self) -> Result<Exit> {
        let schema = match self.of {
            Document::Policy => Policy::schema(),
            Document::Verdict => Verdict::schema(),
        };
        log::print_raw(&format!("{schema:#}\n")).map(|()| Exit::Yes)
    }
}
