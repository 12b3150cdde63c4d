//! What the worker, the supervisor and the runner say to each other: one JSON value a packet,
//! with any file descriptors beside it.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A little more than Linux's default limit on a packet.
const MAX_PACKET: usize = 256 * 1024;

/// What every command in a processes starts from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    pub folder: PathBuf,
    pub env: BTreeMap<String, String>,
    /// A file like `$GITHUB_ENV`, read before each command.
    pub env_file: Option<PathBuf>,
    /// `None` runs without the sandbox.
    pub grants: Option<Grants>,
    /// Bash for the supervisor to run if the processes is abandoned rather than closed.
    pub teardown: Option<String>,
}

/// All that a sandboxed command may touch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grants {
    pub list: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub limit: Duration,
    /// At the limit, how long it has between SIGINT and SIGKILL.
    pub grace: Duration,
}

/// A job's exit code, `None` if it reached its limit, or why it could not start.
pub type Ending = Result<Option<i32>, String>;

impl Job {
    pub fn bash(flags: &str, script: &str, limit: Duration) -> Self {
        let argv = ["bash", flags, script].map(str::to_owned).into();
        Self { argv, env: Vec::new(), limit, grace: Duration::ZERO }
    }
}

pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

pub fn send(socket: impl AsFd, value: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let json = serde_json::to_vec(value)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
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
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        net::recvmsg(
            &socket,
            &mut [IoSliceMut::new(&mut json)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )
    })?;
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

/// Waits until `fd` can be read, or has closed. False if `limit` or a signal came first.
pub fn ready(fd: impl AsFd, limit: Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let limit = Timespec::try_from(limit).ok();
    poll(&mut [PollFd::new(&fd, PollFlags::IN)], limit.as_ref()).is_ok_and(|count| count > 0)
}
