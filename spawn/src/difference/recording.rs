//! Setting aside all that one command prints and saves, before any of it is cut.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use proofrun_core::{OrFail, Result};
use sha2::{Digest as _, Sha256};

use crate::sandbox::artifacts::{self, Artifact};
use crate::sync::lock;

/// The most that is kept of a command's output, and of its files together. Anything larger can only
/// be compared whole, by its hash.
pub const MAX_KEPT: u64 = 128 * 1024 * 1024;
/// The most that is read of a command's files together. Past that, only their sizes are compared.
const MAX_READ: u64 = 1024 * 1024 * 1024;

pub type Digest = [u8; 32];

/// What one command did. Its copies are deleted with it.
#[derive(Debug)]
pub struct Recording {
    /// Absent if it ran out of time.
    pub exit: Option<i32>,
    pub output: Content,
    /// The files that it wrote in `$PROOFRUN_ARTIFACTS`.
    pub files: BTreeMap<PathBuf, Content>,
    folder: PathBuf,
}

/// An output or a file, exactly as it was written. It has not been redacted.
#[derive(Debug)]
pub struct Content {
    pub digest: Digest,
    pub size: u64,
    /// It has nothing but white space.
    pub is_blank: bool,
    copy: Option<PathBuf>,
}

pub struct Recorder {
    folder: PathBuf,
    output: Mutex<Copier>,
    artifacts: PathBuf,
    saved_before: Vec<Artifact>,
}

struct Copier {
    path: PathBuf,
    file: io::Result<File>,
    room: u64,
    hasher: Sha256,
    size: u64,
    is_blank: bool,
}

impl Recorder {
    /// `folder` is empty, and nothing else uses it. `artifacts` is the run's `$PROOFRUN_ARTIFACTS`.
    pub fn start(folder: PathBuf, artifacts: PathBuf) -> Self {
        let output = Copier::new(folder.join("output"), MAX_KEPT).into();
        Self { folder, output, saved_before: artifacts::list(&artifacts), artifacts }
    }

    pub fn feed(&self, bytes: &[u8]) {
        lock(&self.output).feed(bytes);
    }

    /// `ignored` names the files that others write to, such as a server's log.
    pub fn finish(self, exit: Option<i32>, ignored: &[PathBuf]) -> Result<Recording> {
        let Self { folder, output, artifacts, saved_before } = self;
        let mut written = artifacts::list(&artifacts);
        written.retain(|it| saved_before.binary_search(it).is_err() && !ignored.contains(&it.name));
        // One huge file must not take the room of all the others.
        written.sort_by_key(|artifact| artifact.size);
        let (mut files, mut total) = (BTreeMap::new(), 0_u64);
        for (number, artifact) in written.into_iter().enumerate() {
            let room = MAX_KEPT.saturating_sub(total);
            total = total.saturating_add(artifact.size);
            let mut copier = Copier::new(folder.join(number.to_string()), room);
            match artifacts::open(&artifacts, &artifact).filter(|_| total <= MAX_READ) {
                Some(file) => copier.feed_from(file).or_fail("read a file that a command saved")?,
                None => copier.skip(artifact.size),
            }
            files.insert(artifact.name, copier.finish()?);
        }
        let output = output.into_inner().or_fail("keep a command's output")?.finish()?;
        Ok(Recording { exit, output, files, folder })
    }
}

impl Copier {
    fn new(path: PathBuf, room: u64) -> Self {
        let file = File::create(&path);
        Self { path, file, room, hasher: Sha256::new(), size: 0, is_blank: true }
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        self.is_blank = self.is_blank && bytes.trim_ascii().is_empty();
        if self.size <= self.room
            && let Ok(file) = &mut self.file
            && let Err(error) = file.write_all(bytes)
        {
            self.file = Err(error);
        }
    }

    fn feed_from(&mut self, mut source: impl Read) -> io::Result<()> {
        let mut buffer = [0; 64 * 1024];
        while let length @ 1.. = source.read(&mut buffer)? {
            self.feed(&buffer[..length]);
        }
        Ok(())
    }

    /// Stands for a file of this size that is not read.
    fn skip(&mut self, size: u64) {
        self.hasher.update(size.to_le_bytes());
        (self.size, self.room) = (size, 0);
    }

    fn finish(self) -> Result<Content> {
        let Self { path, file, room, hasher, size, is_blank } = self;
        file.or_fail("keep what a command printed and saved")?;
        let copy = (size <= room).then_some(path);
        Ok(Content { digest: hasher.finalize().into(), size, is_blank, copy })
    }
}

impl Recording {
    /// Whether both ended, printed and saved exactly the same.
    pub fn is_like(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| it.files.iter().map(|(name, content)| (name, content.digest)));
        self.exit == other.exit && self.output.digest == other.output.digest && ours.eq(theirs)
    }
}

impl Content {
    /// Absent if it was too large to keep.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        self.copy.as_deref().map(read).transpose()
    }

    pub fn copy(&self) -> Option<&Path> {
        self.copy.as_deref()
    }
}

pub(super) fn read(copy: &Path) -> Result<Vec<u8>> {
    fs::read(copy).or_fail("read what a command printed or saved")
}

impl Drop for Recording {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
