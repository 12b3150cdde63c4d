//! Reading what commands saved in `$PROOFRUN_ARTIFACTS`, from outside their sandbox.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use proofrun_core::model::record::Artifacts;
use proofrun_core::os::files;
use proofrun_core::secrets::{escapes, redact};
use proofrun_core::{Error, OrFail, Result};
use rustix::fs::{Mode, OFlags, ResolveFlags};

pub const MAX_FILES: usize = 100;
pub const MAX_BYTES: u64 = 16 * 1024 * 1024;
/// Folders and links count too, so that a walk always ends soon.
const MAX_ENTRIES: usize = 10_000;
/// How many files a record names.
const MAX_LISTED: usize = 10;
const WITHHELD: &str = "This file was left out. It holds a secret, and it is not text, so \
    redaction would have damaged it.\n";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Artifact {
    /// From the artifacts folder.
    pub name: PathBuf,
    pub size: u64,
    pub modified: SystemTime,
}

/// Cleaned copies of what one run saved. They are deleted with the last clone.
#[derive(Clone, Debug, Default)]
pub struct Saved {
    copies: Option<Arc<Copies>>,
    /// Some files were over the limits.
    pub is_partial: bool,
    /// The files that could not be saved, each with the reason.
    pub(super) lost: Vec<(PathBuf, Error)>,
}

#[derive(Debug)]
struct Copies(PathBuf);

impl Saved {
    /// `destination` is a folder that nothing else uses.
    pub(super) fn from_run(folder: &Path, destination: PathBuf) -> Self {
        let mut found = list(folder);
        let count = found.len();
        found.retain(|artifact| artifact.size <= MAX_BYTES);
        found.truncate(MAX_FILES);
        let mut lost = Vec::new();
        for artifact in &found {
            let name = artifact.name.as_os_str().as_bytes();
            let name = PathBuf::from(OsString::from_vec(redact::bytes(name, 0..name.len())));
            if let Err(error) = copy(folder, artifact, destination.join(&name)) {
                lost.push((name, error));
            }
        }
        Self { copies: Some(Arc::new(Copies(destination))), is_partial: found.len() < count, lost }
    }

    /// Each file's name, and where its copy is.
    pub(super) fn files(&self) -> Vec<(PathBuf, PathBuf)> {
        let Some(Copies(folder)) = self.copies.as_deref() else { return Vec::new() };
        list(folder).into_iter().map(|it| (it.name.clone(), folder.join(it.name))).collect()
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// The first of the files that checks saved, with the base's and the head's of each name together.
pub(super) fn listed(kept: &BTreeSet<PathBuf>, workflow_run: Option<u64>) -> Artifacts {
    let is_of_check = |name: &&PathBuf| name.starts_with("head") || name.starts_with("base");
    let mut names: Vec<_> = kept.iter().filter(is_of_check).collect();
    names.sort_by_key(|name| name.iter().skip(1).collect::<PathBuf>());
    let files = names.iter().take(MAX_LISTED).map(|name| name.display().to_string()).collect();
    Artifacts { workflow_run, count: names.len(), files, page: None }
}

/// The plain files in `folder`, at any depth.
pub fn list(folder: &Path) -> Vec<Artifact> {
    let mut found = Vec::new();
    let mut pending = vec![PathBuf::new()];
    let mut seen = 0;
    while let Some(inner) = pending.pop() {
        let entries = fs::read_dir(folder.join(&inner)).into_iter().flatten().flatten();
        for entry in entries.take(MAX_ENTRIES - seen) {
            seen += 1;
            let name = inner.join(entry.file_name());
            match entry.metadata().and_then(|about| Ok((about.modified()?, about))) {
                Ok((_, about)) if about.is_dir() => pending.push(name),
                Ok((modified, about)) if about.is_file() => {
                    found.push(Artifact { name, size: about.len(), modified });
                }
                _ => {}
            }
        }
    }
    found.sort();
    found
}

/// Follows no link: a command could point one at a file that it may not read itself.
pub fn open(folder: &Path, artifact: &Artifact) -> Option<impl Read + use<>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let folder = File::open(folder).ok()?;
    let rule = ResolveFlags::NO_SYMLINKS;
    let file = rustix::fs::openat2(folder, &artifact.name, flags, Mode::empty(), rule).ok()?;
    Some(File::from(file).take(artifact.size))
}

pub fn read(folder: &Path, artifact: &Artifact) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    open(folder, artifact)?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Copies a file to `path`, with no secret in its content.
fn copy(folder: &Path, artifact: &Artifact, mut path: PathBuf) -> Result<()> {
    let bytes = read(folder, artifact).ok_or_else(|| Error::system("could not read it"))?;
    let content = cleaned(bytes).unwrap_or_else(|| {
        path.as_mut_os_string().push(".withheld.txt");
        WITHHELD.into()
    });
    write_whole(&path, |path| fs::write(path, content))
}

/// Has `write` make a file, whose folder is made first. Part of a file would mislead, so none is left.
pub(super) fn write_whole(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    files::make_private(path.parent().unwrap_or(path))?;
    write(path).inspect_err(|_| drop(fs::remove_file(path))).or_fail("write it")
}

/// Text loses its terminal escapes and its secrets. Any other file is kept whole or not at all.
pub fn cleaned(bytes: Vec<u8>) -> Option<Vec<u8>> {
    if bytes.contains(&0) || str::from_utf8(&bytes).is_err() {
        // Without its zero bytes, ASCII text in UTF-16 reads as it does in UTF-8.
        let narrow: Vec<_> = bytes.iter().copied().filter(|&byte| byte != 0).collect();
        let is_clean = redact::find(&bytes).is_empty() && redact::find(&narrow).is_empty();
        return is_clean.then_some(bytes);
    }
    let text = escapes::strip(&bytes);
    drop(bytes);
    Some(redact::bytes(&text, 0..text.len()))
}
