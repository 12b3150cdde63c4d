//! The five actions in whole workflows: the real act, the real Claude Code CLI, a scripted model
//! and the fake GitHub.
#![allow(clippy::unwrap_used, reason = "this crate is test code")]

mod commands;
mod gate_only;
mod lifecycle;
mod merging;
mod preview;
mod stage;
mod verify;
mod warm;
