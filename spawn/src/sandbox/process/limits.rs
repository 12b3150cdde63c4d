//! Noticing that commands are about to use up the machine. With no cgroup to enforce a limit, the
//! runner asks many times a second.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rustix::process::{self, getrlimit};

use super::message::Resource;
use crate::descendants;

/// Processes and threads in one run.
const MAX_TASKS: u64 = 8192;
/// What is kept free of memory and of disk, unless a twentieth of the whole is less.
const RESERVE_BYTES: u64 = 512 * 1024 * 1024;
/// The same for the disk's inodes.
const RESERVE_INODES: u64 = 10_000;

pub struct Limits {
    tasks: u64,
    /// `ulimit -m`, which Linux itself ignores.
    resident: Option<u64>,
    memory: Floor,
    disk: Floor,
    inodes: Floor,
    /// A folder on the disk that the run writes to.
    folder: File,
}

#[derive(Clone, Copy)]
struct Space {
    free: u64,
    total: u64,
    /// The most that is kept free.
    reserve: u64,
}

/// The least that must stay free.
struct Floor(u64);

impl Floor {
    /// A machine that is short already may still lose half of what it has.
    fn under(space: Space) -> Self {
        Self(space.reserve.min(space.total / 20).min(space.free / 2))
    }

    /// A breach lowers the floor, so that later commands can run and clean up.
    fn is_breached(&mut self, space: io::Result<Space>) -> bool {
        match space {
            Ok(space) if space.free < self.0 => {
                *self = Self::under(space);
                true
            }
            _ => false,
        }
    }
}

impl Limits {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let folder = File::open(folder)?;
        let allowed = getrlimit(process::Resource::Nproc).current.unwrap_or(u64::MAX);
        Ok(Self {
            tasks: MAX_TASKS.min(allowed / 2),
            resident: getrlimit(process::Resource::Rss).current,
            memory: Floor::under(memory()?),
            disk: Floor::under(disk(&folder)?),
            inodes: Floor::under(inodes(&folder)?),
            folder,
        })
    }

    pub fn exceeded(&mut self) -> Option<Resource> {
        if self.memory.is_breached(memory()) {
            return Some(Resource::Memory);
        }
        if self.disk.is_breached(disk(&self.folder)) {
            return Some(Resource::Disk);
        }
        if self.inodes.is_breached(inodes(&self.folder)) {
            return Some(Resource::Inodes);
        }
        // Visiting each process is slow, so it is done only if a limit could have been passed.
        if self.resident.is_none() && tasks_on_machine().is_some_and(|all| all <= self.tasks) {
            return None;
        }
        let mut tasks = 0;
        let mut resident = 0;
        let mut pending = vec![process::getpid()];
        while let Some(pid) = pending.pop() {
            let (threads, children) = descendants::threads_and_children(pid);
            tasks += threads;
            pending.extend(children);
            if tasks + pending.len() as u64 > self.tasks {
                return Some(Resource::Processes);
            }
            if let Some(limit) = self.resident {
                let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
                resident += bytes(&status, "RssAnon:");
                if resident > limit {
                    return Some(Resource::Memory);
                }
            }
        }
        None
    }
}

/// How many processes the kernel has ended for want of memory, within a container's limit too.
pub fn out_of_memory_kills() -> Option<u64> {
    let counts = fs::read_to_string("/proc/vmstat").ok()?;
    counts.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

/// A field of a `/proc` file that counts in kibibytes.
pub fn bytes(text: &str, field: &str) -> u64 {
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    value.and_then(|number| number.parse::<u64>().ok()).unwrap_or(0) * 1024
}

fn memory() -> io::Result<Space> {
    let text = fs::read_to_string("/proc/meminfo")?;
    let free = bytes(&text, "MemAvailable:") + bytes(&text, "SwapFree:");
    Ok(Space { free, total: bytes(&text, "MemTotal:"), reserve: RESERVE_BYTES })
}

fn disk(folder: &File) -> io::Result<Space> {
    let about = rustix::fs::fstatvfs(folder)?;
    Ok(Space {
        free: about.f_bavail * about.f_frsize,
        total: about.f_blocks * about.f_frsize,
        reserve: RESERVE_BYTES,
    })
}

/// A file system with no fixed number of them reports none, and so has no floor.
fn inodes(folder: &File) -> io::Result<Space> {
    let about = rustix::fs::fstatvfs(folder)?;
    Ok(Space { free: about.f_favail, total: about.f_files, reserve: RESERVE_INODES })
}

fn tasks_on_machine() -> Option<u64> {
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}
