//! Finding and ending every process under a subreaper.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitOptions};

/// Between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_millis(100);
const PAUSE: Duration = Duration::from_micros(500);

/// Collects the children that have exited. Returns whether any child is still running.
pub fn reap() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// How many threads a process has, and the children of them all.
pub fn threads_and_children(pid: Pid) -> (u64, Vec<Pid>) {
    let mut threads = 0;
    let mut children = Vec::new();
    for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
        let listed = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.extend(listed.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)));
        threads += 1;
    }
    (threads, children)
}

/// Ends them at once, and returns when they have gone.
pub fn kill() {
    end(Duration::ZERO);
}

/// Each child's orphans become children in turn, so each round reaches deeper. A child's id cannot
/// be reused until it is reaped, so no other process is ever signalled.
pub fn end(grace: Duration) {
    let started = Instant::now();
    let mut warned = HashSet::new();
    let this = process::getpid();
    while reap() {
        let is_late = started.elapsed() >= grace;
        if is_late && this.is_init() {
            // Signalling group 1 is `kill(-1)`: the rest of this PID namespace in one step, which
            // a fork bomb cannot outrun.
            let _ = process::kill_process_group(this, Signal::KILL);
        }
        let (threads, children) = threads_and_children(this);
        if threads == 0 {
            return;
        }
        for child in children {
            if is_late {
                let _ = process::kill_process(child, Signal::KILL);
            } else if warned.insert(child) {
                let _ = process::kill_process(child, Signal::TERM);
            }
        }
        std::thread::sleep(PAUSE);
    }
}
