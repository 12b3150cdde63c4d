//! Verifying a change, through the real `proofrun-spawn`.
#![cfg(test)]

mod answers;
mod api;
mod checkouts;
mod evidence;
mod inputs;
mod laptop;
mod local_model;
mod policy;
mod processes;
mod reuse;
mod sandbox;
mod secrets;
mod snapshots;
mod toolchains;
mod vendors;

use testkit::World;
use testkit::till::Till;

fn till(policy: &str) -> Till {
    Till::new(&World::new(), policy)
}

/// What one command prints in the sandbox, as an agent's answer.
fn sandboxed(repo: &testkit::Repo, command: &str) -> testkit::Run {
    repo.spawn().args(["--agent", "command", "--prompt", "go", "--agent-command", command]).run()
}

/// Why the last run gave no verdict.
fn cause(till: &Till) -> testkit::Value {
    till.record()["outcome"]["error"]["cause"].clone()
}
