//! The gate and the plan: the real binary against the fake GitHub.
#![allow(clippy::unwrap_used, reason = "this crate is test code")]

mod claims;
mod comment;
mod deciding;
mod merging;
mod people;
mod plan;
mod queue;
mod scene;
mod stored;
mod transport;
