//! The mirror, proxy and CA settings that a run gets from this machine's package tools.
//!
//! No file is copied. Each is parsed, and a new one is written from the keys that [`tools`] lists,
//! so a comment or an unknown key cannot carry a credential into a run.

mod address;
mod file;
mod filter;
mod formats;
mod gradle;
mod properties;
mod sources;
mod survey;
#[cfg(test)]
mod tests;
mod tools;
mod xml;

pub use sources::Sources;
pub use survey::Settings;
pub use tools::names_in_installations;
