//! What can be wrong with a seed's data: it is unfit for use, or it is not the base's.
//!
//! A seed runs on the base. Only if the base cannot be seeded does it run on the head.

use std::fmt;

use super::question::NoBase;
use crate::model::suite::Step;

/// The most that a seed may leave in `$PROOFRUN_DATA`, which every run is given a copy of.
pub const MAX_DATA_BYTES: u64 = 2 * 1024 * 1024 * 1024;
pub const MAX_DATA_FILES: usize = 100_000;

/// What is wrong with the data of a seed that ran to its end. It says nothing about the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadData {
    Unchanged,
    TooLarge,
}

/// Why a seed ran on the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeededOnHead {
    NoBase(NoBase),
    /// This step failed on the base, both before and after the seed worked on the head.
    BaseFails(Step),
}

impl BadData {
    /// Completes "The seed ...".
    pub fn describe(self) -> String {
        match self {
            Self::Unchanged => "left $PROOFRUN_DATA unchanged or empty".into(),
            Self::TooLarge => format!(
                "left more in $PROOFRUN_DATA than the limit of {MAX_DATA_BYTES} bytes and \
                 {MAX_DATA_FILES} files"
            ),
        }
    }

    pub fn help(self) -> &'static str {
        match self {
            Self::Unchanged => {
                "have `setup` point the software at a database or at files under $PROOFRUN_DATA, \
                 since nothing else of a seed is kept"
            }
            Self::TooLarge => "seed less, since every run gets its own copy",
        }
    }
}

impl fmt::Display for SeededOnHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self {
            Self::NoBase(why) => why.reason().to_owned(),
            Self::BaseFails(step) => format!("{} fails on the base", step.name()),
        };
        write!(
            f,
            "The seed ran on the head, because {why}. So the head has not met the base's data."
        )
    }
}
