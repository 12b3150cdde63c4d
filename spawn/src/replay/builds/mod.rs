//! Building each tree as seldom as is safe.
//!
//! A build is taken from this job if it has been made here, or else from the machine's store.
//! Otherwise it is run, from the cache of a clean build of the default branch where that is safe.
//!
//! A stored build shows nothing about today's network. If the head's build used the network, or
//! tried to, a stored base is enough to pass the change, but is built again from nothing before the
//! change is blamed. A base never starts from a cache, and a job that is run again after a block
//! builds the head from nothing.

mod background;
mod built;
mod git_index;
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
