//! A binary's inputs, outputs and exit code. This is the only module that prints.

pub mod actions;
mod app;
mod describe;
mod entry;
mod inputs;
pub mod log;
mod outputs;
pub mod report;

pub use app::{App, Exit, Output, SecretInput};
pub use entry::{exit_on_panic, main};
pub use inputs::{Switch, refusal};
pub use outputs::Outputs;
