//! The GitHub client and GitHub's own types. Nothing here makes a decision.

mod client;
mod conventions;
mod pages;
mod protection;
mod reads;
pub mod types;
mod writes;

pub use client::{API_VERSION, Failure, GitHub};
pub use conventions::{Author, Conventions};
pub use pages::{in_parallel, join};
pub use protection::Branch;
