//! Finds the processes that belong to one world, however they detached.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

/// A live process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    /// Its arguments, joined by spaces.
    pub command: String,
}

impl Process {
    /// Sends a signal. It is not an error if the process has just ended.
    pub fn signal(&self, signal: Signal) {
        send(self.pid, signal);
    }
}

/// Whether the process exists and is not a zombie.
pub fn is_alive(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, state)| !state.starts_with(['Z', 'X']))
}

pub(crate) fn send(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal);
}

/// Those that work in `root` or name it in their environment. A cleared environment still does,
/// because every `HOME` and `TMPDIR` that a world's processes are given lies inside it.
pub(crate) fn under(root: &Path) -> Vec<Process> {
    let needle = root.as_os_str().as_bytes();
    let belongs = |pid: u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.windows(needle.len()).any(|window| window == needle)
            || fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(root))
    };
    live(belongs)
}

/// The supervisors whose folders are in `root`. They have no environment, so [`under`] misses them.
pub(crate) fn supervisors(root: &Path) -> Vec<Process> {
    let role = format!(" supervise {}/", root.display());
    live(|_| true).into_iter().filter(|process| process.command.contains(&role)).collect()
}

fn live(belongs: impl Fn(u32) -> bool) -> Vec<Process> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| belongs(pid) && is_alive(pid))
        .map(|pid| {
            let arguments = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            let command = String::from_utf8_lossy(&arguments).replace('\0', " ");
            Process { pid, command: command.trim_end().to_owned() }
        })
        .collect()
}
