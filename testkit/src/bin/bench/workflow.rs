//! The sample workflow's two jobs, step by step, and a pull request's life through them.

use testkit::github::{Event, FakeGitHub, MERGING_GATE_TOKEN, Pull, READ_TOKEN};
use testkit::till::{Till, concludes, discount_works, leaving_out, overcharges};
use testkit::{Cmd, Model, Repo, Run, World};

use crate::meter::{ALL, Side};
use crate::release::{Release, step};
use crate::{project, table};

/// The outputs of `plan` that the root action hands on.
const HANDED_ON: &str =
    "slug prompt-file base head fresh previous spent pull base-branch trusted merge-queue";

/// A till on the fake GitHub, with a pull request from its branch.
pub struct Workflow {
    pub world: World,
    pub pull: Pull,
}

impl Workflow {
    pub fn open(till: &Till) -> Self {
        let github = FakeGitHub::empty();
        till.git(["remote", "add", "origin", github.git_dir().to_str().unwrap()]);
        till.git(["push", "--quiet", "origin", "main", "change"]);
        Self { world: till.world().clone(), pull: github.open_branch("change") }
    }

    /// Gives a step the variables of a job that `event` started.
    pub fn in_job(&self, step: Cmd, event: &Event) -> Cmd {
        step.envs(self.pull.github.env())
            .env("GITHUB_EVENT_PATH", event.write(self.world.root()))
            .envs([
                ("GITHUB_EVENT_NAME", event.name),
                ("GITHUB_RUN_ID", "1"),
                ("GITHUB_WORKFLOW_REF", "acme/shop/.github/workflows/proofrun.yml@refs/heads/main"),
            ])
    }

    /// What `actions/checkout` leaves with `fetch-depth: 0`.
    pub fn checkout(&self) -> Repo {
        let (origin, folder) = (self.pull.github.git_dir(), self.world.fresh_path("checkout"));
        self.world.command("git").args(["clone", "--quiet"]).args([&origin, &folder]).exits(0);
        Repo::open(&self.world, folder)
    }

    pub fn plan(&self, side: Side, checkout: &Repo, event: &Event) -> Cmd {
        let plan = self.in_job(step(&self.world, side, "verdict-gate plan"), event);
        plan.cwd(checkout).env("GITHUB_TOKEN", READ_TOKEN)
    }

    /// The verify job, on a runner that remembers nothing. Returns spawn's run.
    pub fn verify(&self, side: Side, event: &Event, inputs: &[(&str, &str)]) -> Run {
        let checkout = self.checkout();
        let plan = self.plan(side, &checkout, event).exits(0).outputs();
        let planned =
            HANDED_ON.split(' ').filter_map(|name| Some((name, plan.get(name)?.as_str())));
        let spawn = step(&self.world, side, "spawn --on-idle sleep --record-is-success true");
        let spawn = self.in_job(spawn, event).cwd(&checkout);
        let spawn = spawn.env("PROOFRUN_STATE_DIR", self.world.fresh_path("state"));
        let inputs = planned.chain(inputs.iter().copied());
        inputs.fold(spawn, |spawn, (name, value)| spawn.input(name, value)).exits(0)
    }

    pub fn gate(&self, side: Side, event: &Event, record: &str) -> Cmd {
        let gate = self.in_job(step(&self.world, side, "verdict-gate"), event);
        gate.env("GITHUB_TOKEN", MERGING_GATE_TOKEN).input("record", record)
    }
}

pub fn rows(release: &Release) {
    let turns: Vec<_> = ALL.iter().map(|&side| model_turns(release, side)).collect();
    table::row(
        "A pull request's life: open, no fix, fix, rebase, queue",
        [0, 1, 2].map(|side| format!("{} turns", turns[side])),
        "",
        "2 turns",
        turns[1..] == [2, 2],
    );
}

/// Counts the real Claude Code's requests to a scripted model, which answers each turn at once.
/// The baseline asks it at every event.
fn model_turns(release: &Release, side: Side) -> usize {
    let (world, model) = (release.world(), Model::start([]));
    let till = project::till(world.use_claude(&model), &[]);
    till.overcharge();
    let workflow = Workflow::open(&till);
    let (pull, github) = (&workflow.pull, &workflow.pull.github);
    let fresh = (side == Side::Baseline).then_some(("fresh", "true"));
    let handle = |event: Event, passes: bool| {
        let verdict = if passes { discount_works() } else { overcharges() };
        model.clear().push([concludes(&leaving_out(&verdict, &["notes.txt"]))]);
        let record = workflow.verify(side, &event, fresh.as_slice()).output("record");
        workflow.gate(side, &event, &record).exits(if passes { 0 } else { 1 });
    };
    handle(pull.event("opened"), false);
    pull.push(&[("notes.txt", &project::text(200))]);
    handle(pull.event("synchronize"), false);
    till.discount();
    pull.push(&[("price", &till.read("price"))]);
    handle(pull.event("synchronize"), true);
    github.commit("main", &[("one.txt", &project::text(200))]);
    pull.rebase();
    handle(pull.event("synchronize"), true);
    github.commit("main", &[("two.txt", &project::text(200))]);
    github.state().rules.queue = true;
    pull.enqueue();
    handle(pull.merge_group_event(), true);
    model.calls()
}
