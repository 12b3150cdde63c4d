//! The name of an agent or a persona.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::text;
use crate::{Error, Result};

const MAX_LEN: usize = 63;

/// Matches `^[a-z][a-z0-9-]{0,62}$`, so it is safe in a path, a ref and a marker.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Slug(String);

impl Slug {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The valid slug closest to any text.
    pub fn nearest(raw: &str) -> Self {
        let lower = raw.to_ascii_lowercase();
        let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        let mut slug = words.collect::<Vec<_>>().join("-");
        if !slug.starts_with(|c: char| c.is_ascii_lowercase()) {
            slug.insert_str(0, "agent-");
        }
        slug.truncate(MAX_LEN);
        Self(slug.trim_end_matches('-').to_owned())
    }
}

impl FromStr for Slug {
    type Err = Error;

    fn from_str(raw: &str) -> Result<Self> {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        let starts_well = raw.starts_with(|c: char| c.is_ascii_lowercase());
        if starts_well && raw.len() <= MAX_LEN && raw.bytes().all(allowed) {
            return Ok(Self(raw.to_owned()));
        }
        Err(Error::input(
            format!("{:?} is not a valid slug", text::shorten(raw, 200)),
            format!(
                "use up to {MAX_LEN} of a-z, 0-9 and -, starting with a letter, like `{}`",
                Self::nearest(raw)
            ),
        ))
    }
}

impl TryFrom<String> for Slug {
    type Error = Error;

    fn try_from(raw: String) -> Result<Self> {
        raw.parse()
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_suggests_a_slug_that_is_accepted() {
        let long = "a".repeat(64);
        for (raw, suggestion) in [
            ("React", "react"),
            ("2048", "agent-2048"),
            ("socket.io", "socket-io"),
            ("../x", "x"),
            ("", "agent"),
            (&long, &long[1..]),
        ] {
            let error = raw.parse::<Slug>().unwrap_err();
            let help = error.help.unwrap();
            assert!(help.contains(&format!("`{suggestion}`")), "{help}");
            assert_eq!(suggestion.parse::<Slug>().unwrap().as_str(), suggestion);
        }
    }
}
