//! The gate and the plan: the real binary against the fake GitHub.
#![allow(clippy::unwrap_used, reason = "this crate is test code")]

mod acceptance_cover;
mod accepted_failures;
mod carried_failures;
mod claims;
mod commands;
mod comment;
mod contract;
mod conventions;
mod deciding;
mod format_1;
mod graphql;
mod labels;
mod lost_replays;
mod merging;
mod moved_base;
mod people;
mod pictures;
mod plan;
mod previews;
mod proxy;
mod queue;
mod refusals;
mod rendering;
mod reports;
mod saved_builds;
mod scene;
mod secrets;
mod simulation;
mod spend;
mod stacks;
mod stored;
mod transport;
