//! What two or more proofrun binaries share. A module imports only those above it.

mod error;

#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod model;

#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod evidence;

pub mod os;

pub mod git;

pub mod http;

pub mod secrets;

pub mod preview;

pub mod cli;

pub mod task;

pub mod agent;

pub use error::{Cause, Error, OrFail, OrNotRun, Result};
