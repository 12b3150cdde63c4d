//! What proofrun noticed about a command, besides its status and its output.

/// Something that a run was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// What was refused, and what would allow it.
    pub sentence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    Connection,
    Limit,
    /// It tried something that works in a shell and not in a run, such as mounting.
    Difference,
    /// The command named it. Whether that is why it failed is not known.
    HiddenPath,
    /// The same for a variable.
    WithheldVariable,
    /// The run lacks what it looked for, and the machine has something of that name: a file that
    /// git ignores, or a server on a local port. A broken change would look for these too.
    Hint,
}

impl Refusal {
    pub fn is_hint(&self) -> bool {
        self.kind == RefusalKind::Hint
    }

    pub fn is_connection(&self) -> bool {
        self.kind == RefusalKind::Connection
    }

    /// Whether it is known to have happened, and not only guessed from a name in the output.
    pub fn is_certain(&self) -> bool {
        matches!(self.kind, RefusalKind::Connection | RefusalKind::Limit | RefusalKind::Difference)
    }

    pub fn is_limit(&self) -> bool {
        self.kind == RefusalKind::Limit
    }
}

/// Why a check that passed cannot be believed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HiddenFailure {
    /// A command to the left of a `|` failed, and not of SIGPIPE.
    Writer {
        command: String,
        exit: u8,
        /// The command after the `|` had ended by then. That may be why this one failed, since
        /// Python, curl and Node turn a closed pipe into an exit status of their own.
        reader_had_left: bool,
    },
    /// The check may have a pipeline, but it could not be watched.
    Unwatched,
}

impl HiddenFailure {
    /// The command that failed and its status, unless the pipe itself may be why it did.
    pub(super) fn writer(&self) -> Option<(&str, u8)> {
        match self {
            Self::Writer { command, exit, reader_had_left: false } => Some((command, *exit)),
            Self::Writer { .. } | Self::Unwatched => None,
        }
    }

    /// Whether that command failed with that status. Which end of a pipe finishes first is often
    /// chance, so it is not asked whether the reader had left.
    pub(super) fn is_of(&self, writer: (&str, u8)) -> bool {
        matches!(self, Self::Writer { command, exit, .. } if (command.as_str(), *exit) == writer)
    }

    /// Completes the sentence "The check ...".
    pub fn describe(&self) -> String {
        match self {
            Self::Writer { command, exit, .. } => {
                format!("passes only because a pipe hides that `{command}` exited {exit}")
            }
            Self::Unwatched => "has a `|` in bash that proofrun cannot follow, so a pipe could be \
                                hiding a failure"
                .into(),
        }
    }

    /// How to write the check if nothing is wrong with the software.
    pub fn advice(&self) -> String {
        match self {
            // The parser cannot read a here-document inside the brackets that are advised below.
            Self::Writer { command, .. } if command.contains("<<") => {
                "Run that command without the pipe. If its status is right, give it as `exit`."
                    .into()
            }
            Self::Writer { command, exit, .. } => format!(
                "If that is a fault, show it by running the command without the pipe. If that \
                 status is right, say so: write `( {command} || [ $? = {exit} ] )` in its place."
            ),
            Self::Unwatched => "Begin the check with `set -o pipefail;`.".into(),
        }
    }
}
