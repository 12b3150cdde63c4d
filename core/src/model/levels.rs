//! The level of each changed file, which records had before they had [coverage](super::coverage).
//! It is read and shown, and never made.

use serde::{Deserialize, Serialize};

use crate::model::text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Levels {
    pub proved: usize,
    pub loaded: usize,
    pub not_run: usize,
    pub not_measured: usize,
    /// The first of the files.
    pub files: Vec<FileLevel>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileLevel {
    pub path: String,
    pub level: Level,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<Unmeasured>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// The build and the checks worked without it.
    NotRun,
    /// Undoing the change to it failed the build or a check.
    Proved,
    /// Spoiling it failed the build or a check.
    Loaded,
    NotMeasured,
}

/// Why a file was `not measured`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unmeasured {
    OutOfTime,
    Generated,
    Preview,
    Deleted,
    Link,
    Submodule,
    EmptyData,
    PolicyFolder,
}

impl FileLevel {
    /// Its level with any reason, such as "not measured (deleted)".
    pub fn describe(&self) -> String {
        let level = match self.level {
            Level::NotRun => "not run",
            Level::Proved => "proved",
            Level::Loaded => "loaded",
            Level::NotMeasured => "not measured",
        };
        let why = match self.why {
            None => return level.to_owned(),
            Some(Unmeasured::OutOfTime) => "time ran out",
            Some(Unmeasured::Generated) => "the build writes it anew",
            Some(Unmeasured::Preview) => "a preview was tested",
            Some(Unmeasured::Deleted) => "deleted",
            Some(Unmeasured::Link) => "a link",
            Some(Unmeasured::Submodule) => "a submodule",
            Some(Unmeasured::EmptyData) => "empty data",
            Some(Unmeasured::PolicyFolder) => "under .proofrun",
        };
        format!("{level} ({why})")
    }
}

impl Levels {
    /// How many files the change has, listed or not.
    pub fn count(&self) -> usize {
        self.proved + self.loaded + self.not_run + self.not_measured
    }

    /// Such as "Ran 4 of 5 changed files."
    pub fn sentence(&self) -> String {
        let ran = self.proved + self.loaded;
        let all = text::count(self.count(), "changed file");
        match self.not_measured {
            0 => format!("Ran {ran} of {all}."),
            _ if ran + self.not_run == 0 => format!("Could not measure whether the {all} ran."),
            1 => format!("Ran {ran} of {all}, and 1 was not measured."),
            unknown => format!("Ran {ran} of {all}, and {unknown} were not measured."),
        }
    }
}
