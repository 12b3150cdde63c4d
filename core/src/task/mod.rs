//! A task's worktree, and whether its record still vouches for what is in it.

mod apply;
mod archive;
mod attestation;
mod create;
mod entry;
mod hooks;
mod inventory;
mod marker;
mod private;
mod repair;
mod rules;
mod save;
mod tree;
mod unused_name;
mod worktree;
mod writer_copy;

pub use archive::archive;
pub use attestation::{Attested, attested, base_of, trusted};
pub use create::{Predecessor, check_vacant, create};
pub use marker::agent_of;
pub use repair::{restore_git_dir, restore_marker};
pub use worktree::{Head, Worktree};
