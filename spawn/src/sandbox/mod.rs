//! The only runner of untrusted commands. The agent's `run` tool and every replay use it alike.
//!
//! A [`RunContext`] makes [`Snapshot`]s, and starts [`Run`]s from them. A run is one isolated
//! machine around a [`process::ProcessTree`], which runs commands and outlives none of them.

pub mod archive;
pub mod artifacts;
mod browse_folder;
mod cache;
mod capture;
mod checkouts;
mod context;
mod data;
mod diagnosis;
mod edit;
mod file_times;
mod folders;
mod hits;
mod lane;
mod machine;
mod matcher;
mod network;
mod opens;
mod ports;
pub mod process;
mod reads;
mod refusal;
mod run;
mod settings;
mod snapshot;
mod start;
mod store;
mod stored;
mod symptoms;

pub use cache::Cache;
pub use capture::Capture;
pub use context::RunContext;
pub use data::Data;
pub use edit::{FileContent, FileEdit};
pub use machine::trusted_path;
pub use network::Reached;
pub use reads::ReadWatch;
pub use run::{Run, Script};
pub use snapshot::{Snapshot, StoredLayer};
pub use start::{RunOptions, write_files};
