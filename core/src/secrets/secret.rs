//! A key that cannot be printed by accident.

use std::fmt;

use super::redact;
use crate::os::env;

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
