//! The gate and the plan: the real binary against the fake GitHub.
#![allow(clippy::unwrap_used, reason = "this crate is test code")]

mod claims;
mod comment;
mod contract;
mod deciding;
mod format_1;
mod graphql;
mod merging;
mod people;
mod plan;
mod proxy;
mod queue;
mod rendering;
mod scene;
mod secrets;
mod simulation;
mod spend;
mod stored;
mod transport;
