//! Which of a change's lines its evidence ran.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::text;

/// How many files a record lists. Its counts cover all of them.
const MAX_FILES: usize = 400;
/// How many ranges of lines a record lists for one file, of each kind.
const MAX_RANGES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// The changed statements outside tests that have a probe, and those of them that ran.
    pub statements: usize,
    pub statements_run: usize,
    /// The changed files that have something to run or to open, and those of them that were reached.
    pub file_count: usize,
    pub files_reached: usize,
    /// The first of those files, starting with the ones that were not reached.
    pub files: Vec<FileCoverage>,
    /// A sentence for each thing that lost probes their hits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: String,
    pub state: FileState,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_test: bool,
    /// The id that git gives the version of the file in which these lines are counted.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ran: Vec<Lines>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missed: Vec<Missed>,
}

/// In the order in which a report lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    /// It has probes, and none that counts was hit.
    NotRun,
    /// The same, but it was seen to be loaded, so its hits were not lost.
    OnlyLoaded,
    /// These four are source code in which no probe could be placed.
    DoesNotParse,
    TooLarge,
    Minified,
    NotUtf8,
    NotOpened,
    /// Some of it ran, but a changed function was never entered.
    PartlyRun,
    Run,
    /// It has no statement to probe, and a setup or a check opened it.
    Opened,
    /// The same, but only a build did.
    Built,
}

/// The first and the last of some lines, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lines(pub usize, pub usize);

/// Changed lines that did not run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missed {
    pub lines: Lines,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// No check entered that function at all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_never_entered: bool,
}

impl FileState {
    pub fn is_reached(self) -> bool {
        self >= Self::PartlyRun
    }

    pub fn is_unprobed(self) -> bool {
        (Self::DoesNotParse..=Self::NotUtf8).contains(&self)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotRun => "not run",
            Self::OnlyLoaded => "loaded, but not run",
            Self::DoesNotParse => "not probed, since it does not parse",
            Self::TooLarge => "not probed, since it is too large",
            Self::Minified => "not probed, since it is minified",
            Self::NotUtf8 => "not probed, since it is not UTF-8",
            Self::NotOpened => "not opened",
            Self::PartlyRun => "partly run",
            Self::Run => "run",
            Self::Opened => "opened",
            Self::Built => "built",
        }
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(first, last) = self;
        if first == last { write!(f, "{first}") } else { write!(f, "{first}-{last}") }
    }
}

impl FileCoverage {
    /// Whether a pass must say in `untested` why its checks do not do more.
    pub fn needs_reason(&self) -> bool {
        !self.is_test && self.state <= FileState::PartlyRun
    }
}

impl Coverage {
    /// Puts the files in order, and keeps as many as a record may list.
    pub fn ordered(mut self) -> Self {
        let place = |file: &FileCoverage| (file.is_test, file.state, file.missed.is_empty());
        self.files.sort_by(|a, b| (place(a), &a.path).cmp(&(place(b), &b.path)));
        self.shorten(MAX_FILES, MAX_RANGES);
        self
    }

    pub fn shorten(&mut self, files: usize, ranges: usize) {
        self.files.truncate(files);
        for file in &mut self.files {
            file.ran.truncate(ranges);
            file.missed.truncate(ranges);
        }
    }

    /// Such as "Ran 26 of 29 changed statements."
    pub fn sentence(&self) -> String {
        if self.statements == 0 {
            let all = text::count(self.file_count, "changed file");
            return format!("Reached {} of {all}.", self.files_reached);
        }
        let all = text::count(self.statements, "changed statement");
        format!("Ran {} of {all}.", self.statements_run)
    }
}
