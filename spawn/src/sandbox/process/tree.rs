//! The worker's handle on a supervisor and its runner.

use std::fs::File;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset};
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use proofrun_core::os::{files, scratch};
use proofrun_core::{OrFail, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;

use super::census::Census;
use super::message::{self, Ending, Job, Setup, Work, lost};
use super::supervisor::Order;
use crate::sandbox::folders;

/// How often a running command's owner is asked whether to stop.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// How far past a job's limit a runner may be before it is taken for lost.
const LATE: Duration = Duration::from_secs(5);
/// A large checkout is removed in the background.
const REMOVAL_WAIT: Duration = Duration::from_millis(30);
const LONGEST_REMOVAL: Duration = Duration::from_secs(60);

static SHARED_LOCK: OnceLock<File> = OnceLock::new();

/// Every supervisor from now on holds this lock until its commands have gone.
pub fn share_with_supervisors(lock: File) {
    let _ = SHARED_LOCK.set(lock);
}

/// A private folder and a tree of processes. Both end when this is dropped.
pub struct ProcessTree {
    folder: PathBuf,
    /// Keeps other jobs from removing the folder, even if the supervisor is killed.
    held: File,
    supervisor: Pid,
    lifeline: OwnedFd,
    runner: Option<OwnedFd>,
    /// How long dropping this waits for the folder to go, once the processes have.
    removal_wait: Duration,
}

/// What a runner hands to its owner.
pub struct Started {
    /// The root folder as commands see it.
    pub root: OwnedFd,
    /// The sockets of its network namespace, if it has one.
    pub network: Vec<OwnedFd>,
}

/// Where a command's output goes.
pub type Stream<'a> = &'a mut dyn FnMut(&[u8]);

impl ProcessTree {
    pub fn new() -> Result<Self> {
        Self::inside(&std::env::temp_dir(), None)
    }

    /// Makes its folder in `parent`. The supervisor holds `lane` too, so that a crash frees it only
    /// once the servers have ended and the teardown has run.
    pub fn inside(parent: &Path, lane: Option<&File>) -> Result<Self> {
        let start = || -> io::Result<_> {
            let (lifeline, theirs) = message::pair()?;
            let lock = SHARED_LOCK.get().map(File::try_clone).transpose()?;
            let lane = lane.map(File::try_clone).transpose()?;
            let mut supervisor = Command::new(std::env::current_exe()?)
                .arg("supervise")
                .arg(parent)
                .env_clear()
                .current_dir("/")
                .stdin(theirs)
                .stdout(lock.map_or_else(Stdio::null, Into::into))
                .stderr(lane.map_or_else(Stdio::null, Into::into))
                .spawn()?;
            let pid = Pid::from_child(&supervisor);
            std::thread::spawn(move || supervisor.wait());
            Ok((message::receive::<Result<PathBuf>>(&lifeline)?, pid, lifeline))
        };
        let (folder, supervisor, lifeline) = start().or_fail("start a supervisor")?;
        let folder = folder.ok_or_else(lost)?.0?;
        Ok(Self {
            held: scratch::hold(&folder)?,
            folder,
            supervisor,
            lifeline,
            runner: None,
            removal_wait: REMOVAL_WAIT,
        })
    }

    /// For a tree inside another tree's folder. That one is removed only after this one, so it is
    /// enough to wait for that.
    pub fn without_removal_wait(mut self) -> Self {
        self.removal_wait = Duration::ZERO;
        self
    }

    /// Has dropping this wait until the folder has gone.
    pub fn wait_for_removal(&mut self) {
        self.removal_wait = LONGEST_REMOVAL;
    }

    pub fn census(&self) -> Census {
        Census { supervisor: self.supervisor }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Has the supervisor remove, in the background, what killed jobs have left in `runs` and in
    /// the temporary folders. It starts no runner meanwhile.
    pub fn sweep(&self, runs: PathBuf) {
        let mut temporary = vec![std::env::temp_dir(), scratch::parent()];
        temporary.dedup();
        let _ = message::send(&self.lifeline, &Order::Sweep { runs, temporary }, &[]);
    }

    /// Makes a folder inside the tree's.
    pub fn make(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        files::make_private(&path).map(|()| path)
    }

    /// Starts the runner. What `setup` grants or mounts must exist by now.
    pub fn start(&mut self, setup: Setup) -> Result<Started> {
        let isolated = setup.root.is_some();
        let order = || -> io::Result<_> {
            let (runner, theirs) = message::pair()?;
            message::send(&runner, &setup, &[])?;
            message::send(&self.lifeline, &Order::Start(setup.into()), &[theirs.as_fd()])?;
            Ok(runner)
        };
        let runner = order().or_fail("start the runner")?;
        let network = if isolated { message::answer(&runner)? } else { Vec::new() };
        let root = message::answer(&runner)?.pop().ok_or_else(lost)?;
        self.runner = Some(runner);
        Ok(Started { root, network })
    }

    /// Runs a command to its end, without waiting for any daemon that shares its output.
    /// Without `stderr`, both streams go to `stdout`. After `stop` says so, the tree runs nothing
    /// more.
    pub fn run<'a>(
        &mut self,
        job: &Job,
        stdin: Option<BorrowedFd<'_>>,
        stdout: Stream<'a>,
        stderr: Option<Stream<'a>>,
        stop: &dyn Fn() -> bool,
    ) -> Result<Ending> {
        let runner = self.runner.take().ok_or_else(lost)?;
        let sinks = [stdout].into_iter().chain(stderr);
        let mut taps = match send(&runner, job, stdin, sinks) {
            Err(error) if matches!(error.kind(), BrokenPipe | ConnectionReset) => {
                return Err(lost());
            }
            sent => sent.or_fail("start a command")?,
        };
        let started = Instant::now();
        while !pump(&runner, &mut taps).or_fail("read a command's output")? {
            if stop() || started.elapsed() > job.limit + job.grace + LATE {
                return Ok(Ending::default());
            }
        }
        taps.into_iter().try_for_each(Tap::finish).or_fail("read a command's output")?;
        let answer = message::receive::<Result<Ending>>(&runner);
        let (ending, _) = answer.ok().flatten().ok_or_else(lost)?;
        self.runner = Some(runner);
        ending
    }

    /// Ends the commands' processes, which have `grace` after SIGTERM. Returns whether that was enough.
    pub fn stop_all(&mut self, grace: Duration) -> Result<bool> {
        let runner = self.runner.as_ref().ok_or_else(lost)?;
        message::send(runner, &Work::StopAll(grace), &[]).map_err(|_| lost())?;
        if !message::ready(runner, grace + LATE) {
            return Err(lost());
        }
        message::receive(runner).ok().flatten().map(|(in_time, _)| in_time).ok_or_else(lost)
    }

    /// Ends the processes with no teardown. The folder stays until this is dropped.
    pub fn end(&mut self) -> Result<()> {
        message::send(&self.lifeline, &Order::End, &[]).map_err(|_| lost())?;
        message::receive::<()>(&self.lifeline).ok().flatten().map(drop).ok_or_else(lost)
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = self.held.unlock();
        let _ = rustix::net::shutdown(&self.lifeline, rustix::net::Shutdown::Write);
        // One message once the processes have gone; the end of the stream once the folder has.
        if let Ok(Some(_)) = message::receive::<()>(&self.lifeline) {
            message::ready(&self.lifeline, self.removal_wait);
            return;
        }
        // The supervisor was killed. The runner ends the commands, and then closes its socket.
        if let Some(runner) = &self.runner {
            message::ready(runner, LATE);
        }
        folders::remove(&self.folder);
    }
}

struct Tap<'a> {
    pipe: PipeReader,
    sink: Stream<'a>,
}

