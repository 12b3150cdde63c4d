//! The commands. Each gathers facts, decides, then acts.

mod fetch;
pub mod gate;
mod gather;
mod local;
mod merge;
pub mod plan;
mod preview;
mod publish;
mod rounds;
mod source;
mod target;
