//! What two or more proofrun binaries share. A module imports only those above it.

mod error;

pub mod model;

pub mod sys;

pub mod console;

pub mod agents;

pub use error::{Cause, Error, OrFail, Result};
