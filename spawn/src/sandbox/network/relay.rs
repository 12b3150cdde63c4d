//! Serves one run's resolver and listeners.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use proofrun_core::model::network::Endpoint;
use proofrun_core::{Error, OrFail, Result};
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{SockRef, Socket, Type};

use super::answers::{Answer, Watcher};
use super::connection::Connection;
use super::destination::{self, Destination};
use super::journal::Journal;
use super::names::{Meaning, Names};
use super::outbound::Failure;
use super::refusal::Refusal;
use super::resolver::Resolver;
use super::rules::{Resolution, Rules};
use super::splice::Splicer;
use super::traffic::{Reached, Traffic};
use super::{layout, upstream};
use crate::sync::lock;

const MAX_CONNECTIONS: usize = 512;
/// Further queries wait in the socket.
const MAX_LOOKUPS: usize = 64;
/// Opening a connection takes a thread. With this many at it, more are accepted only slowly.
const BUSY_OPENING: usize = 64;
/// How long after a command's end a connection that it began may still open, and not count as down.
const SETTLING: Duration = Duration::from_millis(250);
/// A connection holds two to six files, and several runs may be open.
const WANTED_FILES: u64 = 16_384;
const STACK_BYTES: usize = 512 * 1024;
/// The wait when there is work that cannot be taken yet.
const PAUSE: Duration = Duration::from_millis(5);

/// Dropping it closes the run's outside connections.
pub struct Relay {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    rules: Arc<Rules>,
    resolver: UdpSocket,
    watchers: Vec<Watcher>,
    stop: OwnedFd,
    splicer: Splicer,
    connections: Slots,
    traffic: Traffic,
    /// Where both are locked, this is locked first.
    journal: Mutex<Journal>,
    names: Mutex<Names>,
}

impl Relay {
    /// `fds` are what [`enter`](super::enter) returned.
    pub fn start(fds: Vec<OwnedFd>, rules: Arc<Rules>) -> Result<Self> {
        for fd in &fds {
            rustix::io::ioctl_fionbio(fd, true).or_fail("set up the run's sockets")?;
        }
        let mut fds = fds.into_iter();
        let (Some(resolver), Some(routes)) = (fds.next(), fds.next()) else {
            return Err(Error::system("the run's network came without its sockets"));
        };
        let is_raw = |socket: &Socket| socket.r#type().is_ok_and(|kind| kind == Type::RAW);
        let (watchers, listeners): (Vec<_>, Vec<_>) = fds.map(Socket::from).partition(is_raw);
        let watchers: io::Result<_> = watchers.into_iter().map(Watcher::new).collect();
        let listeners: Vec<_> = listeners.into_iter().map(TcpListener::from).collect();
        raise_file_limit().or_fail("raise the limit on open files")?;
        let stop = eventfd(0, EventfdFlags::CLOEXEC).or_fail("start the relay")?;
        let shared = Arc::new(Shared {
            names: Mutex::new(Names::new(routes.into(), rules.listeners().has_ipv6)),
            rules,
            resolver: resolver.into(),
            watchers: watchers.or_fail("set up the run's sockets")?,
            splicer: Splicer::new(stop.as_fd()).or_fail("start the relay")?,
            stop,
            connections: Slots::new(MAX_CONNECTIONS),
            traffic: Traffic::default(),
            journal: Mutex::default(),
        });
        let (serving, copying) = (Arc::clone(&shared), Arc::clone(&shared));
        let mut relay = Self { shared, threads: Vec::new() };
        let thread = Builder::new().spawn(move || serving.serve(&listeners));
        relay.threads.push(thread.or_fail("start the relay")?);
        let thread = Builder::new().spawn(move || copying.splicer.run());
        relay.threads.push(thread.or_fail("start the relay")?);
        Ok(relay)
    }

    pub fn reached(&self) -> Reached {
        self.shared.traffic.reached()
    }

    /// What was refused since the last call, in order and without repeats.
    pub fn take_refusals(&self) -> Vec<Refusal> {
        let started = Instant::now();
        loop {
            let mut journal = lock(&self.shared.journal);
            self.shared.read_answers(&mut journal);
            if journal.unsettled().next().is_none() || started.elapsed() >= SETTLING {
                return journal.take();
            }
            drop(journal);
            std::thread::sleep(PAUSE);
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if rustix::io::write(&self.shared.stop, &1u64.to_ne_bytes()).is_ok() {
            for thread in self.threads.drain(..) {
                let _ = thread.join();
            }
        }
    }
}

impl Shared {
    fn serve(self: &Arc<Self>, listeners: &[TcpListener]) {
        let (lookups, opening) = (Slots::new(MAX_LOOKUPS), Slots::new(BUSY_OPENING));
        let fds = [self.stop.as_fd(), self.resolver.as_fd()].into_iter();
        let fds = fds.chain(listeners.iter().map(AsFd::as_fd));
        let fds = fds.chain(self.watchers.iter().map(|watcher| watcher.socket.as_fd()));
        let mut waits: Vec<_> = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        loop {
            if poll(&mut waits, None).is_err() {
                std::thread::sleep(PAUSE);
                continue;
            }
            let is_ready = |index: usize| !waits[index].revents().is_empty();
            if is_ready(0) {
                return;
            }
            if (2 + listeners.len()..waits.len()).any(is_ready) {
                self.read_answers(&mut lock(&self.journal));
            }
            if is_ready(1) {
                self.take_query(&lookups);
            }
            for (index, listener) in listeners.iter().enumerate() {
                if is_ready(2 + index) {
                    self.accept(listener, &opening);
                }
            }
        }
    }

