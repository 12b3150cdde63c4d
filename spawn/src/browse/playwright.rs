//! Getting the pinned playwright-core, and the driver that uses it, into a run.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use proofrun_core::cli::log;
use proofrun_core::os::{files, places};
use proofrun_core::{Error, OrFail, Result};

use super::lack::Lack;
use crate::npm;

const VERSION: &str = "1.66.1";
const SHA512: &str =
    "lP5efAl+gYWinAxY57w9Nmrx84KG5xTxwNkMp+wygEFVXHLLjSIoVqRqW0DgJlLcTdr4qOKjyiyMb3tLHxJBAg==";
/// Connecting to this asks for [`install`]. The connection is closed once that has been tried.
pub const SOCKET: &str = "socket";
/// It is written last, so it shows that the rest is there.
const DRIVER: &str = "driver.cjs";

/// Inside a run: the driver in `folder`, once it has been installed.
pub fn driver(folder: &Path) -> Result<PathBuf, Lack> {
    let ask = || -> io::Result<usize> {
        // A socket's path is limited to 108 bytes, and the folder's may be longer.
        let opened = File::open(folder)?;
        UnixStream::connect(format!("/proc/self/fd/{}/{SOCKET}", opened.as_raw_fd()))?
            .read(&mut [0])
    };
    let driver = folder.join(DRIVER);
    if driver.exists() || ask().is_ok() && driver.exists() {
        return Ok(driver);
    }
    Err(Lack::Playwright)
}

/// Outside the runs: fills `folder`. `path` is the `PATH` on which to look for npm, and `copy`
/// copies a folder.
pub fn install(folder: &Path, path: &str, copy: impl Fn(&Path, &Path) -> Result<()>) -> Result<()> {
    let cached = places::cache()?.join("cli").join(format!("playwright-core-{VERSION}"));
    if !cached.join("package").exists() {
        fetch(&cached, path)?;
    }
    let modules = folder.join("node_modules");
    files::make_private(&modules)?;
    copy(&cached.join("package"), &modules.join("playwright-core"))?;
    files::replace(&folder.join(DRIVER), include_str!("driver.cjs"))
}

/// Puts the tarball's one folder, `package`, in `cached`.
fn fetch(cached: &Path, path: &str) -> Result<()> {
    log::say(&format!("Installing playwright-core {VERSION}."));
    let registry = npm::registry(path).ok_or_else(|| {
        let help = "install npm, or set NPM_CONFIG_REGISTRY to an npm registry's address";
        Error::system("there is no npm to say where to get it").with_help(help)
    })?;
    files::make_private(cached)?;
    let name = format!("playwright-core/-/playwright-core-{VERSION}.tgz");
    let mut tarball = npm::download(&registry, &name, SHA512, cached)?;
    let mut unpack = || {
        let scratch = tempfile::tempdir_in(cached)?;
        tarball.unpack(scratch.path())?;
        match fs::rename(scratch.path().join("package"), cached.join("package")) {
            // Another job has just done the same.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            moved => moved,
        }
    };
    unpack().or_fail("unpack playwright-core")
}
