//! Running evidence again with no model, and judging what happened.

pub mod earlier;
#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod judge;
pub mod runs;
pub mod screen;
pub mod trial;

mod commits;

pub use commits::Commits;
