//! Reading what commands saved in `$PROOFRUN_ARTIFACTS`, from outside their sandbox.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofrun_core::os::files;
use proofrun_core::secrets::redact;
use proofrun_core::{OrFail, Result};
use rustix::fs::{Mode, OFlags, ResolveFlags};

pub const MAX_FILES: usize = 100;
pub const MAX_BYTES: u64 = 16 * 1024 * 1024;
/// Folders and links count too, so that a walk always ends soon.
const MAX_ENTRIES: usize = 10_000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Artifact {
    /// From the artifacts folder.
    pub name: PathBuf,
    pub size: u64,
    modified: SystemTime,
}

/// The plain files in `folder`, at any depth.
pub fn list(folder: &Path) -> Vec<Artifact> {
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![PathBuf::new()], 0);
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
pub fn read(folder: &Path, artifact: &Artifact) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let (folder, rule) = (File::open(folder).ok()?, ResolveFlags::NO_SYMLINKS);
    let file = rustix::fs::openat2(folder, &artifact.name, flags, Mode::empty(), rule).ok()?;
    let mut bytes = Vec::new();
    File::from(file).take(artifact.size).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Copies these files to `destination`. One that holds a secret is kept as redacted text.
pub fn copy(folder: &Path, artifacts: &[Artifact], destination: &Path) -> Result<()> {
    for artifact in artifacts {
        let Some(mut bytes) = read(folder, artifact) else { continue };
        if !redact::find(&bytes).is_empty() {
            bytes = redact::excerpt(&bytes, 0..bytes.len()).into_bytes();
        }
        let path = destination.join(&artifact.name);
        files::make_private(path.parent().unwrap_or(destination))?;
        fs::write(&path, bytes).or_fail(format_args!("write {}", path.display()))?;
    }
    Ok(())
}
