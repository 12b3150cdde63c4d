//! Where the record comes from.

use std::path::PathBuf;

use proofrun_core::model::Sha;
use proofrun_core::model::receipt::Receipt;
use proofrun_core::model::verdict;
use proofrun_core::os::files;
use proofrun_core::{Error, Result};

use super::collect::Collect;
use super::given::Given;
use crate::decide::encoded::EncodedRecord;
use crate::decide::trigger::Trigger;

#[derive(clap::Args)]
pub struct Source {
    /// The verify job's `record` output
    #[arg(long, group = "from", value_name = "LINE")]
    record: Option<String>,
    /// A file that holds a record, as JSON or as one line; `-` is standard input
    #[arg(long, group = "from", value_name = "FILE")]
    pub record_file: Option<PathBuf>,
    /// Another tool's verdict, as JSON. It is marked as claimed
    #[arg(long, group = "from", value_name = "JSON", requires = "head")]
    verdict: Option<String>,
    /// A file that holds another tool's verdict
    #[arg(long, group = "from", value_name = "FILE", requires = "head")]
    verdict_file: Option<PathBuf>,
    /// The full SHA of the commit that the other tool tested
    #[arg(long, value_name = "SHA")]
    head: Option<Sha>,
    #[command(flatten)]
    collect: Collect,
}

impl Source {
    pub fn read(&self, trigger: Option<&Trigger>) -> Result<Given> {
        let given = if let Some(line) = &self.record {
            let line = line.trim_start_matches('\u{feff}');
            match Receipt::parse(line) {
                Some(receipt) => Given::Receipt(receipt),
                None => Given::Record(Box::new(EncodedRecord::decode(line)?)),
            }
        } else if let Some(file) = &self.record_file {
            Given::from_record(files::read_record(file)?)?
        } else if let Some(collected) = self.collect.run(self.head.as_ref(), trigger)? {
            collected
        } else {
            self.claim()?
        };
        if let Given::Record(encoded) = &given {
            let (record, head) = (&encoded.record, &encoded.record.subject.head);
            let mut named = self.head.iter().chain(record.verdict().map(|verdict| &verdict.commit));
            if let Some(other) = named.find(|commit| *commit != head) {
                let message = format!("the record is of {head}, not of {other}");
                return Err(Error::input(message, "verify the change again"));
            }
        }
        Ok(given)
    }

    fn claim(&self) -> Result<Given> {
        let Some(head) = &self.head else { return Ok(Given::Nothing) };
        let json = match (&self.verdict_file, &self.verdict) {
            (Some(file), _) => files::read_text(file, verdict::MAX_BYTES)?,
            (None, Some(json)) => json.clone(),
            (None, None) => return Ok(Given::NoClaim),
        };
        Given::from_claim(json.trim_start_matches('\u{feff}'), head, "another tool".into())
    }
}
