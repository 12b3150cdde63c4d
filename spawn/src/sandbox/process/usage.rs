//! Measuring what all the processes under the runner use while one command runs. A server that a
//! setup started does the command's work too, so it counts.

use std::fs;

use proofrun_core::model::difference::Usage;
use rustix::process::{self, Pid};

use super::descendants;
use super::limits::bytes;

/// Linux gives these times in hundredths of a second on every machine that proofrun runs on.
const MS_PER_TICK: u64 = 10;
/// After a process's name, `/proc/PID/stat` has this many fields and then four times: two of its
/// own, and two of the children that it has waited for.
const FIELDS_BEFORE_TIMES: usize = 11;

pub struct Meter {
    ticks_at_start: u64,
    peak_bytes: u64,
}

impl Meter {
    pub fn start() -> Self {
        Self { ticks_at_start: ticks(), peak_bytes: 0 }
    }

    /// Pages of files are left out, since the kernel shares and drops those as it likes.
    pub fn sample(&mut self) {
        let held = |pid: Pid| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            bytes(&status, "RssAnon:") + bytes(&status, "VmSwap:")
        };
        self.peak_bytes = self.peak_bytes.max(all_below().into_iter().map(held).sum());
    }

    pub fn finish(self) -> Usage {
        let ticks = ticks().saturating_sub(self.ticks_at_start);
        Usage { processor_ms: ticks * MS_PER_TICK, memory_kib: self.peak_bytes / 1024 }
    }
}

/// The time of every process that has been under this one, living or not.
fn ticks() -> u64 {
    let of_ended: u64 = times("self").iter().skip(2).sum();
    let of_living = all_below().into_iter().flat_map(|pid| times(&pid.to_string()));
    of_ended + of_living.sum::<u64>()
}

fn times(process: &str) -> Vec<u64> {
    let stat = fs::read(format!("/proc/{process}/stat")).unwrap_or_default();
    let stat = String::from_utf8_lossy(&stat);
    let fields = stat.rsplit_once(')').map_or("", |(_, fields)| fields).split_whitespace();
    fields.skip(FIELDS_BEFORE_TIMES).take(4).filter_map(|it| it.parse().ok()).collect()
}

fn all_below() -> Vec<Pid> {
    let (mut found, mut pending) = (Vec::new(), vec![process::getpid()]);
    while let Some(pid) = pending.pop() {
        let (_, children) = descendants::threads_and_children(pid);
        found.extend(&children);
        pending.extend(children);
    }
    found
}
