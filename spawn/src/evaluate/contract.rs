//! The files that say what is right, as the default branch has them and as a change edits them.

use std::collections::{BTreeSet, HashMap};

use proofrun_core::Result;
use proofrun_core::model::paths::Patterns;
use proofrun_core::model::text::fenced;
use proofrun_core::model::{Sha, sha256};
use proofrun_core::secrets::redact;

use super::diff::Diff;

/// A longer contract is only named, where an agent can read it for itself.
const MAX_SHORT: usize = 16_000;
const MAX_IN_BRIEF: usize = 120_000;
const MAX_FILES: usize = 3000;

/// Where an agent reads a long contract.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// In a run of the base. On the head, the change's build could have altered any copy.
    OnBase,
    InBrief,
}

/// A plain file in a tree.
#[derive(PartialEq, Eq)]
struct Blob {
    id: String,
    size: usize,
}

#[derive(Default)]
pub struct Contract {
    /// Where they are trusted from, and their paths there.
    pub trusted: Option<(Sha, Vec<String>)>,
    /// Their paths that the change edits.
    pub edited: BTreeSet<String>,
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

    /// The brief's section on the trusted files.
    pub fn briefing(&self, diff: &Diff, reading: Reading) -> Result<String> {
        let Some((commit, paths)) = &self.trusted else { return Ok(String::new()) };
        let (paths, base) = (&paths[..paths.len().min(MAX_FILES)], &diff.commits.base);
        let (trusted, on_base) = (blobs(diff, commit, paths)?, blobs(diff, base, paths)?);
        let is_long = trusted.values().map(|blob| blob.size).sum::<usize>() > MAX_SHORT;
        let mut parts = vec!["# The contract, from the default branch".to_owned()];
        let (mut named, mut missing, mut room) = (Vec::new(), Vec::new(), MAX_IN_BRIEF);
        for path in paths {
            // A run has only the base's history, and the base need not be the default branch.
            let readable = trusted.get(path).filter(|blob| on_base.get(path) == Some(blob));
            let is_named = readable.is_some() && is_long && reading == Reading::OnBase;
            let file =
                if is_named || room == 0 { None } else { diff.git.file(commit, path, room)? };
            match (file.filter(|bytes| bytes.len() <= room), readable) {
                (Some(bytes), _) => {
                    room -= bytes.len();
                    let text = redact::excerpt(&bytes, 0..bytes.len());
                    parts.push(format!("{path}:\n{}", fenced(&text)));
                }
                (None, Some(blob)) => named.push(format!("{path} ({} bytes)", blob.size)),
                (None, None) => missing.push(path.as_str()),
            }
        }
        if !named.is_empty() {
            let how = match reading {
                Reading::OnBase => "Read or search them with `run` and `on: base`".into(),
                Reading::InBrief => format!("Read them with `git show {base}:PATH`"),
            };
            parts.push(format!(
                "These files are left out for their size. {how}, as far as they bear on the \
                 change. Do not go by the head's copies.\n{}",
                fenced(&named.join("\n"))
            ));
        }
        if !missing.is_empty() {
            parts.push(format!(
                "These files are left out for their size, and the base's copies may differ from \
                 them. Say so in the summary if you go by one.\n{}",
                fenced(&missing.join("\n"))
            ));
        }
        Ok(parts.join("\n\n"))
    }
}

/// Those of `paths` that are plain files in `commit`.
fn blobs(diff: &Diff, commit: &Sha, paths: &[String]) -> Result<HashMap<String, Blob>> {
    let (wanted, mut blobs) =
        (BTreeSet::from_iter(paths.iter().map(String::as_str)), HashMap::new());
    diff.git.each(&["ls-tree", "-r", "-l", "-z", commit.as_str()], |entry| {
        let entry = String::from_utf8_lossy(entry);
        if let Some((about, path)) = entry.split_once('\t').filter(|it| wanted.contains(it.1))
            && let ["100644" | "100755", _, id, size] = Vec::from_iter(about.split_whitespace())[..]
            && let Ok(size) = size.parse()
        {
            blobs.insert(path.to_owned(), Blob { id: id.to_owned(), size });
        }
        Ok(())
    })?;
    Ok(blobs)
}
