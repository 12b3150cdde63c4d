//! The only runner of untrusted commands. The agent's `run` tool and every replay use it alike.
//!
//! A [`Lab`] opens [`Site`]s. A site is a checkout, ports and a private home, around a
//! [`process::Cell`], which runs commands and outlives none of them.

pub mod artifacts;
mod capture;
mod checkout;
mod lab;
mod lane;
mod matcher;
pub mod ports;
pub mod process;
mod sandbox;
mod site;
mod tracked;
mod worktree;

pub use capture::Capture;
pub use lab::{Ground, Lab};
pub use sandbox::trusted_path;
pub use site::{Script, Site};
pub use tracked::lock_file_advice;
