//! A first verification through the root action, as a job under act.

use std::fs;
use std::time::Duration;

use testkit::github::FakeGitHub;
use testkit::runner::Runner;
use testkit::till::{CORRECT, answer, passes, verdict};
use testkit::{Cmd, Repo, Value, World, json};

use crate::apps::{App, CARGO_PROJECT};
use crate::meter::{Measure, Meter, Side, measure_long, median};
use crate::project::{self, Check};
use crate::release::{Release, wait_for_cleanup};
use crate::table::{self, Goal};
use crate::timeline::{Builds, Timeline, stamped};

const FIRST: Goal = Goal::AtMost(1.2);
const WORKFLOW: &str = "on: pull_request
jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0}
";

/// Both sides are a job under act. The Cargo project builds from its store, so it needs none of the
/// network, which that runner does not have.
pub fn rows(_: &Release) {
    let (scene, github) = (Scene::new(&CARGO_PROJECT), FakeGitHub::empty());
    let world = scene.repo.world();
    scene.repo.git(["push", "--quiet", github.git_dir().to_str().unwrap(), "main", "change"]);
    let event = github.open_branch("change").event("opened");

    let script = json!(scene.script(&scene.first_by_hand()));
    let by_hand = Runner::new(world, &github, &format!("{WORKFLOW}      - run: {script}\n"));
    let inputs = json!({"agent": "command", "agent-command": scene.repairing_agent()});
    let step = format!("      - uses: OWNER/proofrun@RELEASE_SHA\n        with: {inputs}\n");
    let action = Runner::new(world, &github, &format!("{WORKFLOW}{step}"));

    let mut firsts = Firsts::default();
    let times = measure_long(world, &[Side::Baseline, Side::Action], |side, meter| {
        if side == Side::Baseline {
            meter.run(by_hand.on(&event)).exits(0).says("cents 1900");
            return scene.remove_clones();
        }
        let job = action.on(&event).env("PROOFRUN_STATE_DIR", world.fresh_path("state"));
        firsts.add(&scene, meter, job);
    });
    // The largest process would be act.
    let times: Vec<_> = times.into_iter().map(|it| Measure { peak_kb: None, ..it }).collect();
    firsts.rows("Cargo: a first verification, with a repair round, as a job", &times);
}

/// What the samples of a first verification did.
#[derive(Default)]
struct Firsts {
    builds: Builds,
    probing: Vec<Duration>,
}

impl Firsts {
    fn add(&mut self, scene: &Scene, meter: &mut Meter, command: Cmd) {
        let run = meter.run(stamped(command)).exits(0).says("Sending the answer back");
        let log = Timeline::of(&run);
        self.builds = Builds::count(&log);
        self.probing.push(log.probing());
        wait_for_cleanup(scene.repo.world());
    }

    fn rows(self, step: &str, times: &[Measure]) {
        table::timed(step, FIRST, times);
        let (by_hand, ours, probing) = (times[0], times[1], median(self.probing));
        let part = |median| Measure { median, peak_kb: None, ..ours };
        table::timed("… of which the probed build and run", Goal::None, &[part(probing)]);
        let rest = part(ours.median.saturating_sub(probing));
        table::timed("… and all the rest", FIRST, &[by_hand, rest]);
        let mut cells = ["1 + 1".to_owned(), String::new(), String::new()];
        cells[ours.side as usize] = self.builds.to_string();
        table::row("… builds of the head + the base", cells, "", "1 + 1", self.builds.once_each());
    }
}

/// A commit to build by hand, the checks to run on it, and how many of them pass there.
type Tree = (String, Vec<Check>, usize);

/// An app, and a change that gives a discount.
struct Scene {
    app: &'static App,
    repo: Repo,
    base: String,
    good: String,
}

impl Scene {
    fn new(app: &'static App) -> Self {
        let world = World::new();
        let repo = app.create(&world);
        let checks = json!([{"name": "one item", "run": format!("{} 1", app.price), "expect": ["cents 100"]}]);
        let policy = json!({"build": app.build, "checks": checks});
        let base = repo.write(".proofrun/policy.yml", policy.to_string()).commit("Add the app");
        repo.branch("change").git(["clean", "-dxfq"]);
        app.give_discount(&repo, 20);
        let good = repo.commit("Give the discount from twenty items");
        Self { app, repo, base, good }
    }

    fn approves(&self, items: usize, cents: usize) -> Value {
        let (expect, run) = self.app.check(items, cents);
        verdict(CORRECT, [passes(&run, &expect)])
    }

    /// Its first answer shows nothing that the base does not do, so it is sent back.
    fn repairing_agent(&self) -> String {
        let (wrong, right) = (answer(&self.approves(2, 200)), answer(&self.approves(20, 1900)));
        format!("if [ -s $PROOFRUN_MEMORY/prompts ]; then {right}\nelse {wrong}\nfi")
    }

    /// The policy's check and both answers on the head, and both answers on the base.
    fn first_by_hand(&self) -> [Tree; 2] {
        let checks = [self.app.check(1, 100), self.app.check(2, 200), self.app.check(20, 1900)];
        [(self.good.clone(), checks.to_vec(), 3), (self.base.clone(), checks[1..].to_vec(), 1)]
    }

    fn script(&self, trees: &[Tree]) -> String {
        let (world, mut script) = (self.repo.world(), String::new());
        for (commit, checks, passing) in trees {
            let clone = world.path("clones").join(commit);
            let checks = project::checks_by_hand(world, checks, &clone, commit);
            let build = self.app.build;
            script += &format!("test $(BUILD='{build}' {checks} | grep -c pass) = {passing}\n");
        }
        script
    }

    fn remove_clones(&self) {
        fs::remove_dir_all(self.repo.world().path("clones")).unwrap();
    }
}
