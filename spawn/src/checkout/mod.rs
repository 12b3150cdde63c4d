//! Fresh checkouts of a commit, and noticing that their tracked files were written to.

mod files;
pub mod tracked;

pub use files::{Checkout, Origin};
