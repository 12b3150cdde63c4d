//! Comparing what a command did in one run with what it did in others.
//!
//! The others are usually the base's runs. Whatever they disagree on is left out.

mod description;
mod files;
mod image;
mod json;
mod lines;
mod names;
mod noise;
mod pictures;
mod recording;
mod recordings;
mod sections;
#[cfg(test)]
mod tests;

pub use files::{Compared, compare};
pub use noise::is_error;
pub use recording::{Content, Recorder, Recording};
pub use recordings::Recordings;
