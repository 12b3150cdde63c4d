//! Measuring what the processes under the runner use while one command runs. A server that a setup
//! started does the command's work too, so it is measured beside the command.

use std::fs;

use proofrun_core::model::usage::{Amounts, Part, Usage};
use rustix::process::{self, Pid};

use super::limits::bytes;
use crate::descendants;

/// Linux gives these times in hundredths of a second on every machine that proofrun runs on.
const MS_PER_TICK: u64 = 10;
/// After a process's name, `/proc/PID/stat` has this many fields and then four times: two of its
/// own, and two of the children that it has waited for.
const FIELDS_BEFORE_TIMES: usize = 11;

pub struct Meter {
    /// The processes that were there before the command, and those that they have started since.
    servers: Vec<Pid>,
    has_servers: bool,
    /// What those had used before the command.
    servers_at_start: u64,
    /// What [`ticks_of_ended`] last gave.
    of_ended: u64,
    /// The time of the processes that have been waited for since the start.
    ended: Amounts,
    peak_kib: Amounts,
}

impl Meter {
    pub fn start() -> Self {
        let servers = with_descendants(children());
        Self {
            has_servers: !servers.is_empty(),
            servers_at_start: ticks(&servers),
            servers,
            of_ended: ticks_of_ended(),
            ended: Amounts::new(),
            peak_kib: Amounts::new(),
        }
    }

    /// Pages of files are left out, since the kernel shares and drops those as it likes.
    pub fn sample(&mut self) {
        let held = |pid: &Pid| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            bytes(&status, "RssAnon:") + bytes(&status, "VmSwap:")
        };
        for (part, processes) in self.living() {
            let peak = self.peak_kib.entry(part).or_default();
            *peak = (processes.iter().map(held).sum::<u64>() / 1024).max(*peak);
        }
    }

    /// Call this after each wait for a child, which adds that child's time to this process's.
    pub fn waited_for(&mut self, child: Pid) {
        let part = if self.servers.contains(&child) { Part::Servers } else { Part::Command };
        let before = std::mem::replace(&mut self.of_ended, ticks_of_ended());
        *self.ended.entry(part).or_default() += self.of_ended.saturating_sub(before);
    }

    pub fn finish(mut self) -> Usage {
        let living = self.living();
        let time = |(part, processes): (Part, Vec<Pid>)| {
            let in_all = ticks(&processes) + self.ended.get(&part).unwrap_or(&0);
            let before = if part == Part::Servers { self.servers_at_start } else { 0 };
            (part, in_all.saturating_sub(before) * MS_PER_TICK)
        };
        Usage { processor_ms: living.into_iter().map(time).collect(), memory_kib: self.peak_kib }
    }

    /// The processes of each part. One that has lost its parent stays in the part that it was in.
    fn living(&mut self) -> Vec<(Part, Vec<Pid>)> {
        let (servers, others) = children().into_iter().partition(|it| self.servers.contains(it));
        self.servers = with_descendants(servers);
        let servers = self.has_servers.then(|| (Part::Servers, self.servers.clone()));
        [(Part::Command, with_descendants(others))].into_iter().chain(servers).collect()
    }
}

/// The time of these processes, and of all that they have waited for.
fn ticks(processes: &[Pid]) -> u64 {
    processes.iter().flat_map(|pid| times(&pid.to_string())).sum()
}

/// The time of the processes that this one has waited for.
fn ticks_of_ended() -> u64 {
    times("self").iter().skip(2).sum()
}

fn times(process: &str) -> Vec<u64> {
    let stat = fs::read(format!("/proc/{process}/stat")).unwrap_or_default();
    let stat = String::from_utf8_lossy(&stat);
    let fields = stat.rsplit_once(')').map_or("", |(_, fields)| fields).split_whitespace();
    fields.skip(FIELDS_BEFORE_TIMES).take(4).filter_map(|it| it.parse().ok()).collect()
}

fn children() -> Vec<Pid> {
    descendants::threads_and_children(process::getpid()).1
}

fn with_descendants(mut pending: Vec<Pid>) -> Vec<Pid> {
    let mut found = Vec::new();
    while let Some(pid) = pending.pop() {
        pending.extend(descendants::threads_and_children(pid).1);
        found.push(pid);
    }
    found
}
