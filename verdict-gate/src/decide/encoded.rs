//! A record in the form that job outputs and the comment carry.

use proofrun_core::Result;
use proofrun_core::model::line;
use proofrun_core::model::record::Record;

/// A record with its one-line form and that line's digest.
#[derive(Clone, Debug)]
pub struct EncodedRecord {
    pub record: Record,
    pub line: String,
    pub digest: String,
}

impl EncodedRecord {
    pub fn new(record: Record) -> Result<Self> {
        let line = line::encode(&record)?;
        Ok(Self { record, digest: line::digest(&line), line })
    }

    pub fn decode(text: &str) -> Result<Self> {
        Ok(Self {
            record: line::decode(text)?,
            line: text.trim().to_owned(),
            digest: line::digest(text),
        })
    }
}
