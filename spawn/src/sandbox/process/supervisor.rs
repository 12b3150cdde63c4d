//! The process that every command of a processes descends from, and that ends them all.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use proofrun_core::os::files;
use proofrun_core::{OrFail, Result};
use rustix::process::{self, Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use signal_hook::consts::SIGTERM;
use tempfile::TempDir;

use super::message::{self, Job, Setup};

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(100);
/// A cancelled job is given seven seconds in all.
const ABANDONED_TEARDOWN: Duration = Duration::from_secs(5);
const REAP_EVERY: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes with the runner's socket.
    Start(Box<Setup>),
    /// The owner has seen to the teardown.
    Close,
}

/// Makes the processes's folder in `temp`. Stdin is the lifeline. Stdout and stderr are locks to hold
/// while any command is alive.
pub fn main(temp: &Path) -> Result<()> {
    // Out of the worker's process group, and away from any terminal.
    process::setsid().or_fail("start a session")?;
    process::set_child_subreaper(Some(process::getpid())).or_fail("adopt orphans")?;
    let ended = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTERM, ended.clone()).or_fail("watch for signals")?;
    // Made here, so that there is no moment at which nobody would remove it.
    let folder = files::scratch_in(&temp.canonicalize().unwrap_or(temp.into())).map(TempDir::keep);
    let mut abandoned = None;
    let served =
        message::send(io::stdin(), &folder, &[]).and_then(|()| serve(&ended, &mut abandoned));
    let folder = &folder?;
    end_descendants();
    if let Some(setup) = abandoned {
        let _ = tear_down(&setup);
        end_descendants();
    }
    let _ = File::open("/dev/null").map(rustix::stdio::dup2_stdout);
    let _ = File::open("/dev/null").map(rustix::stdio::dup2_stderr);
    let _ = message::send(io::stdin(), &(), &[]);
    if fs::remove_dir_all(folder).is_err() {
        let _ = Command::new("chmod").args(["-R", "u+rwx"]).arg(folder).status();
        let _ = fs::remove_dir_all(folder);
    }
    served.or_fail("supervise")
}

/// Returns when told to close, or when the owner has gone. Then `abandoned` is still set.
fn serve(ended: &AtomicBool, abandoned: &mut Option<Setup>) -> io::Result<()> {
    while !ended.load(Ordering::Relaxed) {
        reap();
        if !message::ready(io::stdin(), REAP_EVERY) {
            continue;
        }
        match message::receive(io::stdin())? {
            Some((Order::Start(setup), sockets)) => {
                sockets.into_iter().try_for_each(start_runner)?;
                *abandoned = Some(*setup);
            }
            Some((Order::Close, _)) => {
                *abandoned = None;
                break;
            }
            None => break,
        }
    }
    Ok(())
}

fn start_runner(socket: OwnedFd) -> io::Result<()> {
    let mut runner = Command::new("/proc/self/exe");
    runner
        .arg("confine")
        .stdin(socket)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map(drop)
}

fn tear_down(setup: &Setup) -> io::Result<()> {
    let Some(script) = &setup.teardown else { return Ok(()) };
    let (socket, theirs) = message::pair()?;
    start_runner(theirs)?;
    message::send(&socket, setup, &[])?;
    message::receive::<Result<()>>(&socket)?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    message::send(&socket, &Job::bash("-c", script, ABANDONED_TEARDOWN), &[null.as_fd(); 3])?;
    message::ready(&socket, ABANDONED_TEARDOWN);
    Ok(())
}

/// Collects the children that have exited. False if there are no others.
fn reap() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Each child's orphans become children in turn, so each round reaches deeper. A child's id cannot
/// be reused until it is reaped, so no other process is ever signalled.
fn end_descendants() {
    let (started, mut warned) = (Instant::now(), HashSet::new());
    while reap() {
        let path = format!("/proc/self/task/{}/children", std::process::id());
        let Ok(children) = fs::read_to_string(path) else { return };
        for child in children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)) {
            if started.elapsed() > GRACE {
                let _ = process::kill_process(child, Signal::KILL);
            } else if warned.insert(child) {
                let _ = process::kill_process(child, Signal::TERM);
            }
        }
        std::thread::sleep(Duration::from_micros(500));
    }
}
