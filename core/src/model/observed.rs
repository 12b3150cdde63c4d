//! What one command was seen to do.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::model::difference::Difference;
use crate::model::verdict::Check;
use crate::model::{excerpt, sha256, text};

/// How a command ended. A time-out and a command that never ran are neither a pass nor a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandStatus {
    /// It exited with the right status and printed every `expect`.
    Passed {
        exit: i32,
    },
    Failed {
        exit: i32,
    },
    TimedOut,
    /// Something that it needs, such as its setup, did not work.
    CouldNotRun,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Observed {
    pub status: CommandStatus,
    /// Both streams, redacted and then shortened. If it could not run, this says why.
    pub output: String,
    /// Each `expect` that it did not print.
    pub missing: Vec<String>,
    /// Each `saw` that it did not print.
    pub unseen: Vec<String>,
    /// How it differs from the base, if it is a comparison's run on the head and does.
    pub difference: Option<Box<Difference>>,
}

impl Observed {
    /// A command that ran. `exit` is absent if it ran out of time.
    pub fn ran(
        exit: Option<i32>,
        output: String,
        missing: Vec<String>,
        unseen: Vec<String>,
    ) -> Self {
        let status = match exit {
            Some(0) if missing.is_empty() => CommandStatus::Passed { exit: 0 },
            Some(exit) => CommandStatus::Failed { exit },
            None => CommandStatus::TimedOut,
        };
        Self { status, output, missing, unseen, difference: None }
    }

    /// A short hash that tells whether a later run ended in the same way and printed the same.
    pub fn digest(&self) -> String {
        sha256(format!("{:?} {}", self.exit(), self.output))[..16].to_owned()
    }

    /// The same observation of a command whose right exit status is `right`, rather than 0.
    pub fn expecting_exit(self, right: u8) -> Self {
        let status = match self.exit() {
            Some(exit) if exit == i32::from(right) && self.missing.is_empty() => {
                CommandStatus::Passed { exit }
            }
            Some(exit) => CommandStatus::Failed { exit },
            None => self.status,
        };
        Self { status, ..self }
    }

    pub fn could_not_run(why: String) -> Self {
        let status = CommandStatus::CouldNotRun;
        Self { status, output: why, missing: Vec::new(), unseen: Vec::new(), difference: None }
    }

    pub fn passed(&self) -> bool {
        matches!(self.status, CommandStatus::Passed { .. })
    }

    /// It ran to its end, and did not do what was right.
    pub fn failed(&self) -> bool {
        matches!(self.status, CommandStatus::Failed { .. })
    }

    pub fn timed_out(&self) -> bool {
        self.status == CommandStatus::TimedOut
    }

    /// It failed, and in the way that its check says.
    pub fn shows_fault(&self) -> bool {
        self.failed() && self.unseen.is_empty()
    }

    /// The exit status, if it ran to its end.
    pub fn exit(&self) -> Option<i32> {
        match self.status {
            CommandStatus::Passed { exit } | CommandStatus::Failed { exit } => Some(exit),
            CommandStatus::TimedOut | CommandStatus::CouldNotRun => None,
        }
    }

    /// Completes the sentence "It ...".
    pub fn describe(&self) -> String {
        let ending = match self.status {
            _ if self.difference.is_some() => return "differs from the base".into(),
            CommandStatus::Passed { exit } | CommandStatus::Failed { exit } => {
                format!("exited {exit}")
            }
            CommandStatus::TimedOut => "ran out of time".into(),
            CommandStatus::CouldNotRun => return "could not be run".into(),
        };
        if self.missing.is_empty() {
            ending
        } else {
            format!("{ending} and did not print {}", text::quoted(&self.missing))
        }
    }

    /// What shows how it ended: its difference from the base if it has one, and otherwise its output.
    pub fn evidence(&self) -> Cow<'_, str> {
        self.difference.as_ref().map_or(self.output.as_str().into(), |it| it.text().into())
    }

    /// A copy with at most `limit` bytes of output, which keeps the lines that `check` looks for.
    pub fn shortened(&self, check: &Check, limit: usize) -> Self {
        let output = excerpt::fit(&self.output, &check.marks(), limit).into();
        let difference = self.difference.as_ref().map(|it| it.shortened(limit).into());
        Self { output, difference, ..self.clone() }
    }
}

/// An observation as a record holds it.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// Left out where [`Self::implied_status`] gives it, as in all of the first release's records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<StoredStatus>,
    exit: Option<i32>,
    output: String,
    missing: Vec<String>,
    unseen: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    difference: Option<Box<Difference>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredStatus {
    Passed,
    Failed,
    TimedOut,
    CouldNotRun,
}

/// The first release stored a check that it could not run as exit 1, with output that starts so.
const FIRST_NOT_RUN: &str = "proofrun could not run this check.";

impl Stored {
    fn implied_status(&self) -> StoredStatus {
        match self.exit {
            Some(0) if self.missing.is_empty() => StoredStatus::Passed,
            Some(1) if self.output.starts_with(FIRST_NOT_RUN) => StoredStatus::CouldNotRun,
            Some(_) => StoredStatus::Failed,
            None => StoredStatus::TimedOut,
        }
    }
}

impl From<Stored> for Observed {
    fn from(stored: Stored) -> Self {
        let status = match (stored.status.unwrap_or(stored.implied_status()), stored.exit) {
            (StoredStatus::Passed, Some(exit)) => CommandStatus::Passed { exit },
            (StoredStatus::Failed, Some(exit)) => CommandStatus::Failed { exit },
            (StoredStatus::TimedOut, _) => CommandStatus::TimedOut,
            _ => CommandStatus::CouldNotRun,
        };
        let Stored { output, missing, unseen, difference, .. } = stored;
        Self { status, output, missing, unseen, difference }
    }
}

impl From<Observed> for Stored {
    fn from(observed: Observed) -> Self {
        let exit = observed.exit();
        let Observed { status, output, missing, unseen, difference } = observed;
        let status = match status {
            CommandStatus::Passed { .. } => StoredStatus::Passed,
            CommandStatus::Failed { .. } => StoredStatus::Failed,
            CommandStatus::TimedOut => StoredStatus::TimedOut,
            CommandStatus::CouldNotRun => StoredStatus::CouldNotRun,
        };
        let stored = Self { status: None, exit, output, missing, unseen, difference };
        Self { status: Some(status).filter(|it| *it != stored.implied_status()), ..stored }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_releases_observations_get_their_status() {
        for (exit, output, missing, status) in [
            (json!(0), "", json!([]), CommandStatus::Passed { exit: 0 }),
            (json!(0), "", json!(["a"]), CommandStatus::Failed { exit: 0 }),
            (json!(1), "", json!([]), CommandStatus::Failed { exit: 1 }),
            (json!(null), "", json!([]), CommandStatus::TimedOut),
            (json!(1), FIRST_NOT_RUN, json!([]), CommandStatus::CouldNotRun),
        ] {
            let stored = json!({"exit": exit, "output": output, "missing": missing, "unseen": []});
            let observed: Observed = serde_json::from_value(stored).unwrap();
            assert_eq!(observed.status, status);
            assert_eq!(serde_json::from_value::<Observed>(json!(observed)).unwrap(), observed);
        }
    }

    #[test]
    fn no_output_can_change_a_commands_status() {
        let forged = Observed::ran(Some(1), FIRST_NOT_RUN.into(), Vec::new(), Vec::new());
        assert!(serde_json::from_value::<Observed>(json!(forged)).unwrap().failed());
    }
}
