//! A client of Murmur's service. A module imports only those above it.

mod error;

mod transport;

mod cli;
mod mcp;
mod tracker;

mod client;
mod verifier;

mod backend;

pub(super) use backend::check_options;
pub use backend::{Murmur, no_tasks};
pub use client::Client;
pub use error::{CallError, CallErrorKind};
pub use tracker::AnswerTracker;
pub(super) use verifier::verifier;
