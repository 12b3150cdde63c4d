//! The only runner of untrusted commands. The agent's `run` tool and every replay use it alike.
//!
//! A [`RunContext`] opens [`Run`]s. A run is a checkout, ports and a private home, around a
//! [`process::ProcessTree`], which runs commands and outlives none of them.

pub mod artifacts;
mod capture;
mod context;
mod lane;
pub mod machine;
mod matcher;
#[allow(dead_code, unused_imports, reason = "runs do not use it yet")]
pub mod network;
pub mod ports;
pub mod process;
mod run;
pub mod settings;
mod worktree;

pub use capture::Capture;
pub use context::{CheckoutKind, RunContext};
pub use machine::trusted_path;
pub use run::{Run, Script};
