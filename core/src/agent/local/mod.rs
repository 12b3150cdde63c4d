//! Agents on this machine.

mod backend;
mod lifecycle;
mod recovery;
pub mod store;
pub mod worker_pipe;

pub use backend::Local;
pub use lifecycle::sweep;
