//! The worker's handle on a supervisor and its runner.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use proofrun_core::os::files;
use proofrun_core::{Error, OrFail, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::message::{self, Ending, Job, Setup};
use super::supervisor::Order;

/// How often a running command's owner is asked whether to stop.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// How far past a job's limit a runner may be before it is taken for lost.
const LATE: Duration = Duration::from_secs(5);
/// A large checkout is removed in the background.
const REMOVAL_WAIT: Duration = Duration::from_millis(30);

static SHARED_LOCK: OnceLock<File> = OnceLock::new();
static SHARED_LANE: Mutex<Option<File>> = Mutex::new(None);

/// Every supervisor from now on holds this lock until its commands have gone.
pub fn share_with_supervisors(lock: File) {
    let _ = SHARED_LOCK.set(lock);
}

/// Supervisors started while this is set hold the lane too, so a crash frees it only once they have
/// ended their servers and run the teardown.
pub fn share_lane(lane: Option<File>) {
    *SHARED_LANE.lock().unwrap_or_else(PoisonError::into_inner) = lane;
}

/// A private folder and a tree of processes. Both end when this is dropped.
pub struct ProcessTree {
    folder: PathBuf,
    lifeline: OwnedFd,
    runner: Option<OwnedFd>,
}

/// Where a command's output goes.
pub type Stream<'a> = &'a mut dyn FnMut(&[u8]);

impl ProcessTree {
    pub fn new() -> Result<Self> {
        let start = || -> io::Result<_> {
            let (lifeline, theirs) = message::pair()?;
            let lock = SHARED_LOCK.get().map(File::try_clone).transpose()?;
            let lane = SHARED_LANE.lock().ok().and_then(|lane| lane.as_ref()?.try_clone().ok());
            let mut supervisor = Command::new(std::env::current_exe()?)
                .arg("supervise")
                .arg(std::env::temp_dir())
                .env_clear()
                .current_dir("/")
                .stdin(theirs)
                .stdout(lock.map_or_else(Stdio::null, Into::into))
                .stderr(lane.map_or_else(Stdio::null, Into::into))
                .spawn()?;
            std::thread::spawn(move || supervisor.wait());
            Ok((message::receive::<Result<PathBuf>>(&lifeline)?, lifeline))
        };
        let (folder, lifeline) = start().or_fail("start a supervisor")?;
        Ok(Self { folder: folder.ok_or_else(lost)?.0?, lifeline, runner: None })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes a folder inside the processes's.
    pub fn make(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        files::make_private(&path).map(|()| path)
    }

    /// Starts the runner. What `setup` grants must exist by now.
    pub fn start(&mut self, setup: Setup) -> Result<()> {
        let mut start = || -> io::Result<Option<Result<()>>> {
            let (runner, theirs) = message::pair()?;
            message::send(&runner, &setup, &[])?;
            message::send(&self.lifeline, &Order::Start(setup.clone().into()), &[theirs.as_fd()])?;
            drop(theirs);
            Ok(message::receive(self.runner.insert(runner))?.map(|(confined, _)| confined))
        };
        start().or_fail("start the runner")?.unwrap_or_else(|| Err(lost()))
    }

    /// Runs a command to its end, without waiting for any daemon that shares its output.
    /// Without `stderr`, both streams go to `stdout`. `None` means that it reached its limit or
    /// that `stop` said so; after a stop, the processes runs nothing more.
    pub fn run<'a>(
        &mut self,
        job: &Job,
        stdin: Option<BorrowedFd<'_>>,
        stdout: Stream<'a>,
        stderr: Option<Stream<'a>>,
        stop: &dyn Fn() -> bool,
    ) -> Result<Option<i32>> {
        let runner = self.runner.take().ok_or_else(lost)?;
        let sinks = [stdout].into_iter().chain(stderr);
        let mut taps = send(&runner, job, stdin, sinks).or_fail("send a command")?;
        let started = Instant::now();
        while !pump(&runner, &mut taps).or_fail("read a command's output")? {
            if stop() || started.elapsed() > job.limit + job.grace + LATE {
                return Ok(None);
            }
        }
        taps.into_iter().try_for_each(Tap::finish).or_fail("read a command's output")?;
        let (ending, _) = message::receive::<Ending>(&runner).ok().flatten().ok_or_else(lost)?;
        self.runner = Some(runner);
        ending.or_fail(format_args!("run {}", job.argv[0]))
    }

    /// Like dropping it, but says that the teardown has been run.
    pub fn close(self) {
        let _ = message::send(&self.lifeline, &Order::Close, &[]);
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.lifeline, rustix::net::Shutdown::Write);
        // One message once the processes have gone; the end of the stream once the folder has.
        let _ = message::receive::<()>(&self.lifeline);
        message::ready(&self.lifeline, REMOVAL_WAIT);
    }
}

fn lost() -> Error {
    Error::system("the process that runs commands was killed")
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
    let null = File::open("/dev/null")?;
    let (stdout, stderr) = (writers[0].as_fd(), writers[writers.len() - 1].as_fd());
    message::send(runner, job, &[stdin.unwrap_or(null.as_fd()), stdout, stderr])?;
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
