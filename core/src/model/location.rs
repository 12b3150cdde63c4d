//! The line that a finding or a concern is about.

use std::fmt;

use crate::model::Sha;
use crate::model::subject::Subject;
use crate::model::verdict::path_and_line;

#[derive(Clone, Copy)]
pub struct Location<'a> {
    /// As the agent wrote it, in the tree that it ran.
    pub at: &'a str,
    /// What was being tested then, if that is known.
    pub subject: Option<&'a Subject>,
}

impl<'a> Location<'a> {
    /// The head, and the path and the line in it.
    pub fn in_head(self) -> Option<(&'a Sha, &'a str, u32)> {
        let (subject, (path, tested)) = (self.subject?, path_and_line(self.at)?);
        let moved = subject.head_lines.iter().find(|it| it.at == self.at);
        Some((&subject.head, path, moved.map_or(Some(tested), |it| it.line)?))
    }
}

/// It has the head's own line number where that is known.
impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.in_head(), self.subject.and(path_and_line(self.at))) {
            (Some((_, path, line)), _) => write!(f, "{path}:{line}"),
            (None, Some(_)) => write!(f, "{}, once merged", self.at),
            (None, None) => f.write_str(self.at.trim()),
        }
    }
}
