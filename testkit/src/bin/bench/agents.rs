//! Starting, waking, preempting and ending a local agent, among few sleepers and many.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use testkit::till::{Till, agent_folder};
use testkit::{Cmd, eventually_some};

use crate::meter::{OURS, Side, measure};
use crate::project;
use crate::release::{Release, step};
use crate::table::{self, Goal, thousands};

/// An agent that runs each prompt as bash, in its memory folder.
const OBEY: &str = "cd $PROOFRUN_MEMORY && source /dev/stdin";
/// A turn that notes when it started.
const BRIEF: &str = "echo $EPOCHREALTIME >started";
const BUSY: &str = "echo $EPOCHREALTIME >started; exec sleep 600";
const STUBBORN: &str = "trap '' TERM; echo $EPOCHREALTIME >started; sleep 600";

pub fn rows(release: &Release) {
    for sleepers in [10, 1000] {
        let world = release.world();
        let agents = Agents(project::till(&world, &[]));
        agents.add_sleepers(sleepers);
        let row = |step: &str, most, times: Vec<_>| {
            let step = format!("Local: {step}, {} sleepers", thousands(sleepers));
            table::timed(&step, Goal::Within(most), &times);
        };

        let times = measure(&world, OURS, |side, meter| {
            meter.run(agents.spawn(side, BRIEF)).exits(0);
            agents.started();
            world.assert_no_processes();
            fs::remove_dir_all(agents.folder()).unwrap();
        });
        row("`spawn --wait false`", 10.0, times);

        agents.start(BRIEF);
        let times = measure(&world, OURS, |side, meter| {
            world.assert_no_processes();
            meter.run(agents.step(side, "queue-add").input("prompt", BRIEF)).exits(0);
            agents.started();
        });
        row("`queue-add` to a sleeper", 10.0, times);

        let times = measure(&world, OURS, |side, meter| {
            agents.start(BUSY);
            meter.run(agents.step(side, "kill")).exits(0);
            world.assert_no_processes();
        });
        row("`kill` during a turn", 10.0, times);

        let times = measure(&world, OURS, |side, meter| {
            agents.start(STUBBORN);
            let preempt = agents.step(side, "queue-add --preempt true").input("prompt", BRIEF);
            let sent = SystemTime::UNIX_EPOCH.elapsed().unwrap();
            meter.run(preempt).exits(0);
            meter.elapsed = agents.started() - sent;
            world.assert_no_processes();
        });
        row("preempt to new turn, SIGTERM ignored", 250.0, times);
    }
}

/// The agent `a`, in a repository.
struct Agents(Till);

impl Agents {
    fn step(&self, side: Side, words: &str) -> Cmd {
        step(self.0.world(), side, words).input("slug", "a").cwd(&*self.0)
    }

    fn spawn(&self, side: Side, prompt: &str) -> Cmd {
        let spawn = self.step(side, "spawn --wait false --on-idle sleep --force-new true");
        spawn.input("agent", "command").input("agent-command", OBEY).input("prompt", prompt)
    }

    fn start(&self, prompt: &str) {
        self.spawn(Side::Binary, prompt).exits(0);
        self.started();
    }

    fn folder(&self) -> PathBuf {
        agent_folder(self.0.world(), "a")
    }

    /// Waits for the next turn to start, and returns when that was.
    fn started(&self) -> Duration {
        let note = self.folder().join("memory/command/started");
        let read = || fs::read_to_string(&note).ok()?.strip_suffix('\n')?.parse().ok();
        let seconds = eventually_some("the turn has started", read);
        fs::remove_file(&note).unwrap();
        Duration::from_secs_f64(seconds)
    }

    /// A sleeper is only its folder, so one real one is copied.
    fn add_sleepers(&self, count: usize) {
        self.start(BRIEF);
        self.0.world().assert_no_processes();
        let copy =
            format!("for n in $(seq {count}); do cp -a a sleeper-$n; done; rm -r a; sync -f .");
        self.0.world().sh(&copy).cwd(self.folder().parent().unwrap()).exits(0);
        self.0.verdict_gate().arg("status").exits(0).says(&format!("sleeper-{count}"));
    }
}
