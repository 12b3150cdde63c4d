//! The commands. Each gathers facts, decides, then acts.

mod collect;
pub mod commit;
pub mod doctor;
mod fetch;
pub mod gate;
mod gather;
pub mod hook;
pub mod init;
mod local;
mod merge;
pub mod plan;
mod preview;
mod publish;
mod rounds;
pub mod schema;
mod source;
pub mod status;
mod target;
