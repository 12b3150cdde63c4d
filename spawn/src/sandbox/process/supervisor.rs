//! The process that every command of a tree descends from, and that ends them all.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use proofrun_core::os::scratch::{self, Lifetime};
use proofrun_core::{OrFail, Result};
use rustix::process;
use serde::{Deserialize, Serialize};
use signal_hook::consts::SIGTERM;

use super::message::{self, Job, Setup, Work};
use super::namespaces;
use crate::descendants;
use crate::sandbox::folders;
use crate::sandbox::network::{Relay, Rules};

/// A cancelled job is given seven seconds in all.
const ABANDONED_TEARDOWN: Duration = Duration::from_secs(5);
const REAP_EVERY: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes with the runner's socket.
    Start(Box<Setup>),
    /// End the processes, and answer when they have gone. The owner has seen to the teardown.
    End,
    /// Remove what is dead or old from the cache's folder of runs, and from the temporary folders.
    Sweep { runs: PathBuf, temporary: Vec<PathBuf> },
}

/// A runner ends its commands when this is dropped, or when the supervisor is killed.
struct Runner {
    setup: Setup,
    _lifeline: OwnedFd,
}

/// Makes the tree's folder in `parent`. Stdin is the lifeline. Stdout and stderr are locks to hold
/// while any command is alive.
pub fn main(parent: &Path) -> Result<()> {
    // Out of the worker's process group, and away from any terminal.
    process::setsid().or_fail("start a session")?;
    process::set_child_subreaper(Some(process::getpid())).or_fail("adopt orphans")?;
    let ended = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTERM, ended.clone()).or_fail("watch for signals")?;
    // If `parent` is another supervisor's folder, this lock keeps it there for the teardown.
    let parent_lock = File::open(parent);
    if let Ok(parent) = &parent_lock {
        let _ = parent.try_lock_shared();
    }
    // Made here, so that there is no moment at which nobody would remove it.
    let parent = parent.canonicalize().unwrap_or(parent.into());
    let made = scratch::make_held(&parent, Lifetime::WhileHeld);
    let made = made.map(|(folder, held)| (folder.keep(), held));
    let folder = made.as_ref().map(|(folder, _)| folder);
    let mut runner = None;
    let served = message::send(io::stdin(), &folder, &[]).and_then(|()| serve(&ended, &mut runner));
    let (folder, held) = made?;

    // Dropping the rest of the runner closes its lifeline.
    let abandoned = runner.map(|runner| runner.setup);
    descendants::end(descendants::GRACE);
    if let Some(setup) = abandoned.filter(|setup| !setup.teardown.is_empty()) {
        let _ = tear_down(setup);
        descendants::end(descendants::GRACE);
    }
    release_locks();
    let _ = message::send(io::stdin(), &(), &[]);
    // This waits for the supervisors whose folders are inside this one, each of which holds it.
    let _ = held.lock();
    folders::remove(&folder);
    served.or_fail("supervise")
}

/// Closes stdout and stderr, which hold the owner's locks.
fn release_locks() {
    if let Ok(null) = File::open("/dev/null") {
        let _ = rustix::stdio::dup2_stdout(&null);
        let _ = rustix::stdio::dup2_stderr(&null);
    }
}

/// Removes what earlier jobs left when their supervisors were killed too.
fn sweep(runs: &Path, temporary: &[PathBuf]) {
    temporary.iter().for_each(|folder| scratch::sweep(folder));
    scratch::sweep(runs);
    // Earlier releases named their folders differently, and held no lock on them.
    scratch::remove_unheld(runs, |_, about| scratch::is_old(about));
}

/// Returns when the owner has gone. If it did not end the runner first, `runner` is still set.
fn serve(ended: &AtomicBool, runner: &mut Option<Runner>) -> io::Result<()> {
    while !ended.load(Ordering::Relaxed) {
        descendants::reap();
        if !message::ready(io::stdin(), REAP_EVERY) {
            continue;
        }
        match message::receive(io::stdin())? {
            Some((Order::Start(setup), mut sockets)) => {
                let socket = sockets.pop().ok_or(io::ErrorKind::InvalidInput)?;
                *runner = Some(start_runner(*setup, socket)?);
            }
            Some((Order::End, _)) => {
                *runner = None;
                descendants::end(descendants::GRACE);
                message::send(io::stdin(), &(), &[])?;
            }
            Some((Order::Sweep { runs, temporary }, _)) => sweep(&runs, &temporary),
            None => break,
        }
    }
    Ok(())
}

fn start_runner(setup: Setup, socket: OwnedFd) -> io::Result<Runner> {
    let (lifeline, theirs) = message::pair()?;
    let child = Command::new("/proc/self/exe")
        .arg(if setup.root.is_some() { "isolate" } else { "confine" })
        .stdin(socket)
        .stdout(theirs)
        .stderr(Stdio::null())
        .spawn()?;
    if let Some(root) = &setup.root {
        let rules = Rules::new(root.network.clone()).map_err(io::Error::other)?;
        namespaces::map_users(child.id(), &lifeline, rules.listeners())?;
    }
    Ok(Runner { setup, _lifeline: lifeline })
}

fn tear_down(setup: Setup) -> Result<()> {
    let (socket, theirs) = message::pair().or_fail("start the runner")?;
    message::send(&socket, &setup, &[]).or_fail("start the runner")?;
    let runner = start_runner(setup, theirs).or_fail("start the runner")?;
    // The worker's relay may have died with it, and a teardown often has a service to reach.
    let _relay = match &runner.setup.root {
        Some(root) => {
            let rules = Arc::new(Rules::new(root.network.clone())?);
            Some(Relay::start(message::answer(&socket)?, rules)?)
        }
        None => None,
    };
    message::answer(&socket)?;
    let (mut output, writer) = io::pipe().or_fail("make a pipe")?;
    std::thread::spawn(move || io::copy(&mut output, &mut io::sink()));
    let limit = ABANDONED_TEARDOWN / runner.setup.teardown.len() as u32;
    for script in &runner.setup.teardown {
        let job = Work::Run(Job::bash("-c", script, limit));
        message::send(&socket, &job, &[writer.as_fd(); 2]).or_fail("send the teardown")?;
        if message::ready(&socket, limit) {
            message::receive::<serde::de::IgnoredAny>(&socket).or_fail("run the teardown")?;
        }
    }
    Ok(())
}