    fn read_answers(&self, journal: &mut Journal) {
        for watcher in &self.watchers {
            // A bounded number, so that a run that never stops connecting cannot keep the lock.
            for answer in std::iter::from_fn(|| watcher.next()).take(4096) {
                self.note(answer, journal);
            }
        }
    }

    fn note(&self, answer: Answer, journal: &mut Journal) {
        match answer {
            Answer::Accepted(by) => match self.endpoint(by) {
                Some(to) => {
                    self.traffic.note(&to, &self.rules);
                    journal.dialled(&to.host);
                    journal.accepted(by, to);
                }
                None if by.ip().is_loopback() => journal.loopback_accepted(by.port()),
                None => {}
            },
            Answer::Refused(by) if by.ip().is_loopback() => journal.loopback_refused(by.port()),
            Answer::Refused(by) => {
                self.traffic.note_any();
                if let Some(to) = self.endpoint(by) {
                    journal.dialled(&to.host);
                }
                if let Err(refusal) = self.allowed(by) {
                    journal.record(refusal);
                }
            }
            Answer::Undelivered(by) if !layout::is_the_run(by.ip()) => {
                if let Some(to) = self.endpoint(by) {
                    journal.undelivered(by, to);
                }
            }
            Answer::Echoed(by) => {
                if let Some(to) = self.endpoint(SocketAddr::new(by, 0)) {
                    journal.record(Refusal::Ping(to.host));
                }
            }
            Answer::Undelivered(_) | Answer::Other => {}
        }
    }

    fn take_query(self: &Arc<Self>, lookups: &Slots) {
        if lookups.is_full() {
            return std::thread::sleep(PAUSE);
        }
        let mut query = vec![0; upstream::MAX_MESSAGE.into()];
        let Ok((length, sender)) = self.resolver.recv_from(&mut query) else { return };
        self.traffic.note_any();
        let shared = Arc::clone(self);
        lookups.spawn(move || {
            let Self { rules, names, journal, .. } = &*shared;
            if let Some(reply) = (Resolver { rules, names, journal }).reply(&query[..length]) {
                // The run's resolver asks again if a reply is lost.
                let _ = shared.resolver.send_to(&reply, sender);
            }
        });
    }

    fn accept(self: &Arc<Self>, listener: &TcpListener, opening: &Slots) {
        let client = match listener.accept() {
            Ok((client, _)) => client,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return,
            // This process is out of files, until another connection ends.
            Err(_) => return std::thread::sleep(PAUSE),
        };
        let Ok(local) = client.local_addr() else { return };
        let dialled = SocketAddr::new(local.ip().to_canonical(), local.port());
        if self.connections.is_full() {
            let refusal = Refusal::TooManyConnections(MAX_CONNECTIONS);
            return self.abort(&client, dialled, refusal.into());
        }
        if opening.is_full() {
            std::thread::sleep(PAUSE);
        }
        let (shared, slot) = (Arc::clone(self), self.connections.take());
        opening.spawn(move || match shared.open(&client, dialled) {
            Ok(Some(server)) => shared.splicer.join([client, server], slot),
            Ok(None) => {}
            Err(failure) => shared.abort(&client, dialled, failure),
        });
    }

    fn open(&self, client: &TcpStream, dialled: SocketAddr) -> Result<Option<TcpStream>, Failure> {
        let destination = destination::choose(self.allowed(dialled)?, client).ok_or(Failure::Io)?;
        let Self { rules, journal, traffic, .. } = self;
        Connection { client, dialled, rules, journal, traffic }.serve(&destination)
    }

    fn allowed(&self, dialled: SocketAddr) -> Result<Vec<Destination>, Refusal> {
        destination::allowed(&self.rules, dialled, &self.meanings(dialled))
    }

    /// What the run most likely means by an address, unless it means itself.
    fn endpoint(&self, dialled: SocketAddr) -> Option<Endpoint> {
        let (host, _) = self.meanings(dialled).into_iter().next()?;
        Some(Endpoint { host, port: dialled.port() })
    }

    fn meanings(&self, dialled: SocketAddr) -> Vec<Meaning> {
        if !layout::is_the_run(dialled.ip()) {
            return lock(&self.names).meanings(dialled.ip());
        }
        let service = self.rules.on_loopback(dialled.ip(), dialled.port());
        service.map(|it| (it.host.clone(), Resolution::Loopback)).into_iter().collect()
    }

    /// Makes closing `client` reset it, so that a failure cannot pass for the end of a response.
    fn abort(&self, client: &TcpStream, dialled: SocketAddr, failure: Failure) {
        let mut journal = lock(&self.journal);
        if let Failure::Refused(refusal) = failure {
            journal.record(refusal);
        }
        journal.settled(dialled);
        let _ = SockRef::from(client).set_linger(Some(Duration::ZERO));
    }
}

/// Counts threads or connections, each of which holds a clone of `alive`.
struct Slots {
    alive: Arc<()>,
    limit: usize,
}

impl Slots {
    fn new(limit: usize) -> Self {
        Self { alive: Arc::new(()), limit }
    }

    fn is_full(&self) -> bool {
        Arc::strong_count(&self.alive) > self.limit
    }

    fn take(&self) -> Arc<()> {
        Arc::clone(&self.alive)
    }

    /// If the machine has no thread to spare, the work is dropped, which closes its connection.
    fn spawn(&self, work: impl FnOnce() + Send + 'static) {
        let alive = self.take();
        let _ = Builder::new().stack_size(STACK_BYTES).spawn(move || {
            work();
            drop(alive);
        });
    }
}

fn raise_file_limit() -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(WANTED_FILES, |maximum| maximum.min(WANTED_FILES));
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })?;
    }
    Ok(())
}
