//! What a turn can be asked to do.

mod agent;
pub mod answer;
mod dispatch;
pub mod reproduce;
pub mod task;
mod turn;
mod verify;

pub use agent::Agent;
pub use dispatch::run;
