//! Builds and starts a command inside a world.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::{Run, Signal, World, eventually, processes, wait};

/// A command that has the world's environment and nothing of the test's own.
#[must_use = "call `run`, `start` or `exits`"]
pub struct Cmd {
    world: World,
    command: Command,
    /// Holds its streams and Actions files. Files, unlike pipes, cannot be held open by a daemon.
    files: PathBuf,
    limit: Duration,
}

impl Cmd {
    pub(crate) fn new(world: World, program: &OsStr) -> Self {
        let mut command = Command::new(program);
        command.env_clear().envs(world.env()).current_dir(world.root()).process_group(0);
        let files = world.fresh_path("runs/run");
        for name in ["stdin", "stdout", "stderr", "output", "summary"] {
            world.write(files.join(name), "");
        }
        Self { world, command, files, limit: wait::PATIENCE * 2 }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Adds `--name value`.
    pub fn flag(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.arg(format!("--{name}")).arg(value)
    }

    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.command.envs(pairs);
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Passes an input the way an action does.
    pub fn input(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env(format!("PROOFRUN_INPUT_{}", name.to_uppercase().replace('-', "_")), value)
    }

    /// Runs as a workflow step, so that [`Run::outputs`] and [`Run::summary`] are filled.
    pub fn in_actions(self) -> Self {
        let (output, summary) = (self.files.join("output"), self.files.join("summary"));
        self.env("GITHUB_ACTIONS", "true")
            .envs([("GITHUB_OUTPUT", output), ("GITHUB_STEP_SUMMARY", summary)])
    }

    pub fn stdin(self, content: impl AsRef<[u8]>) -> Self {
        self.world.write(self.files.join("stdin"), content);
        self
    }

    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(self.world.path(folder));
        self
    }

    /// How long it may take before the test fails. The default is four minutes.
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Has another program, such as `time`, run it.
    pub fn under<'a>(mut self, program: PathBuf, args: impl IntoIterator<Item = &'a str>) -> Self {
        let (inner, mut outer) = (&self.command, Command::new(program));
        outer.args(args).arg(inner.get_program()).args(inner.get_args()).process_group(0);
        outer.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        outer.current_dir(inner.get_current_dir().unwrap());
        self.command = outer;
        self
    }

    /// Starts it in the background, in a process group of its own.
    #[track_caller]
    pub fn start(mut self) -> Running {
        self.command.stdin(File::open(self.files.join("stdin")).unwrap());
        self.command.stdout(File::create(self.files.join("stdout")).unwrap());
        self.command.stderr(File::create(self.files.join("stderr")).unwrap());
        let started = Instant::now();
        match self.command.spawn() {
            Ok(child) => Running { child, started, cmd: self },
            Err(error) => panic!("cannot start {}: {error}", self.line()),
        }
    }

    /// Runs it to its end.
    #[track_caller]
    pub fn run(self) -> Run {
        self.start().wait()
    }

    /// Runs it and asserts its exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        self.run().exits(code)
    }

    fn line(&self) -> String {
        let words = [self.command.get_program()].into_iter().chain(self.command.get_args());
        words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
    }

    fn read(&self, name: &str) -> String {
        self.world.read(self.files.join(name))
    }
}

/// A command in the background. Dropping it kills it.
pub struct Running {
    child: Child,
    started: Instant,
    cmd: Cmd,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&self) -> bool {
        processes::is_alive(self.pid())
    }

    /// Signals the process alone, not its group.
    pub fn signal(&self, signal: Signal) {
        processes::send(self.pid(), signal);
    }

    /// Both streams so far.
    pub fn text(&self) -> String {
        self.cmd.read("stdout") + &self.cmd.read("stderr")
    }

    /// Waits until it has printed `text`.
    #[track_caller]
    pub fn until_it_says(&self, text: &str) -> &Self {
        eventually(&format!("it says {text:?}"), || {
            !self.is_running() || self.text().contains(text)
        });
        assert!(self.text().contains(text), "it ended without {text:?}:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn wait(mut self) -> Run {
        let cmd = &self.cmd;
        let exit = pidfd_open(Pid::from_child(&self.child), PidfdFlags::empty()).unwrap();
        let limit = Timespec::try_from(cmd.limit).unwrap();
        let mut exit = [PollFd::new(&exit, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut exit, Some(&limit))).unwrap();
        let elapsed = self.started.elapsed();
        let Some(status) = self.child.try_wait().unwrap() else {
            let left = cmd.world.processes();
            panic!("{} ran for over {:?}:\n{}\n{left:#?}", cmd.line(), cmd.limit, self.text());
        };
        Run {
            command: cmd.line(),
            code: status.code(),
            elapsed,
            stdout: cmd.read("stdout"),
            stderr: cmd.read("stderr"),
            output_file: cmd.read("output"),
            summary: cmd.read("summary"),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
