//! Clean checkouts of a commit, and noticing that their tracked files were written to.

mod comparison;
mod edits;
mod file_list;
mod files;
mod gap;
mod history;
mod submodule;
pub mod tracked;

pub use comparison::Comparison;
pub use files::{Checkout, Origin, Plan};
