//! The files in which two commits differ, and how to undo the change to each.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use proofrun_core::Result;
use proofrun_core::git::Git;
use proofrun_core::model::Sha;

use crate::sandbox::{FileContent, FileEdit};

pub const POLICY_FOLDER: &str = ".proofrun";

/// What a path is in a tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    Absent,
    File { executable: bool },
    Link,
    Submodule,
}

/// A renamed file is one change, under its new path.
pub struct ChangedFile {
    pub path: PathBuf,
    pub kind: EntryKind,
    /// The id that git gives its content.
    pub object: String,
    old_path: PathBuf,
    old_kind: EntryKind,
    old_object: String,
}

/// The changes from `old` to `new`, in all of the repository or only in `folder`.
pub fn between(git: &Git, old: &Sha, new: &Sha, folder: Option<&str>) -> Result<Vec<ChangedFile>> {
    let how = ["diff-tree", "-r", "-z", "-M", "--ignore-submodules=none"];
    let args = [&how[..], &[old.as_str(), new.as_str(), "--"], folder.as_slice()].concat();
    let listing = git.feed(&args, b"")?;
    let mut fields = listing.split(|&byte| byte == 0).filter(|field| !field.is_empty());
    let mut files = Vec::new();
    // Each entry is `:MODE MODE ID ID STATUS` and its path, or for a rename both of its paths.
    while let Some(header) = fields.next().map(String::from_utf8_lossy) {
        let words: Vec<_> = header.trim_start_matches(':').split(' ').collect();
        let [old_mode, mode, old_object, object, status] = words[..] else { continue };
        let mut next_path =
            || PathBuf::from(OsString::from_vec(fields.next().unwrap_or_default().to_vec()));
        let old_path = next_path();
        files.push(ChangedFile {
            path: if status.starts_with('R') { next_path() } else { old_path.clone() },
            kind: EntryKind::of(mode),
            object: object.to_owned(),
            old_path,
            old_kind: EntryKind::of(old_mode),
            old_object: old_object.to_owned(),
        });
    }
    Ok(files)
}

impl EntryKind {
    fn of(mode: &str) -> Self {
        match mode {
            "000000" => Self::Absent,
            "120000" => Self::Link,
            "160000" => Self::Submodule,
            mode => Self::File { executable: mode == "100755" },
        }
    }
}

impl ChangedFile {
    /// The path that it had, if it was renamed.
    pub fn renamed_from(&self) -> Option<&PathBuf> {
        Some(&self.old_path).filter(|old| **old != self.path)
    }

    pub fn is_added(&self) -> bool {
        self.old_kind == EntryKind::Absent
    }

    /// Whether it is a file that is new, or of which only the content has changed.
    pub fn is_plain(&self) -> bool {
        matches!(self.kind, EntryKind::File { .. })
            && (self.is_added() || self.kind == self.old_kind)
    }

    /// The id of its earlier content, if it was a file.
    pub fn old_file(&self) -> Option<&str> {
        matches!(self.old_kind, EntryKind::File { .. }).then_some(&self.old_object)
    }

    /// The edits that put it back as the old commit has it.
    pub fn undo(&self, git: &Git) -> Result<Vec<FileEdit>> {
        let bytes = || git.feed(&["cat-file", "blob", &self.old_object], b"");
        let content = match self.old_kind {
            EntryKind::Absent | EntryKind::Submodule => FileContent::Removed,
            EntryKind::File { executable } => FileContent::File { bytes: bytes()?, executable },
            EntryKind::Link => FileContent::Link(OsString::from_vec(bytes()?).into()),
        };
        let new_name = FileEdit { path: self.path.clone(), content: FileContent::Removed };
        let old = FileEdit { path: self.old_path.clone(), content };
        Ok(self.renamed_from().map(|_| new_name).into_iter().chain([old]).collect())
    }
}
