//! Adding an archive's builds to the store, if it is the very archive that was asked for.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use proofrun_core::model::Sha;
use proofrun_core::model::saved_build::SavedBuild;
use proofrun_core::os::build_store::{Build, BuildStore, LAYER, MAX_AGE, READ};
use proofrun_core::os::scratch::{self, Lifetime};
use proofrun_core::os::{files, now, places};
use proofrun_core::{Error, OrFail, Result};

use super::format::{DESCRIPTION, Hashed};
use super::unpack::unpack;
use crate::sandbox::folders;

const MAX_DESCRIPTION: usize = 1024 * 1024;
/// How far the clock that dated a build may be ahead of this machine's.
const MAX_SKEW: Duration = Duration::from_secs(30);

/// Returns how many builds were added.
pub fn restore(archive: &Path, saved: &SavedBuild) -> Result<usize> {
    let mut file = open(archive).or_fail("open the archive")?;
    // A forged archive is never parsed.
    require_digest(Hashed::new(&file), saved)?;
    file.rewind().or_fail("read the archive")?;

    // A later job removes whatever a killed one leaves here.
    let runs = places::cache()?.join("runs");
    files::make_private(&runs)?;
    scratch::sweep(&runs);
    let (staging, _lock) = scratch::make_held(&runs, Lifetime::WhileHeld)?;
    let added = add_all(&file, saved, staging.path());
    folders::remove(staging.path());
    added
}

fn add_all(file: &File, saved: &SavedBuild, staging: &Path) -> Result<usize> {
    let (unpacked, trash) = (staging.join("unpacked"), staging.join("trash"));
    files::make_private(&unpacked)?;
    files::make_private(&trash)?;
    // The file could have changed since it was first read, so what is unpacked is hashed too.
    let mut hashed = Hashed::new(file);
    unpack(&mut hashed, &unpacked).or_fail("unpack the archive")?;
    require_digest(hashed, saved)?;

    let described =
        |folder: std::path::PathBuf| Ok((take_description(&folder, &saved.commit)?, folder));
    let builds: Vec<_> = folders::children(&unpacked).map(described).collect::<Result<_>>()?;
    if builds.is_empty() {
        return Err(Error::system("the archive has no build"));
    }
    let store = BuildStore::here()?;
    // Each is held until the last is in, so that none goes to make room for another.
    let mut held = Vec::new();
    for (build, folder) in builds {
        wait_for_clock(&build)?;
        held.push(store.add(&folder, build, &trash)?);
    }
    Ok(held.len())
}

fn open(archive: &Path) -> io::Result<File> {
    // Opening a named pipe would otherwise wait for ever.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(archive)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// Reads the rest of the archive first.
fn require_digest(mut hashed: Hashed<&File>, saved: &SavedBuild) -> Result<()> {
    io::copy(&mut hashed, &mut io::sink()).or_fail("read the archive")?;
    if hashed.digest() != saved.digest {
        return Err(Error::system("the archive does not have the digest that was published"));
    }
    Ok(())
}

/// Reads and removes the description of the build in `folder`, which must be one that `warm` saves.
fn take_description(folder: &Path, commit: &Sha) -> Result<Build> {
    let file = folder.join(DESCRIPTION);
    let json = files::read(&file, MAX_DESCRIPTION)?;
    let build: Build = serde_json::from_slice(&json).or_fail("read a build's description")?;
    fs::remove_file(file).or_fail("unpack the archive")?;
    let is_whole = folder.join(LAYER).exists() && folder.join(READ).exists();
    if !is_whole || !build.is_made_to_be_saved() || build.commit != *commit {
        return Err(Error::system("the archive has something besides clean builds of that commit"));
    }
    Ok(build)
}

/// A changed file must look newer than all that the build made, so this machine's clock must pass
/// the time at which the build ended.
fn wait_for_clock(build: &Build) -> Result<()> {
    let now = now();
    if Duration::from_millis(now.saturating_sub(build.ended)) > MAX_AGE {
        return Err(Error::system("it is older than any build that the store keeps"));
    }
    let ahead = Duration::from_millis(build.ended.saturating_sub(now));
    if ahead > MAX_SKEW {
        return Err(Error::system("it was made by a clock that is far ahead of this machine's"));
    }
    std::thread::sleep(ahead);
    Ok(())
}
