//! Every decision, as a pure function of facts. Nothing here reads a clock, a file or the network.

pub mod accept;
pub mod claim;
pub mod command;
pub mod facts;
pub mod gate;
pub mod merge;
pub mod plan;
pub mod reason;
pub mod stamp;
pub mod stored;
pub mod trigger;
