//! Running git without adding to the user's repository, and reading what a change cannot edit.

pub mod kept;
mod repository;
mod snapshot;
mod store;
pub mod trusted;

pub use repository::{Git, failure};
pub use snapshot::SCRATCH_EMAIL;
pub use store::ObjectStore;
