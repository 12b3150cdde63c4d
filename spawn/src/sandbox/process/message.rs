//! What the worker, the supervisor and the runner say to each other: one JSON value a packet,
//! with any file descriptors beside it.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use proofrun_core::model::usage::Usage;
use proofrun_core::{Error, OrFail, Result};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sandbox::network::Access;

/// A little more than Linux's default limit on a packet.
const MAX_PACKET: usize = 256 * 1024;
/// The most file descriptors that go with one packet.
const MAX_FDS: usize = 253;

/// What every command of a process tree starts from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    pub folder: PathBuf,
    pub env: BTreeMap<String, String>,
    /// A file like `$GITHUB_ENV`, read before each command.
    pub env_file: Option<PathBuf>,
    /// `None` runs without namespaces.
    pub root: Option<Root>,
    /// `None` runs without Landlock.
    pub grants: Option<Grants>,
    /// Whether to end the commands before they use up the machine's memory, processes or disk.
    pub limited: bool,
    /// Whether the commands get only the processor time that others leave.
    pub yields: bool,
    /// Bash scripts for the supervisor to run if the tree is abandoned rather than closed.
    pub teardown: Vec<String>,
}

/// The file system, network and user of a run that has namespaces.
#[derive(Clone, Serialize, Deserialize)]
pub struct Root {
    /// The folder that every relative path here starts from, which keeps mount options short.
    pub store: PathBuf,
    /// The run's own folder, for overlayfs to work in.
    pub scratch: PathBuf,
    /// The first is `/`.
    pub overlays: Vec<Overlay>,
    pub binds: Vec<Bind>,
    pub network: Access,
    pub uid: u32,
    pub gid: u32,
    /// Whether proofrun itself is root, whom the kernel lets write to much of `/proc`.
    pub privileged: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Overlay {
    pub target: PathBuf,
    pub upper: PathBuf,
    /// The layers that `upper` starts as a copy of, newest first. They are not mounted.
    pub copied: Vec<PathBuf>,
    /// What is copied into `upper` after those.
    pub cached: Option<Cached>,
    /// Newest first.
    pub layers: Vec<PathBuf>,
    /// A folder of the machine's, which lies under the layers.
    pub machine: Option<PathBuf>,
    /// The folder of the overlay to show at `target`, if not all of it.
    pub part: Option<PathBuf>,
}

/// Some parts of another build's layer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cached {
    pub layer: PathBuf,
    /// A file with the path of each part in the layer, ended by a NUL. None lies inside another.
    pub list: PathBuf,
}

/// A file or folder of the machine's, shown as it is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
}

/// All that Landlock lets a command touch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grants {
    pub list: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

/// What a runner is asked to do.
#[derive(Serialize, Deserialize)]
pub enum Work {
    Run(Job),
    /// Send every process SIGTERM, and SIGKILL after this long. The answer is whether all had gone by then.
    StopAll(Duration),
}

/// Comes with its stdout, its stderr and, if it has one, its stdin.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub limit: Duration,
    /// At the limit, how long it has between SIGINT and SIGKILL.
    pub grace: Duration,
    /// Whether other jobs' processes are kept from reading its memory and environment.
    pub holds_key: bool,
    /// Whether to find out what the tree uses meanwhile.
    pub is_measured: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resource {
    Memory,
    Processes,
    Disk,
    Inodes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ending {
    /// `None` if the job reached its time limit or was stopped.
    pub exit: Option<i32>,
    /// What the tree's processes were ended for using up, during this job or before it.
    pub exhausted: Option<Resource>,
    pub usage: Option<Usage>,
}

impl Job {
    pub fn bash(flags: &str, script: &str, limit: Duration) -> Self {
        let argv = ["bash", flags, script].map(str::to_owned).into();
        Self {
            argv,
            env: Vec::new(),
            limit,
            grace: Duration::ZERO,
            holds_key: false,
            is_measured: false,
        }
    }
}

pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

pub fn send(socket: impl AsFd, value: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let json = serde_json::to_vec(value)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(fds));
    }
    let packet = [IoSlice::new(&json)];
    retry_on_intr(|| net::sendmsg(&socket, &packet, &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// `None` once the other end has closed.
pub fn receive<T: DeserializeOwned>(socket: impl AsFd) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
    let mut json = vec![0; MAX_PACKET];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = loop {
        let packet = &mut [IoSliceMut::new(&mut json)];
        match net::recvmsg(&socket, packet, &mut control, RecvFlags::CMSG_CLOEXEC) {
            // If the other end closed with a packet unread, Linux reports that once, ahead of the
            // packets that it had sent. One of those may say why it stopped.
            Err(Errno::INTR | Errno::CONNRESET) => {}
            received => break received?,
        }
    };
    if received.bytes == 0 {
        return Ok(None);
    }
    let mut fds = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            fds.extend(rights);
        }
    }
    Ok(Some((serde_json::from_slice(&json[..received.bytes])?, fds)))
}

/// Reads the answer to one step of starting a runner, with the file descriptors that it brings.
pub fn answer(socket: impl AsFd) -> Result<Vec<OwnedFd>> {
    let (outcome, fds) = receive::<Result<()>>(socket).ok().flatten().ok_or_else(lost)?;
    outcome.map(|()| fds)
}

/// Sends what [`answer`] reads.
pub fn report(socket: impl AsFd, outcome: Result<Vec<OwnedFd>>) -> Result<()> {
    let fds: Vec<_> = outcome.iter().flatten().map(AsFd::as_fd).collect();
    send(socket, &outcome.as_ref().map(drop), &fds).or_fail("answer")?;
    outcome.map(drop)
}

pub fn lost() -> Error {
    Error::system("the process that runs commands was killed")
}

/// Waits until `fd` can be read, or has closed. False if `limit` or a signal came first.
pub fn ready(fd: impl AsFd, limit: Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let limit = Timespec::try_from(limit).ok();
    poll(&mut [PollFd::new(&fd, PollFlags::IN)], limit.as_ref()).is_ok_and(|count| count > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_words_of_a_process_that_left_its_order_unread_are_heard() {
        let (ours, theirs) = pair().unwrap();
        send(&ours, &"an order", &[]).unwrap();
        report(theirs, Err(Error::system("there are no namespaces"))).unwrap_err();
        assert_eq!(answer(&ours).unwrap_err().message, "there are no namespaces");
        assert_eq!(answer(&ours).unwrap_err().message, lost().message);
    }
}
