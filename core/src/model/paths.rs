//! Matching repository paths against a policy's patterns.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{Error, Result};

/// Globs from the repository's root, in which `*` stays within one folder. A plain path also
/// matches everything beneath it.
#[derive(Clone, Debug)]
pub struct Patterns(GlobSet);

impl Patterns {
    pub fn new(patterns: &[String]) -> Result<Self> {
        Self::build(patterns, false)
    }

    pub fn in_any_case(patterns: &[String]) -> Result<Self> {
        Self::build(patterns, true)
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }

    /// Finds mistakes of syntax, without the cost of compiling anything.
    pub fn check(patterns: &[String]) -> Result<()> {
        parse(patterns, false).map(drop)
    }

    /// A pattern without the `./` and `/` that people put around a path.
    pub(super) fn trimmed(pattern: &str) -> &str {
        pattern.trim_start_matches("./").trim_matches('/')
    }

    fn build(patterns: &[String], any_case: bool) -> Result<Self> {
        parse(patterns, any_case)?.build().map(Self).map_err(invalid)
    }
}

fn parse(patterns: &[String], any_case: bool) -> Result<GlobSetBuilder> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        if pattern.starts_with('!') {
            let help = "list only the paths that it should match; `contract` wins over `skip`";
            return Err(Error::input(format!("{pattern:?} cannot exclude paths"), help));
        }
        let glob = Patterns::trimmed(pattern);
        let is_folder = pattern.ends_with('/') || !glob.contains(['*', '?', '[', '{']);
        for glob in [glob.to_owned()].into_iter().chain(is_folder.then(|| format!("{glob}/**"))) {
            let mut builder = GlobBuilder::new(&glob);
            builder.literal_separator(true).case_insensitive(any_case);
            set.add(builder.build().map_err(invalid)?);
        }
    }
    Ok(set)
}

fn invalid(error: globset::Error) -> Error {
    Error::input(error.to_string(), "write a path or a glob, like `docs/**/*.md`")
}
