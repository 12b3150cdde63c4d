//! Agents on this machine.

mod backend;
mod recovery;
pub mod store;
pub mod worker_pipe;

pub use backend::{Local, sweep};
