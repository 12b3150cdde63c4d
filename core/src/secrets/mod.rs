//! Holding, finding and hiding secrets.

pub mod redact;
pub mod scan;
mod secret;

pub use secret::Secret;
