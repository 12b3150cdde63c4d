//! Making a run's namespaces, with no privilege.
//!
//! There are two user namespaces. In the outer one proofrun is root, and makes the others and the
//! mounts. In the inner one commands are an ordinary user, with no power over any of those.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::process::Command;

use proofrun_core::os::namespaces::unavailable;
use proofrun_core::{Error, OrFail, Result};
use rustix::fs::{Mode, OFlags};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;

use super::message::{self, Root};
use super::mounts;
use crate::sandbox::network::{self, Listeners};

/// Makes the namespaces, starts the runner as their process 1, and exits. Its streams are the
/// runner's.
pub fn main() -> Result<()> {
    message::report(io::stdin(), enter())?;
    Command::new("/proc/self/exe").arg("confine").spawn().map(drop).or_fail("start the runner")
}

/// Returns the sockets of the new network namespace.
fn enter() -> Result<Vec<OwnedFd>> {
    let explain = |error: Error| unavailable(&error.message);
    unshare(UnshareFlags::NEWUSER).or_fail("make a user namespace").map_err(explain)?;
    message::send(io::stdout(), &(), &[]).or_fail("ask for a user")?;
    let mapped = message::receive::<Result<Listeners>>(io::stdout()).or_fail("ask for a user")?;
    let listeners = mapped.ok_or_else(message::lost)?.0.map_err(explain)?;
    // First, because this is where AppArmor's restriction shows.
    unshare(UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC)
        .or_fail("make mount, PID and IPC namespaces")
        .map_err(explain)?;
    network::enter(&listeners)
}

/// The supervisor's part of [`enter`]. Only a process outside a namespace can give it more than one
/// user, which root needs in order to reach other users' folders.
pub fn map_users(child: u32, lifeline: &OwnedFd, listeners: Listeners) -> io::Result<()> {
    if message::receive::<()>(lifeline)?.is_none() {
        return Ok(());
    }
    let write = || -> io::Result<()> {
        fs::write(format!("/proc/{child}/setgroups"), "deny")?;
        for (file, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
            let map = if geteuid().is_root() {
                identity(&fs::read_to_string(format!("/proc/self/{file}"))?)
            } else {
                format!("0 {own} 1")
            };
            fs::write(format!("/proc/{child}/{file}"), map)?;
        }
        Ok(())
    };
    message::send(lifeline, &write().map(|()| listeners).or_fail("map users into a namespace"), &[])
}

/// A map that keeps every id that `own` has.
fn identity(own: &str) -> String {
    let range = |line: &str| {
        let mut fields = line.split_whitespace();
        let (first, count) = (fields.next()?, fields.nth(1)?);
        Some(format!("{first} {first} {count}\n"))
    };
    own.lines().filter_map(range).collect()
}

/// The runner's part: mounts the run's file system, and becomes the run's user.
pub fn move_in(root: &Root) -> Result<()> {
    let move_in = || {
        // The run's own `/proc` may be read-only.
        let this = File::open("/proc/self").or_fail("open /proc")?;
        mounts::pivot_to(root)?;
        let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
        unshare(UnshareFlags::NEWUSER).or_fail("make a second user namespace")?;
        for (file, inner, outer) in [("uid_map", root.uid, uid), ("gid_map", root.gid, gid)] {
            let file = rustix::fs::openat(&this, file, OFlags::WRONLY, Mode::empty());
            let mut file = File::from(file.or_fail("map the run's user")?);
            file.write_all(format!("{inner} {outer} 1").as_bytes())
                .or_fail("map the run's user")?;
        }
        Ok(())
    };
    move_in().map_err(|error: Error| unavailable(&error.message))
}

#[expect(deprecated, reason = "it is unsound only with `UnshareFlags::FILES`, which is not used")]
fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    rustix::thread::unshare(flags)
}
