//! Building each tree as seldom as is safe.
//!
//! A build is taken from this job if it has been made here, or else from the machine's store.
//! Otherwise it is run, from the cache of a clean build of the default branch where that is safe.

mod background;
mod built;
mod job;
mod layer;
mod making;
mod request;
mod staleness;
mod start;
mod storing;
mod warm;

pub use built::Built;
pub use job::Builds;
pub use request::{BuildRequest, Demand};
pub use warm::Warmed;
