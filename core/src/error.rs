//! The one error type. An error means "could not tell": it never says that a change is wrong.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed and what to do about it. Records store it as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub cause: Cause,
    pub message: String,
    pub help: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A flag, file or event that a person supplied.
    Input,
    /// The head does not merge into the base.
    Conflict,
    /// The policy's setup is broken, with or without the change.
    Setup,
    /// Two runs of the same thing disagreed.
    Flaky,
    Sandbox,
    NoKey,
    Auth,
    RateLimit,
    Timeout,
    Budget,
    /// The agent failed before it answered.
    Agent,
    /// The agent answered, but with nothing that holds.
    Verdict,
    Network,
    System,
}

impl Error {
    pub fn new(cause: Cause, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { cause, message: message.into(), help: help.into() }
    }

    pub fn input(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(Cause::Input, message, help)
    }

    pub fn system(message: impl Into<String>) -> Self {
        Self::new(Cause::System, message, "mend the cause above, then run this again")
    }
}

/// Turns a library's error into ours.
pub trait OrFail<T> {
    /// `doing` completes "could not ...".
    fn or_fail(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> OrFail<T> for Result<T, E> {
    fn or_fail(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Error::system(format!("could not {doing}: {error}")))
    }
}
