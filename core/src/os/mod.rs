//! The machine: its environment, clock, files and folders.

mod clock;
mod environment;
pub mod files;
pub mod namespaces;
pub mod places;
pub mod scratch;

pub use clock::now;
pub use environment::{env, note_passed_variables, passed_variables};
