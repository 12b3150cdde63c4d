//! One sample of everything, in an order that needs few clean builds.

use std::time::Duration;
use std::{env, fs};

use testkit::till::{CORRECT, answer, passes, verdict};
use testkit::{Cmd, Repo, json};

use super::apps::{Scale, SlowApp};
use crate::apps::BUILD_LIMIT;
use crate::meter::{Measure, Side, forget_builds, measure_builder, measure_once};
use crate::project;
use crate::release::{Release, step, wait_for_cleanup};
use crate::timeline::{self, Builds, Timeline, stamped};

const ARCHIVE: &str = "build.tar.zst";

pub struct Round {
    pub by_hand: Measure,
    /// By the binaries that had no store, and by these.
    pub nothing_stored: Option<[Measure; 2]>,
    pub warm: Measure,
    pub archive_bytes: u64,
    pub push: Push,
    pub again: Measure,
    /// By tar, and by `restore`.
    pub unpacking: [Measure; 2],
    /// Its times include the step that restores the build.
    pub action: Push,
    pub rebase: Measure,
}

/// A verification that asks the agent, and its parts.
pub struct Push {
    pub whole: Measure,
    pub until_asked: Measure,
    pub probing: Measure,
    pub builds: Builds,
}

impl Round {
    pub fn run(release: &Release, app: &SlowApp, scale: Scale) -> Self {
        let scene = Scene::new(release, app, scale);
        let (repo, world) = (&scene.repo, scene.repo.world());
        let by_hand = scene.by_hand();
        let nothing_stored = release.spawn_before_store().map(|older| {
            let older = scene.push(Side::Baseline, world.command(older).in_actions());
            let ours = scene.push(Side::Binary, scene.spawn(Side::Binary));
            forget_builds(world);
            [older.whole, ours.whole]
        });

        let (warm, build) = scene.warm();
        let archive_bytes = fs::metadata(world.path(ARCHIVE)).unwrap().len();
        let record = world.path("passed.json");
        let push = scene.push(Side::Binary, scene.spawn(Side::Binary).flag("record-file", &record));
        let again = scene.push(Side::Binary, scene.spawn(Side::Binary));
        assert_eq!(again.builds.head, 0, "the head's build was stored");

        let unpacking = [scene.untar(), scene.restore(Side::Binary, &build)];
        let restoring = scene.restore(Side::Action, &build).median;
        let mut action = scene.push(Side::Action, scene.spawn(Side::Action));
        action.whole.median += restoring;
        action.until_asked.median += restoring;
        assert_eq!(action.builds.base, 0, "the base's build was restored");

        repo.checkout("main").write("NEWS.md", "The shop is open.\n").commit("Add the news");
        repo.checkout("change").git(["rebase", "--quiet", "main"]);
        // Asking this agent would be an error.
        let replay = scene.spawn(Side::Binary).flag("previous", &record);
        let (rebase, _) = scene.verify(Side::Binary, replay, "false");
        let again = again.whole;
        Self {
            by_hand,
            nothing_stored,
            warm,
            archive_bytes,
            push,
            again,
            unpacking,
            action,
            rebase,
        }
    }
}

/// An app, on the branch of a good change to two of its files.
struct Scene<'a> {
    app: &'a SlowApp,
    repo: Repo,
}

impl<'a> Scene<'a> {
    fn new(release: &Release, slow: &'a SlowApp, scale: Scale) -> Self {
        let SlowApp { app, cache, generate, .. } = slow;
        let repo = app.create_with(&release.world(), |repo| generate(repo, scale));
        let (expect, run) = app.check(1, 100);
        let checks = json!([{"name": "one item", "run": run, "expect": [expect]}]);
        let policy = json!({"build": app.build, "cache": cache, "checks": checks});
        repo.write(".proofrun/policy.yml", policy.to_string()).commit("Add the app");
        repo.branch("change").git(["clean", "-dxfq"]);
        app.give_discount(&repo, 20);
        repo.commit("Give a discount");
        Self { app: slow, repo }
    }

    fn by_hand(&self) -> Measure {
        let (app, world) = (&self.app.app, self.repo.world());
        let (checks, clone) = ([app.check(1, 100), app.check(20, 1900)], world.path("clone"));
        let script = project::checks_by_hand(world, &checks, &clone, "change");
        let command = self.repo.sh(&script).env("BUILD", app.build).limit(BUILD_LIMIT);
        let (measure, run) = measure_once(world, Side::Baseline, command);
        assert_eq!(run.exits(0).stdout, "pass\npass\n");
        fs::remove_dir_all(clone).unwrap();
        measure
    }

    fn spawn(&self, side: Side) -> Cmd {
        step(self.repo.world(), side, "spawn")
    }

    /// Stores the base's build and saves it. Also returns what `restore` must be told of it.
    fn warm(&self) -> (Measure, String) {
        let world = self.repo.world();
        let warm = self.spawn(Side::Binary).arg("warm").flag("save", world.path(ARCHIVE));
        let (measure, run) = measure_builder(world, warm.cwd(&self.repo).limit(BUILD_LIMIT));
        let build = run.exits(0).output("build");
        wait_for_cleanup(world);
        (measure, build)
    }

    fn untar(&self) -> Measure {
        let world = self.repo.world();
        let folder = world.mkdir("unpacked");
        let tar = world.command("tar").args(["--extract", "--zstd"]);
        let tar = tar.flag("file", world.path(ARCHIVE)).cwd(&folder);
        let (measure, run) = measure_once(world, Side::Baseline, tar);
        run.exits(0);
        measure
    }

    /// Unpacks the saved build into an empty store, as on a new runner.
    fn restore(&self, side: Side, build: &str) -> Measure {
        let world = self.repo.world();
        forget_builds(world);
        let restore = self.spawn(side).arg("restore").flag("archive", world.path(ARCHIVE));
        let (measure, run) = measure_once(world, side, restore.flag("build", build));
        let run = run.exits(0);
        assert_eq!(run.output("restored"), "true", "{run}");
        measure
    }

    fn push(&self, side: Side, spawn: Cmd) -> Push {
        let (expect, run) = self.app.app.check(20, 1900);
        let agent = answer(&verdict(CORRECT, [passes(&run, &expect)]));
        let started = timeline::now();
        let (whole, log) = self.verify(side, spawn, &agent);
        let part = |median: Duration| Measure { median, peak_kb: None, side };
        Push {
            whole,
            until_asked: part(log.times("Asking the agent")[0] - started),
            probing: part(log.probing()),
            builds: Builds::count(&log),
        }
    }

    /// A verification that passes, by an agent that remembers nothing.
    fn verify(&self, side: Side, spawn: Cmd, agent: &str) -> (Measure, Timeline) {
        let world = self.repo.world();
        let spawn = spawn.env("PROOFRUN_STATE_DIR", world.fresh_path("state")).cwd(&self.repo);
        let spawn = spawn.flag("base", "main").flag("head", "change");
        let spawn = spawn.flag("agent", "command").flag("agent-command", agent);
        let (measure, run) = measure_once(world, side, stamped(spawn).limit(BUILD_LIMIT));
        let run = run.exits(0);
        if env::var_os("BENCH_VERBOSE").is_some() {
            eprintln!("{}", run.stdout);
        }
        wait_for_cleanup(world);
        (measure, Timeline::of(&run))
    }
}
