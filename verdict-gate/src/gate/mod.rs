//! The gate: it reads a pull request, decides, reports the decision and merges what passed.

mod collect;
mod command;
pub mod gather;
mod given;
mod local;
mod lock;
mod merge;
mod publish;
mod rounds;
mod source;
pub mod target;

pub use command::{Args, OUTPUTS, SECRETS, run};
