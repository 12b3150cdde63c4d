//! I/O with no decisions.

pub mod files;
pub mod git;
pub mod http;
pub mod places;
pub mod redact;
pub mod scan;
pub mod trusted;

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

/// An environment variable. Empty counts as unset, as it does for an action's input.
pub fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Milliseconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// A key or token. It has no `Display`, and its `Debug` hides it.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// The first of these variables that is set.
    pub fn from_env(names: &[&str]) -> Option<Self> {
        names.iter().find_map(|name| env(name)).map(|value| Self(value.trim().to_owned()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(redact::MARK)
    }
}
