//! Copies between two sockets inside the kernel.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};

const DEFAULT_PIPE_BYTES: usize = 64 * 1024;
const LARGE_PIPE_BYTES: usize = 1024 * 1024;
/// An idle connection gives up its pipes, because the kernel limits their total size for each user.
const IDLE: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

/// Copies both ways until both have ended. It is an error if either fails or `stop` is readable.
pub fn both_ways(client: &TcpStream, server: &TcpStream, stop: BorrowedFd<'_>) -> io::Result<()> {
    for socket in [client, server] {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
    }
    let mut flows = [Flow::new(client, server), Flow::new(server, client)];
    while flows.iter().any(|flow| !flow.ended) {
        let mut waits = vec![PollFd::from_borrowed_fd(stop, PollFlags::IN)];
        waits.extend(flows.iter().filter(|flow| !flow.ended).map(Flow::wait));
        let timeout = flows.iter().any(Flow::has_empty_pipe).then_some(&IDLE);
        match poll(&mut waits, timeout) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        if !waits[0].revents().is_empty() {
            return Err(ErrorKind::ConnectionAborted.into());
        }
        let is_idle = waits.iter().all(|wait| wait.revents().is_empty());
        for (flow, wait) in flows.iter_mut().filter(|flow| !flow.ended).zip(&waits[1..]) {
            if !wait.revents().is_empty() {
                match flow.advance() {
                    Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                    _ => {}
                }
            } else if is_idle && flow.has_empty_pipe() {
                flow.pipe = None;
            }
        }
    }
    Ok(())
}

/// One direction of a connection.
struct Flow<'a> {
    from: &'a TcpStream,
    to: &'a TcpStream,
    pipe: Option<Pipe>,
    /// The bytes in the pipe.
    pending: usize,
    ended: bool,
}

struct Pipe {
    reader: OwnedFd,
    writer: OwnedFd,
    is_large: bool,
}

impl<'a> Flow<'a> {
    fn new(from: &'a TcpStream, to: &'a TcpStream) -> Self {
        Self { from, to, pipe: None, pending: 0, ended: false }
    }

    fn has_empty_pipe(&self) -> bool {
        self.pipe.is_some() && self.pending == 0
    }

    fn wait(&self) -> PollFd<'a> {
        match self.pending {
            0 => PollFd::new(self.from, PollFlags::IN),
            _ => PollFd::new(self.to, PollFlags::OUT),
        }
    }

    fn advance(&mut self) -> io::Result<()> {
        let pipe = match &mut self.pipe {
            Some(pipe) => pipe,
            None => {
                let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
                self.pipe.insert(Pipe { reader, writer, is_large: false })
            }
        };
        let flags = SpliceFlags::NONBLOCK;
        if self.pending == 0 {
            self.pending = splice(self.from, None, &pipe.writer, None, LARGE_PIPE_BYTES, flags)?;
            if self.pending == 0 {
                (self.ended, self.pipe) = (true, None);
                // The other side may have gone already, which the other direction will find.
                let _ = self.to.shutdown(Shutdown::Write);
                return Ok(());
            }
            if self.pending >= DEFAULT_PIPE_BYTES && !pipe.is_large {
                // If the kernel refuses, the copy is only slower.
                let _ = fcntl_setpipe_size(&pipe.writer, LARGE_PIPE_BYTES);
                pipe.is_large = true;
            }
        }
        self.pending -= splice(&pipe.reader, None, self.to, None, self.pending, flags)?;
        Ok(())
    }
}
