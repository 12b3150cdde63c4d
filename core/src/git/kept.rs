//! Reading a commit's kept checks.

use super::Git;
use crate::model::Sha;
use crate::model::kept::{self, FOLDER, KeptChecks, MAX_FILES, MAX_TOTAL_BYTES};
use crate::model::text;
use crate::{Error, Result};

pub struct KeptFile {
    pub path: String,
    /// The id of its content.
    pub object: String,
    pub content: Result<KeptChecks>,
}

/// A kept file, as the tree lists it.
struct Entry<'a> {
    path: &'a str,
    mode: &'a str,
    object: &'a str,
    size: usize,
}

/// The kept files of a commit or tree for whose paths `is_wanted` holds. One git call lists them and
/// one reads them all. The inner error says that the folder as a whole is past a limit.
pub fn kept_in(
    git: &Git,
    commit: &Sha,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Result<Vec<KeptFile>>> {
    let listing = git.list(&["ls-tree", "-r", "-z", "--long", commit.as_str(), "--", FOLDER])?;
    let mut entries: Vec<_> = listing.iter().filter_map(|line| Entry::parse(line)).collect();
    entries.retain(|entry| kept::is_kept_file(entry.path));
    // A file that is too large is an error of its own, and must not disable the others.
    let total: usize = entries.iter().map(|entry| entry.size.min(kept::MAX_BYTES)).sum();
    if entries.len() > MAX_FILES || total > MAX_TOTAL_BYTES {
        return Ok(Err(Error::input(
            format!("{FOLDER} has more than {MAX_FILES} files or {MAX_TOTAL_BYTES} bytes"),
            "remove the stale ones, and move others into the project's own tests",
        )));
    }
    entries.retain(|entry| is_wanted(entry.path));
    read_all(git, &entries).map(Ok)
}

fn read_all(git: &Git, entries: &[Entry<'_>]) -> Result<Vec<KeptFile>> {
    let readable = entries.iter().filter(|entry| entry.check().is_ok());
    let mut texts = git.blobs(&Vec::from_iter(readable.map(|entry| entry.object)))?.into_iter();
    let mut files = Vec::new();
    for entry in entries {
        let content = match entry.check() {
            Ok(()) => KeptChecks::parse(&texts.next().unwrap_or_default(), entry.path),
            Err(error) => Err(error),
        };
        files.push(KeptFile { path: entry.path.into(), object: entry.object.into(), content });
    }
    Ok(files)
}

impl<'a> Entry<'a> {
    /// Reads `MODE TYPE OBJECT SIZE<tab>PATH`. A submodule has `-` for its size.
    fn parse(line: &'a str) -> Option<Self> {
        let (about, path) = line.split_once('\t')?;
        let words: Vec<_> = about.split_whitespace().collect();
        let [mode, _, object, size] = words[..] else { return None };
        Some(Self { path, mode, object, size: size.parse().unwrap_or(0) })
    }

    /// Refuses a file that is not to be read.
    fn check(&self) -> Result<()> {
        let path = self.path;
        if !self.mode.starts_with("100") {
            return Err(Error::input(format!("{path} is not a plain file"), "replace it with one"));
        }
        if ![".yml", ".yaml"].iter().any(|ending| path.to_lowercase().ends_with(ending)) {
            let help = format!("end its name with `.yml`, or move it out of {FOLDER}");
            return Err(Error::input(format!("{path} is not read under that name"), help));
        }
        text::within(kept::MAX_BYTES, self.size, path)
    }
}
