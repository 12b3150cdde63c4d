//! The `plan` command, which turns an event into what the verify job should do.

mod command;
mod fetch;
mod preview;
mod saved_build;

pub use command::{Args, OUTPUTS, SECRETS, run};
