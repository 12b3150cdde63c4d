//! A release on a loopback mirror, and the three ways to start a step.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use testkit::http::Server;
use testkit::{Cmd, World, bin_dir, project_root, tools};

use crate::meter::Side;

/// Where a runner unpacks an action that is pinned by SHA.
const ACTION: &str = "_actions/acme/proofrun/0123456789abcdef0123456789abcdef01234567";
const CLEANUP_LIMIT: Duration = Duration::from_secs(30);

pub struct Release {
    /// What `cargo xtask dist` wrote.
    folder: PathBuf,
    mirror: Server,
}

impl Release {
    pub fn at(folder: impl AsRef<Path>) -> Self {
        let folder = folder.as_ref().to_owned();
        Self { mirror: Server::files(folder.clone()), folder }
    }

    /// The `proofrun-spawn` of commit 3285839, which stored no builds, if it was given.
    pub fn spawn_before_store(&self) -> Option<PathBuf> {
        Some(Path::new(&std::env::var_os("BENCH_BEFORE_STORE")?).join("proofrun-spawn"))
    }

    /// A runner that has unpacked the action's release commit and run it once.
    pub fn world(&self) -> World {
        let world = World::new();
        let copy =
            "cp -R launch Cargo.toml Cargo.lock core spawn queue-add kill verdict-gate \"$@\"";
        let sources = world.sh(copy).arg("cp").arg(self.folder.join("SHA256SUMS"));
        sources.arg(world.mkdir(ACTION)).cwd(project_root()).exits(0);
        world.set_env("PROOFRUN_RELEASE_URL", self.mirror.url());
        step(&world, Side::Action, "kill --version").exits(0);
        world
    }
}

/// A workflow's step that runs `words`, such as `verdict-gate plan`, and any arguments after them.
pub fn step(world: &World, side: Side, words: &str) -> Cmd {
    let (name, rest) = words.split_once(' ').unwrap_or((words, ""));
    if side != Side::Action {
        let binary = world.command(bin_dir().join(format!("proofrun-{name}")));
        return binary.args(rest.split_whitespace()).in_actions();
    }
    let script =
        world.write("step.sh", format!("exec \"$GITHUB_ACTION_PATH/../launch\" {words} \"$@\"\n"));
    bash(world, &script).env("GITHUB_ACTION_PATH", world.path(ACTION).join(name))
}

/// Waits until a verification's checkouts have been removed, which would slow the next sample.
pub fn wait_for_cleanup(world: &World) {
    let (runs, started) = (world.home().join(".cache/proofrun/runs"), Instant::now());
    let has_checkouts = || fs::read_dir(&runs).is_ok_and(|mut entries| entries.next().is_some());
    while has_checkouts() || !world.processes().is_empty() {
        if started.elapsed() > CLEANUP_LIMIT {
            return eprintln!("warning: checkouts are still being removed, so times may be high");
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// What the runner makes of `shell: bash`.
fn bash(world: &World, script: &Path) -> Cmd {
    let options = ["--noprofile", "--norc", "-e", "-o", "pipefail"];
    world.command(tools::path("bash")).args(options).arg(script).in_actions()
}
