//! The life of a local agent, through the real binaries.
#![cfg(test)]

mod crashes;
mod lifecycle;
mod preempt;
mod spend;
mod stored;

use std::path::PathBuf;

use testkit::till::agent_folder;
use testkit::{Cmd, Value, World, eventually};

/// An agent that runs each prompt as bash, in its memory folder.
const OBEY: &str = "cd $PROOFRUN_MEMORY && source /dev/stdin";

fn spawn(world: &World, prompt: &str) -> Cmd {
    let spawn = world.spawn().args(["--slug", "a", "--agent", "command", "--agent-command", OBEY]);
    spawn.input("on-idle", "sleep").flag("prompt", prompt)
}

fn follow_up(world: &World, prompt: &str) -> Cmd {
    world.queue_add().flag("slug", "a").flag("prompt", prompt)
}

fn memory(world: &World, file: &str) -> PathBuf {
    agent_folder(world, "a").join("memory/command").join(file)
}

/// The agent's own account of itself.
fn state(world: &World) -> Value {
    serde_json::from_str(&world.read(agent_folder(world, "a").join("agent.json"))).unwrap()
}

/// Starts an agent on a turn that does not end until the file `go` is in its memory.
fn spawn_busy(world: &World) {
    let busy = "echo first >>log; touch busy; until [ -e go ]; do sleep 0.02; done";
    spawn(world, busy).flag("wait", "false").exits(0);
    eventually("the turn has started", || memory(world, "busy").exists());
}