impl Tap<'_> {
    /// False at the end of the stream.
    fn read(&mut self) -> io::Result<bool> {
        let mut buffer = [0; 64 * 1024];
        let length = self.pipe.read(&mut buffer)?;
        (self.sink)(&buffer[..length]);
        Ok(length > 0)
    }

    /// Takes what is in the pipe now. A daemon may write more, and must not block or die of it.
    fn finish(mut self) -> io::Result<()> {
        let mut rest = vec![0; rustix::io::ioctl_fionread(&self.pipe)? as usize];
        self.pipe.read_exact(&mut rest)?;
        (self.sink)(&rest);
        let mut pipe = self.pipe;
        std::thread::spawn(move || io::copy(&mut pipe, &mut io::sink()));
        Ok(())
    }
}

fn send<'a>(
    runner: &OwnedFd,
    job: &Job,
    stdin: Option<BorrowedFd<'_>>,
    sinks: impl Iterator<Item = Stream<'a>>,
) -> io::Result<Vec<Tap<'a>>> {
    let (mut taps, mut writers) = (Vec::new(), Vec::new());
    for sink in sinks {
        let (pipe, writer) = io::pipe()?;
        taps.push(Tap { pipe, sink });
        writers.push(writer);
    }
    let (stdout, stderr) = (writers[0].as_fd(), writers[writers.len() - 1].as_fd());
    let streams: Vec<_> = [stdout, stderr].into_iter().chain(stdin).collect();
    message::send(runner, &Work::Run(job.clone()), &streams)?;
    Ok(taps)
}

/// Passes on whatever output comes within a tick. True once the runner has something to say.
fn pump(runner: &OwnedFd, taps: &mut Vec<Tap<'_>>) -> io::Result<bool> {
    let fds = taps.iter().map(|tap| tap.pipe.as_fd()).chain([runner.as_fd()]);
    let mut fds: Vec<_> = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    rustix::io::retry_on_intr(|| poll(&mut fds, Some(&TICK)))?;
    let ready: Vec<_> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();
    for index in (0..taps.len()).rev() {
        if ready[index] && !taps[index].read()? {
            taps.remove(index);
        }
    }
    Ok(ready[ready.len() - 1])
}
