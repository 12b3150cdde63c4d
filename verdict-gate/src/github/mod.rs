//! The GitHub client and GitHub's own types. Nothing here makes a decision.

mod artifacts;
mod call;
mod client;
mod conventions;
mod failure;
mod pages;
mod protection;
mod reads;
pub mod types;
mod writes;

pub use client::{API_VERSION, GitHub};
pub use conventions::{Author, Conventions};
pub use failure::{Failure, help_with_obstacle};
pub use pages::{in_parallel, join};
pub use protection::Branch;
