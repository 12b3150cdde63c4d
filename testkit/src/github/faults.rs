//! Switches that make requests go wrong, and the log of what was asked.

use std::sync::Arc;
use std::time::Instant;

use super::wire::{Reply, Request};

#[derive(Clone)]
pub enum Effect {
    /// Send this and change nothing.
    Refuse(Reply),
    /// Carry the request out, then send this instead of its reply.
    LoseReply(Reply),
    /// Carry the request out, then close the connection.
    HangUp,
    /// Call this first. It may use the fake, and may return a reply to send instead.
    Before(Arc<Hook>),
}

pub type Hook = dyn Fn(&Request) -> Option<Reply> + Send + Sync;

impl Effect {
    pub fn status(status: u16, message: &str) -> Self {
        Self::Refuse(Reply::error(status, message))
    }

    pub fn secondary_limit(retry_after: u64) -> Self {
        let message = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.";
        Self::Refuse(Reply::error(403, message).header("Retry-After", &retry_after.to_string()))
    }

    /// Let something happen just before the request is served.
    pub fn before(happen: impl Fn() + Send + Sync + 'static) -> Self {
        Self::Before(Arc::new(move |_| {
            happen();
            None
        }))
    }
}

pub(super) struct Fault {
    pub pattern: String,
    pub times: usize,
    pub effect: Effect,
}

impl Request {
    /// `pattern` is a method and a part of the path or query, such as `PUT /merge`.
    pub fn matches(&self, pattern: &str) -> bool {
        let (method, part) = pattern.split_once(' ').unwrap_or((pattern, ""));
        (method == "*" || method == self.method) && self.path.contains(part)
    }

    /// Whether it can change anything.
    pub fn is_write(&self) -> bool {
        match self.json()["query"].as_str() {
            Some(document) => document.trim_start().starts_with("mutation"),
            None => self.method != "GET" && !self.resource().ends_with("/git-upload-pack"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub request: Request,
    pub reply: Option<Reply>,
    /// The operation's path in GitHub's OpenAPI description, if the request reached one.
    pub route: Option<&'static str>,
    pub started: Instant,
    pub finished: Instant,
}
