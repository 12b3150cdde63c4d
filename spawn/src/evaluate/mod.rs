//! Choosing a change's suites, and asking its reviewers when the rules of evidence call for them.
//!
//! A verification evaluates once. A task evaluates each attempt that its writer makes.

mod both_sides;
mod brief;
mod candidate;
mod contract;
mod diff;
mod differences;
mod draft;
mod evaluator;
mod exploration;
mod head_lines;
mod kept_selection;
mod machine;
mod message;
mod own_policy;
mod patch;
mod review;
mod selection;
mod starting_point;
mod tools;

pub use candidate::{Candidate, subject_of};
pub use diff::Diff;
pub use evaluator::{Evaluator, ReviewVerdict};
pub use machine::describe as describe_machine;
pub use patch::{Kind, Shown};
pub use review::Reviewer;
