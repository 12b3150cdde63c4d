//! What a turn can be asked to do.

mod agent;
pub mod answer;
pub mod clean;
mod dispatch;
pub mod draft_policy;
pub mod keep;
mod preview;
mod proven_checks;
mod record_source;
pub mod reproduce;
pub mod restore;
pub mod task;
pub mod time_policy;
mod turn;
mod verify;
pub mod warm;

pub use agent::Agent;
pub use dispatch::run;
