//! The name of an archive of builds, which passes from `warm` through the gate to a verify job.

use std::fmt;
use std::str::FromStr;

use super::Sha;
use crate::{Error, Result};

const DIGITS: usize = 64;

/// It is written `COMMIT-DIGEST`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedBuild {
    pub commit: Sha,
    /// The archive's SHA-256, in lower-case hex.
    pub digest: String,
}

impl FromStr for SavedBuild {
    type Err = Error;

    fn from_str(raw: &str) -> Result<Self> {
        let is_hex = |digit: u8| matches!(digit, b'0'..=b'9' | b'a'..=b'f');
        let parse = || {
            let (commit, digest) = raw.split_once('-')?;
            let is_digest = digest.len() == DIGITS && digest.bytes().all(is_hex);
            is_digest.then_some(Self { commit: commit.parse().ok()?, digest: digest.to_owned() })
        };
        parse().ok_or_else(|| {
            Error::input(
                "it is not a full commit SHA, a hyphen and a SHA-256 digest",
                "pass the `build` output of `warm` as it is",
            )
        })
    }
}

impl fmt::Display for SavedBuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.commit, self.digest)
    }
}
