//! Types and rules. Nothing here touches a file, a clock or the network.

pub(crate) mod abridge;
pub mod agent_kind;
pub mod answer;
mod any_case;
mod carried;
pub mod concern;
pub mod coverage;
pub mod coverage_summary;
pub mod difference;
pub mod entry;
pub mod excerpt;
pub mod factor;
pub mod figure;
pub mod history;
mod interning;
pub mod kept;
pub mod last_verdict;
pub mod levels;
pub mod line;
pub mod location;
pub mod message;
pub mod network;
mod observed;
pub mod paths;
pub mod persona;
pub mod policy;
mod policy_hash;
mod policy_validation;
pub mod project;
pub mod queue;
pub mod raster;
pub mod receipt;
pub mod record;
mod replayed;
pub mod reuse;
pub mod sandbox_mode;
pub mod saved_build;
pub mod scope;
mod sha;
mod slug;
mod subject;
pub mod suite;
pub mod task;
pub mod text;
pub mod timings;
mod tool_rules;
pub mod usage;
pub mod verdict;
pub mod wording;
pub mod yaml;
pub mod yaml_text;

pub use sha::{Sha, sha256};
pub use slug::Slug;

use crate::{Error, Result};

/// Refuses stored JSON that a later release wrote.
pub fn known_format(stored: &serde_json::Value, newest: u32, name: &str) -> Result<()> {
    match stored["format"].as_u64() {
        Some(format) if format > newest.into() => Err(Error::input(
            format!("{name} has format {format}, and this release reads formats up to {newest}"),
            "upgrade proofrun, and pin every job to the same release",
        )),
        _ => Ok(()),
    }
}
