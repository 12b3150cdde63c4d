//! Every decision, as a pure function of facts. Nothing here reads a clock, a file or the network.

pub mod accept;
pub mod acknowledge;
pub mod base;
pub mod charge;
pub mod checks;
pub mod claim;
pub mod command;
pub mod commit;
pub mod encoded;
pub mod facts;
mod failing;
#[cfg(test)]
mod fixtures;
pub mod gate;
pub mod ledger;
pub mod memory;
pub mod merge;
pub mod pictures;
pub mod plan;
pub mod reason;
mod records;
pub mod stamp;
pub mod trigger;
