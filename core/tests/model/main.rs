//! The pure model, through its public interface.
#![cfg(test)]

mod kept;
mod persona;
mod policy;
mod policy_hash;
mod record;
mod reuse;

use proofrun_core::model::record::Record;

const SAMPLE: &str = include_str!("../samples/record-1.json");

fn sample() -> Record {
    Record::from_json(SAMPLE).unwrap()
}
