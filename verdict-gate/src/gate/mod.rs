//! The gate: it reads a pull request, decides, reports the decision and merges what passed.

mod acknowledge;
mod album;
mod collect;
mod command;
mod dispatch;
pub mod gather;
mod given;
mod job;
mod local;
mod lock;
mod merge;
mod progress;
mod publish;
mod result;
mod round;
mod rounds;
pub mod saved_build;
mod schedule;
mod source;
pub mod target;
mod workflow;

pub use command::{Args, OUTPUTS, SECRETS, run};
