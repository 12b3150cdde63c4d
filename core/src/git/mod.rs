//! Running git, and reading the files that a change cannot edit.

mod repository;
pub mod trusted;

pub use repository::{Git, SCRATCH_EMAIL, failure};
