//! The task job: a writer changes a worktree, and what is found wrong with it goes back.

mod bounds;
pub mod flags;
mod prompts;
mod reviewer_choice;
mod reviewers;
mod writer_loop;

pub use writer_loop::run;
