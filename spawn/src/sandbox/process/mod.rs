//! Commands that cannot outlive their owner.
//!
//! ```text
//! worker ── lifeline ──▶ supervisor    adopts orphans; cleans up when the lifeline closes
//!    └───── commands ──────▶ └ runner  enters the sandbox, then starts each command
//! ```
//!
//! The lifeline closes however the worker ends, so a preempt, a time-out and a crash all clean up
//! in the same way. The runner watches the supervisor likewise, so the commands end whichever of
//! the three is killed. With namespaces, a short-lived process makes them and starts the runner as
//! their process 1.

mod census;
mod env_file;
mod landlock;
mod limits;
mod message;
mod mounts;
pub mod namespaces;
pub mod plain_copy;
pub mod runner;
pub mod supervisor;
mod tree;
mod usage;

pub use census::Census;
pub use limits::out_of_memory_kills;
pub use message::{Bind, Cached, Grants, Job, Overlay, Resource, Root, Setup};
pub use tree::{ProcessTree, Stream, share_with_supervisors};
