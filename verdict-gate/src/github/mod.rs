//! The GitHub client: calls, with no decisions.

mod client;
mod pages;
mod protection;
mod reads;
mod writes;

pub use client::{API_VERSION, Failure, GitHub};
pub use pages::{join, side_by_side};
pub use reads::Files;
pub use writes::NewStatus;
