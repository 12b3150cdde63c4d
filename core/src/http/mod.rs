//! URLs, and the one HTTP client.

mod address;
mod client;
mod model_server;

pub use address::{endpoint, is_loopback, origin, parse};
pub use client::{Http, MAX_BODY, Request, Response, proxy};
pub use model_server::{may_send_model_key, model_server};
pub use url::Url;
