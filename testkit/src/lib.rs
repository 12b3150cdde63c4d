//! Fakes and a harness for testing the binaries from outside. Imports no product type.
//!
//! A test makes a [`World`], puts a [`Repo`] and perhaps a [`Model`] in it, runs a real binary and
//! asserts on the [`Run`]. Everything here panics on failure, with what a reader needs to see.
#![allow(clippy::unwrap_used, reason = "this crate is test code")]

mod command;
pub mod github;
pub mod http;
pub mod internet;
pub mod model;
pub mod murmur;
pub mod picture;
mod processes;
mod repo;
mod run;
pub mod runner;
pub mod till;
pub mod tools;
mod wait;
mod world;

pub use command::{Cmd, Running};
pub use model::{Model, Step};
pub use processes::{Process, is_alive};
pub use repo::Repo;
pub use run::Run;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use wait::{eventually, eventually_some};
pub use world::{World, bin_dir, project_root};
