//! Verifying a change, through the real `proofrun-spawn`.
#![cfg(test)]

mod abandoned;
mod amounts;
mod answers;
mod api;
mod archives;
mod artifacts;
mod blame;
mod both_builds;
mod brief;
mod brief_room;
mod browse;
mod build_histories;
mod builds;
mod caches;
mod carried_checks;
mod checkouts;
mod comparisons;
mod concerns;
mod coverage;
mod coverage_languages;
mod differences;
mod draft_policy;
mod drafts;
mod earlier_failures;
mod efforts;
mod evidence;
mod hosted;
mod inputs;
mod intended;
mod kept;
mod kept_blame;
mod labels;
mod laptop;
mod last_verdict;
mod lazy_agents;
mod local_model;
mod model_keys;
mod named_checks;
mod network;
mod network_likeness;
mod older_records;
mod own_checks;
mod page;
mod personas;
mod pipes;
mod plain_copies;
mod policy;
mod processes;
mod programs;
mod projects;

mod renamed_folders;
mod report;
mod responses;
mod reuse;
mod sandbox;
mod secrets;
mod seeded_databases;
mod seeds;
mod settings;
mod skipped_files;
mod snapshots;
mod stalled_setups;
mod steadiness;
mod stored_builds;
mod submodules;
mod time_spent;
mod toolchains;
mod tools;
mod tracked_files;
mod vendors;
mod warm;
mod withdrawn;
mod within;

use testkit::World;
use testkit::till::Till;

fn till(policy: &str) -> Till {
    Till::new(&World::new(), policy)
}

/// What one command prints in the sandbox, as an agent's answer.
fn sandboxed(repo: &testkit::Repo, command: &str) -> testkit::Run {
    repo.spawn().args(["--agent", "command", "--prompt", "go", "--agent-command", command]).run()
}

/// The same, with a value for `--sandbox`.
fn in_mode(repo: &testkit::Repo, mode: &str, command: &str) -> testkit::Run {
    let spawn = repo.spawn().args(["--agent", "command", "--prompt", "go", "--sandbox", mode]);
    spawn.flag("agent-command", command).run()
}

/// If the tests run as root, gives the world to another user and has that user run `command`.
fn as_ordinary_user(world: &World, command: testkit::Cmd) -> testkit::Cmd {
    as_user(4242, world, command)
}

/// The same for the user of this id.
fn as_user(id: u32, world: &World, command: testkit::Cmd) -> testkit::Cmd {
    if !rustix::process::geteuid().is_root() {
        return command;
    }
    // An earlier run's folders are removed in the background, and chown fails on a file that goes.
    world.assert_no_processes();
    world.sh(&format!("chown -Rh {id}:{id} .")).exits(0);
    let id = id.to_string();
    command.under("setpriv".into(), ["--reuid", &id, "--regid", &id, "--clear-groups"])
}

/// Why the last run gave no verdict.
fn cause(till: &Till) -> testkit::Value {
    till.record()["outcome"]["error"]["cause"].clone()
}
