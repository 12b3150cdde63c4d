//! The machine: its environment, clock, files and folders.

pub mod build_store;
mod clock;
mod environment;
pub mod files;
pub mod namespaces;
pub mod places;
pub mod scratch;
mod seal;

pub use clock::now;
pub use environment::{env, note_passed_variables, passed_variables};
