//! The report page: one HTML file, with no script and nothing outside it.

mod checks;
mod document;
mod gallery;
mod patch;
mod prose;
mod redaction;

pub use document::write;
