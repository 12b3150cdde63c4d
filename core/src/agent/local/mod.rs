//! Agents on this machine.

mod backend;
pub mod store;
pub mod worker_pipe;

pub use backend::{Local, sweep};
