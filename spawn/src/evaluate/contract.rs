//! The files that say what is right, as the default branch has them and as a change edits them.

use proofrun_core::Result;
use proofrun_core::model::paths::Patterns;
use proofrun_core::model::{Sha, sha256};

use super::diff::Diff;

#[derive(Default)]
pub struct Contract {
    /// Where they are trusted from, and their paths there.
    pub trusted: Option<(Sha, Vec<String>)>,
    /// Their paths that the change edits.
    pub edited: Vec<String>,
    /// Changes when either the trusted files or the change's edits to them do.
    pub hash: String,
}

impl Contract {
    pub fn of(diff: &Diff, trusted: &Sha, patterns: &[String]) -> Result<Self> {
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let patterns = Patterns::new(patterns)?;
        let path = |entry: &str| entry.split_once('\t').unwrap_or_default().1.to_owned();
        let entries = |tree: &Sha| -> Result<Vec<String>> {
            let mut entries = Vec::new();
            diff.git.each(&["ls-tree", "-r", "-z", tree.as_str()], |entry| {
                let entry = String::from_utf8_lossy(entry);
                entries.extend(patterns.matches(&path(&entry)).then(|| entry.into_owned()));
                Ok(())
            })?;
            Ok(entries)
        };
        let (before, after) = (entries(trusted)?, entries(&diff.tree)?);
        Ok(Self {
            trusted: Some((trusted.clone(), before.iter().map(|entry| path(entry)).collect())),
            edited: diff.paths.iter().filter(|path| patterns.matches(path)).cloned().collect(),
            hash: sha256([before.join("\0"), after.join("\0")].join("\0\0")),
        })
    }
}
