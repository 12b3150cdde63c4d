//! The process that enters the sandbox and starts each command.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use proofrun_core::{Error, OrFail, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, DumpableBehavior, Pid, PidfdFlags, Signal, WaitOptions};

use super::limits::Limits;
use super::message::{self, Ending, Job, Resource, Setup, Work};
use super::usage::Meter;
use super::{env_file, landlock, namespaces, plain_copy};
use crate::descendants;

/// How often orphans are collected and the limits are checked.
const TICK: Duration = Duration::from_millis(20);
/// Out of memory, the kernel then picks a command before proofrun or the job's runner.
const FIRST_TO_KILL: &str = "1000";
/// This leaves about a tenth of a busy core. It cannot be undone, so it must not starve a command.
const YIELDING_NICENESS: i32 = 10;

/// Stdin is a socket that brings a [`Setup`], then one [`Work`] at a time. Stdout is a socket that
/// closes when the supervisor has gone or wants the commands ended.
pub fn main() -> Result<()> {
    let Some((setup, _)) = message::receive::<Setup>(io::stdin()).or_fail("read the setup")? else {
        return Ok(());
    };
    let (mut runner, root) = match Runner::enter(setup) {
        Ok(entered) => entered,
        Err(error) => return message::report(io::stdin(), Err(error)),
    };
    message::report(io::stdin(), Ok(vec![root]))?;
    let served = runner.serve();
    descendants::end(descendants::GRACE);
    served.or_fail("run commands")
}

struct Runner {
    setup: Setup,
    spawner: Spawner,
    limits: Option<Limits>,
    exhausted: Option<Resource>,
}

/// A thread that starts commands in a Landlock domain inside the runner's own. A job that holds a
/// key is started outside that domain, so that other commands cannot inspect it.
struct Spawner {
    commands: mpsc::Sender<Command>,
    started: mpsc::Receiver<io::Result<Pid>>,
}

impl Spawner {
    fn new(confined: bool) -> Result<Self> {
        let (commands, inbox) = mpsc::channel();
        let (outbox, started) = mpsc::channel();
        let (report, nested) = mpsc::channel();
        std::thread::spawn(move || {
            let _ = report.send(if confined { landlock::nest() } else { Ok(()) });
            for command in inbox {
                let _ = outbox.send(spawn(command));
            }
        });
        nested.recv().or_fail("enter the sandbox")??;
        Ok(Self { commands, started })
    }

    fn spawn(&self, command: Command) -> io::Result<Pid> {
        self.commands.send(command).map_err(io::Error::other)?;
        self.started.recv().map_err(io::Error::other)?
    }
}

fn spawn(mut command: Command) -> io::Result<Pid> {
    command.spawn().map(|child| Pid::from_child(&child))
}

