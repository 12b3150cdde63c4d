//! Commands that cannot outlive their owner.
//!
//! ```text
//! worker ── lifeline ──▶ supervisor    adopts orphans; cleans up when the lifeline closes
//!    └───── commands ──────▶ └ runner  enters the sandbox, then starts each command
//! ```
//!
//! The lifeline closes however the worker ends, so a preempt, a time-out and a crash all clean up
//! in the same way. One runner starts all of a cell's commands because Landlock lets a process
//! signal only those that share its sandbox.

mod cell;
mod landlock;
mod message;
pub mod runner;
pub mod supervisor;

pub use cell::{Cell, share_lane, share_with_supervisors};
pub use message::{Grants, Job, Setup};
