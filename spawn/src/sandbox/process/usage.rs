//! Measuring what the processes under the runner use while one command runs. A server that a setup
//! started does the command's work too, so it is measured beside the command.

use std::fs;

use proofrun_core::model::usage::{Amounts, Part, Usage};
use rustix::process::{self, Pid};

use super::descendants;
use super::limits::bytes;

/// Linux gives these times in hundredths of a second on every machine that proofrun runs on.
const MS_PER_TICK: u64 = 10;
/// After a process's name, `/proc/PID/stat` has this many fields and then four times: two of its
/// own, and two of the children that it has waited for.
const FIELDS_BEFORE_TIMES: usize = 11;

pub struct Meter {
    /// Every process that was there before the command.
    servers: Vec<Pid>,
    at_start: Ticks,
    /// The most that the servers have been seen to have used, since one may end before the command.
    servers_ticks: u64,
    peak_kib: Amounts,
}

#[derive(Clone, Copy)]
struct Ticks {
    all: u64,
    servers: u64,
}

impl Meter {
    pub fn start() -> Self {
        let servers = with_descendants(children());
        let of_servers = ticks(&servers);
        let at_start = Ticks { all: ticks_of_ended() + of_servers, servers: of_servers };
        Self { servers, at_start, servers_ticks: of_servers, peak_kib: Amounts::new() }
    }

    /// Pages of files are left out, since the kernel shares and drops those as it likes.
    pub fn sample(&mut self) {
        let held = |pid: &Pid| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            bytes(&status, "RssAnon:") + bytes(&status, "VmSwap:")
        };
        let (servers, others) = children().into_iter().partition(|it| self.servers.contains(it));
        let (servers, others) = (with_descendants(servers), with_descendants(others));
        self.servers_ticks = self.servers_ticks.max(ticks(&servers));
        let measured = [(Part::Command, others), (Part::Servers, servers)];
        for (part, processes) in measured.into_iter().filter(|(_, it)| !it.is_empty()) {
            let peak = self.peak_kib.entry(part).or_default();
            *peak = (processes.iter().map(held).sum::<u64>() / 1024).max(*peak);
        }
    }

    pub fn finish(self) -> Usage {
        let all = ticks_of_ended() + ticks(&with_descendants(children()));
        let of_servers = self.servers_ticks - self.at_start.servers;
        let of_command = all.saturating_sub(self.at_start.all + of_servers);
        let mut processor_ms = Amounts::from([(Part::Command, of_command * MS_PER_TICK)]);
        if !self.servers.is_empty() {
            processor_ms.insert(Part::Servers, of_servers * MS_PER_TICK);
        }
        Usage { processor_ms, memory_kib: self.peak_kib }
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
