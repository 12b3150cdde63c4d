//! Agents, on this machine or on Murmur. A module imports only those above it.

pub mod target;

pub mod request;

pub mod status;

mod backend;

pub mod local;
pub mod murmur;

mod local_evaluation;

pub mod flags;
pub mod metering;
pub mod outputs;

pub use backend::{Backend, StatusReader};