impl Runner {
    /// Also returns the root folder as commands see it.
    fn enter(setup: Setup) -> Result<(Self, OwnedFd)> {
        process::set_child_subreaper(Some(process::getpid())).or_fail("adopt orphans")?;
        if setup.limited {
            // Some container runtimes do not have this file, and the limits work without it.
            let _ = fs::write("/proc/self/oom_score_adj", FIRST_TO_KILL);
        }
        if setup.yields {
            let _ = process::nice(YIELDING_NICENESS);
            // Some kernels share time out between sessions first, and each run has its own.
            let _ = fs::write("/proc/self/autogroup", YIELDING_NICENESS.to_string());
        }
        if let Some(root) = &setup.root {
            plain_copy::make(root)?;
            namespaces::move_in(root)?;
        }
        // Commands run as the same user, and could otherwise take this process's sockets.
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)
            .or_fail("guard the runner")?;
        let root = File::open("/").or_fail("open the root folder")?;
        let limits = setup.limited.then(|| Limits::new(&setup.folder)).transpose();
        let limits = limits.or_fail("measure the machine")?;
        if let Some(grants) = &setup.grants {
            landlock::confine(grants)?;
        }
        let spawner = Spawner::new(setup.grants.is_some())?;
        Ok((Self { setup, spawner, limits, exhausted: None }, root.into()))
    }

    fn serve(&mut self) -> io::Result<()> {
        loop {
            descendants::reap();
            if !self.wait_for(io::stdin(), TICK)? {
                self.enforce_limits();
                continue;
            }
            let (job, streams) = match message::receive(io::stdin())? {
                Some((Work::Run(job), streams)) => (job, streams),
                Some((Work::StopAll(grace), _)) => {
                    let started = Instant::now();
                    descendants::end(grace);
                    message::send(io::stdin(), &(started.elapsed() < grace), &[])?;
                    continue;
                }
                None => return Ok(()),
            };
            let mut meter = job.is_measured.then(Meter::start);
            let ending = match self.start(&job, streams) {
                Ok(pid) => Ok(Ending {
                    exit: self.finish(&job, pid, &mut meter)?,
                    exhausted: self.exhausted,
                    usage: meter.map(Meter::finish),
                }),
                Err(error) => Err(error),
            };
            message::send(io::stdin(), &ending, &[])?;
        }
    }

    /// Whether `fd` became readable in time. It is an error if the supervisor has gone.
    fn wait_for(&self, fd: impl AsFd, limit: Duration) -> io::Result<bool> {
        let supervisor = io::stdout();
        let mut fds = [PollFd::new(&fd, PollFlags::IN), PollFd::new(&supervisor, PollFlags::IN)];
        let limit = Timespec::try_from(limit).ok();
        rustix::io::retry_on_intr(|| poll(&mut fds, limit.as_ref()))?;
        if !fds[1].revents().is_empty() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        Ok(!fds[0].revents().is_empty())
    }

    /// True if every command had to be ended.
    fn enforce_limits(&mut self) -> bool {
        let Some(resource) = self.limits.as_mut().and_then(Limits::exceeded) else { return false };
        self.exhausted = Some(resource);
        descendants::kill();
        true
    }

    fn start(&self, job: &Job, streams: Vec<OwnedFd>) -> Result<Pid> {
        let mut streams = streams.into_iter();
        let (Some(stdout), Some(stderr), [program, args @ ..]) =
            (streams.next(), streams.next(), &job.argv[..])
        else {
            return Err(Error::system("a command came without its program or its streams"));
        };
        let assigned = match &self.setup.env_file {
            Some(path) => env_file::read(path)?,
            None => Vec::new(),
        };
        let sets_path = assigned.iter().any(|(name, _)| name == "PATH");
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(&self.setup.folder)
            .env_clear()
            .envs(&self.setup.env)
            .envs(assigned)
            .envs(job.env.iter().cloned())
            .stdin(streams.next().map_or_else(Stdio::null, Stdio::from))
            .stdout(stdout)
            .stderr(stderr)
            .process_group(0);
        let started = if job.holds_key { spawn(command) } else { self.spawner.spawn(command) };
        started.map_err(|error| self.not_started(program, &error, sets_path))
    }

    /// Linux gives the same error for a missing folder as for a missing program.
    fn not_started(&self, program: &str, error: &io::Error, sets_path: bool) -> Error {
        let folder = &self.setup.folder;
        if !folder.is_dir() {
            let message = format!("an earlier command removed the folder {}", folder.display());
            return Error::system(message)
                .with_help("leave it in place, since commands start there");
        }
        if sets_path && error.kind() == io::ErrorKind::NotFound {
            return Error::system(format!("the PATH that $PROOFRUN_ENV sets has no {program}"))
                .with_help(
                    r#"keep the old folders, as in `echo "PATH=$PWD/bin:$PATH" >>"$PROOFRUN_ENV"`"#,
                );
        }
        Error::could_not_run(program, error)
    }

    /// Waits for the job's exit status, which is `None` if it reached its time limit.
    fn finish(
        &mut self,
        job: &Job,
        pid: Pid,
        meter: &mut Option<Meter>,
    ) -> io::Result<Option<i32>> {
        let exited = process::pidfd_open(pid, PidfdFlags::empty())?;
        let started = Instant::now();
        while let Some(left) = job.limit.checked_sub(started.elapsed()) {
            self.wait_for(&exited, left.min(TICK))?;
            meter.iter_mut().for_each(Meter::sample);
            while let Some((child, status)) = process::wait(WaitOptions::NOHANG)? {
                meter.iter_mut().for_each(|meter| meter.waited_for(child));
                if child == pid {
                    let signal = status.terminating_signal();
                    return Ok(status.exit_status().or(signal.map(|signal| 128 + signal)));
                }
            }
            if self.enforce_limits() {
                return Ok(Some(128 + Signal::KILL.as_raw()));
            }
        }
        let _ = process::kill_process_group(pid, Signal::INT);
        self.wait_for(&exited, job.grace)?;
        let _ = process::kill_process_group(pid, Signal::KILL);
        let _ = process::kill_process(pid, Signal::KILL);
        process::waitpid(Some(pid), WaitOptions::empty())?;
        Ok(None)
    }
}
