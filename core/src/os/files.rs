//! Bounded reads, atomic writes and private folders.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

pub use super::scratch::remove_folder;
use super::scratch::{self, Lifetime};
use crate::model::record::{self, Record};
use crate::model::{line, text};
use crate::{Error, OrFail, Result};

/// A file that a person named, of at most `limit` bytes. `-` is standard input.
pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    // Not `/dev/stdin`, which cannot be opened if it is a socket or another user's pipe.
    let source = match path.to_str() {
        Some("-") => std::io::stdin().as_fd().try_clone_to_owned().map(File::from),
        _ => File::open(path),
    };
    let mut bytes = Vec::new();
    source.and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)).map_err(
        |error| {
            Error::input(format!("could not read {}: {error}", path.display()), "check the path")
        },
    )?;
    text::within(limit, bytes.len(), &path.display().to_string())?;
    Ok(bytes)
}

pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    text::decode(&read(path, limit)?, &path.display().to_string())
}

/// A record, as JSON or as a line.
pub fn read_record(path: &Path) -> Result<Record> {
    let text = read_text(path, record::MAX_BYTES)?;
    if text.trim_start().starts_with('{') { Record::from_json(&text) } else { line::decode(&text) }
}

/// JSON that proofrun stored, or `None` if the file is not there.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let doing = format!("read {}", path.display());
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => serde_json::from_slice(&bytes.or_fail(&doing)?).or_fail(&doing),
    }
}

pub fn store(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).or_fail("write JSON")?;
    replace(path, json + "\n")
}

/// Replaces a file in one step, so that a crash leaves the old content or the new.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let path = std::path::absolute(path)?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(content.as_ref())?;
        file.as_file().sync_data()?;
        file.persist(&path)?;
        Ok(())
    };
    write().or_fail(format_args!("write {}", path.display()))
}

/// Whether this user can run the file as a program.
pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Makes a folder, and its parents, that only this user can enter.
pub fn make_private(path: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.or_fail(format_args!("create {}", path.display()))
}

/// A fresh private folder in `parent`, removed when dropped unless it is kept.
pub fn scratch_in(parent: &Path) -> Result<TempDir> {
    scratch::make(parent, Lifetime::UntilOld)
}

/// A fresh private folder in the job's temporary folder, or else the system's.
pub fn scratch() -> Result<TempDir> {
    scratch_in(&scratch::parent())
}
