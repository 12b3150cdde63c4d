//! URLs, and the one HTTP client.

mod address;
mod client;

pub use address::{endpoint, is_loopback, origin, parse};
pub use client::{Http, MAX_BODY, Request, Response, proxy};
