//! Holding, finding and hiding secrets.

pub mod escapes;
mod fields;
mod find;
mod known;
mod login;
mod readings;
pub mod redact;
mod rules;
pub mod scan;
mod secret;

pub use known::PREVIEW_HEADERS;
pub use secret::Secret;
