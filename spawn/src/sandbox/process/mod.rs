//! Commands that cannot outlive their owner.
//!
//! ```text
//! worker ── lifeline ──▶ supervisor    adopts orphans; cleans up when the lifeline closes
//!    └───── commands ──────▶ └ runner  enters the sandbox, then starts each command
//! ```
//!
//! The lifeline closes however the worker ends, so a preempt, a time-out and a crash all clean up
//! in the same way. One runner starts all of a processes's commands because Landlock lets a process
//! signal only those that share its sandbox.

mod landlock;
mod message;
pub mod runner;
pub mod supervisor;
mod tree;

pub use message::{Grants, Job, Setup};
pub use tree::{ProcessTree, share_lane, share_with_supervisors};
