//! The folder that gives every run `proofrun-browse`.
//!
//! It starts with little more than a launcher and a socket. The first `proofrun-browse` to connect
//! has playwright-core put there from outside the run, whose own network may reach no registry.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::net::Shutdown;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use proofrun_core::cli::log;
use proofrun_core::{OrFail, Result};
use socket2::SockRef;

use super::folders::{self, by_fd};
use super::machine::trusted_path;
use super::process::{Bind, Grants};
use crate::browse::{self, playwright};

/// Where a run with namespaces has the folder.
const MOUNTED: &str = "/run/proofrun/browse";
/// The name in it of this program.
const PROGRAM: &str = "proofrun-spawn";

pub struct BrowseFolder {
    folder: PathBuf,
    /// Where commands find it.
    seen: PathBuf,
    program: PathBuf,
    listener: UnixListener,
}

impl BrowseFolder {
    /// Fills the empty `folder`, and answers its socket until this is dropped.
    pub fn make(folder: PathBuf, isolated: bool, repository: &[PathBuf]) -> Result<Self> {
        let make = || -> io::Result<Self> {
            let program = std::env::current_exe()?;
            write_launcher(&folder.join("bin"))?;
            if isolated {
                fs::write(folder.join(PROGRAM), "")?;
            } else {
                symlink(&program, folder.join(PROGRAM))?;
            }
            // A socket's path is limited to 108 bytes, and the folder's may be longer.
            let opened = folders::open(&folder)?;
            let listener = UnixListener::bind(by_fd(&opened).join(playwright::SOCKET))?;
            let (theirs, into, path) =
                (listener.try_clone()?, folder.clone(), trusted_path(repository));
            std::thread::spawn(move || serve(&theirs, &into, &path));
            let seen = if isolated { MOUNTED.into() } else { folder.clone() };
            Ok(Self { folder, seen, program, listener })
        };
        make().or_fail("prepare proofrun-browse")
    }

    pub fn add_to_path(&self, variables: &mut BTreeMap<String, String>) {
        let bin = self.seen.join("bin").display().to_string();
        let before = variables.remove("PATH").filter(|path| !path.is_empty());
        variables.insert("PATH".into(), Vec::from_iter(before.into_iter().chain([bin])).join(":"));
    }

    /// What a run with namespaces mounts.
    pub fn binds(&self) -> [Bind; 2] {
        [(&self.folder, self.seen.clone()), (&self.program, self.seen.join(PROGRAM))]
            .map(|(source, target)| Bind { source: source.clone(), target, writable: false })
    }

    /// Adds what a run without namespaces needs.
    pub fn grant(&self, grants: &mut Grants) {
        grants.read.extend([self.folder.clone(), self.program.clone()]);
        grants.write.push(self.folder.join(playwright::SOCKET));
    }
}

impl Drop for BrowseFolder {
    fn drop(&mut self) {
        let _ = SockRef::from(&self.listener).shutdown(Shutdown::Both);
    }
}

fn write_launcher(bin: &Path) -> io::Result<()> {
    let (launcher, role) = (bin.join(browse::NAME), browse::ROLE);
    let folder = r#""${0%/*}/..""#;
    fs::create_dir(bin)?;
    fs::write(&launcher, format!("#!/bin/sh\nexec {folder}/{PROGRAM} {role} {folder} \"$@\"\n"))?;
    fs::set_permissions(launcher, Permissions::from_mode(0o755))
}

/// Tries once to install, when first asked. Nothing is read from a run, and closing its connection
/// is the whole answer.
fn serve(listener: &UnixListener, folder: &Path, path: &str) {
    let mut connections = listener.incoming().map_while(io::Result::ok);
    let Some(first) = connections.next() else { return };
    let copy = |from: &Path, to: &Path| folders::copy(from, to, false);
    if let Err(error) = playwright::install(folder, path, copy) {
        log::warn(&format!("playwright-core was not installed: {}.", error.sentences().join("; ")));
    }
    drop(first);
    connections.for_each(drop);
}
