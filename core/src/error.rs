//! The one error type. An error means "could not tell": it never says that a change is wrong.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed and, where that is known, what to do about it. Records store it as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub cause: Cause,
    pub message: String,
    /// The next step for the person who reads the message.
    #[serde(default, with = "empty_if_none")]
    pub help: Option<String>,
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
    /// What the policy runs fails on the head and the base alike.
    BaseBroken,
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

/// The next step for each failure of the machine, by the words in which glibc and musl report it.
/// Words are matched, not error numbers, because git and other programs pass on only the words.
const SYSTEM_HELP: [(&[&str], &str); 5] = [
    (&["no space left on device", "quota exceeded"], "free some disk space, then run this again"),
    (&["permission denied"], "give this user access to it, or run this as the user who owns it"),
    (&["read-only file system"], "use a folder on a file system that can be written"),
    (
        &["too many open files", "no file descriptors available"],
        "raise the limit on open files with `ulimit -n`",
    ),
    (&["cannot allocate memory", "out of memory"], "free some memory, or use a larger machine"),
];

impl Error {
    /// An empty `help` means that there is none.
    pub fn new(cause: Cause, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { cause, message: message.into(), help: None }.with_help(help)
    }

    pub fn input(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(Cause::Input, message, help)
    }

    /// A failure of the machine. It has help only if the message names a cause with a known cure.
    pub fn system(message: impl Into<String>) -> Self {
        let message = message.into();
        let lowercase = message.to_lowercase();
        let known = SYSTEM_HELP
            .iter()
            .find(|(phrases, _)| phrases.iter().any(|phrase| lowercase.contains(phrase)));
        Self { cause: Cause::System, message, help: known.map(|(_, help)| (*help).to_owned()) }
    }

    /// A failure to start a program that is looked up on `PATH`.
    pub fn could_not_run(program: &str, error: &io::Error) -> Self {
        let failure = Self::system(format!("could not run {program}: {error}"));
        match error.kind() {
            io::ErrorKind::NotFound => {
                failure.with_help(format!("install {program}, or add its folder to PATH"))
            }
            _ => failure,
        }
    }

    /// Replaces the help. An empty one removes it.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()).filter(|help| !help.is_empty()), ..self }
    }

    /// The message, and then the help if there is any.
    pub fn sentences(&self) -> Vec<&str> {
        [self.message.as_str()].into_iter().chain(self.help.as_deref()).collect()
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

/// Turns the failure to start a program into an error that says how to get the program.
pub trait OrNotRun<T> {
    fn or_not_run(self, program: &str) -> Result<T>;
}

impl<T> OrNotRun<T> for io::Result<T> {
    fn or_not_run(self, program: &str) -> Result<T> {
        self.map_err(|error| Error::could_not_run(program, &error))
    }
}

/// Format 1 stores help as a string, which is empty if there is none.
mod empty_if_none {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(help: &Option<String>, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(help.as_deref().unwrap_or_default())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
        Ok(Option::<String>::deserialize(from)?.filter(|help| !help.is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use rustix::io::Errno;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_failure_of_the_machine_has_help_only_if_its_cause_implies_some() {
        let help = |errno| Err::<(), _>(io::Error::from(errno)).or_fail("write").unwrap_err().help;
        for (errno, expected) in [
            (Errno::NOSPC, "disk space"),
            (Errno::DQUOT, "disk space"),
            (Errno::ACCESS, "access"),
            (Errno::ROFS, "can be written"),
            (Errno::MFILE, "ulimit -n"),
            (Errno::NOMEM, "memory"),
        ] {
            assert!(help(errno).is_some_and(|help| help.contains(expected)), "{errno}");
        }
        assert_eq!((help(Errno::NOENT), help(Errno::PIPE)), (None, None));
    }

    #[test]
    fn help_is_stored_as_a_string() {
        for (stored, help) in [("", None), ("try again", Some("try again"))] {
            let json = json!({"cause": "system", "message": "broke", "help": stored});
            let error: Error = serde_json::from_value(json.clone()).unwrap();
            assert_eq!((error.help.as_deref(), json!(error)), (help, json));
        }
    }
}
