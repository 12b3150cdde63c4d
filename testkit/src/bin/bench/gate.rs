//! The gate beside `gh api` and jq, and `plan`.

use std::time::Duration;

use testkit::github::{
    BOT, DISPATCHING_GATE_TOKEN, Event, Exchange, MERGE_TOKEN, MERGING_GATE_TOKEN, round_trips,
};
use testkit::till::{answer, discount_works, leaving_out};
use testkit::{Value, json};

use crate::meter::{ALL, Meter, OURS, Side, measure};
use crate::project;
use crate::release::{Release, baseline};
use crate::table::{self, Goal, thousands};
use crate::workflow::Workflow;

const DELAY: Duration = Duration::from_millis(50);

/// Changed files, comments and checks: the usual pull request, and ten times that.
const SIZES: [(usize, usize, usize); 2] = [(10, 10, 3), (100, 100, 30)];

/// What has happened to the base since the verification.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Base {
    Same,
    Moved,
}

pub fn rows(release: &Release) {
    for (files, comments, checks) in SIZES {
        let size = format!("{} files, {} comments", thousands(files), thousands(comments));
        let scene = Scene::new(release, files, comments, checks);
        let (world, github) = (&scene.workflow.world, &scene.workflow.pull.github);

        let checkout = scene.workflow.checkout();
        let plans = measure(world, OURS, |side, meter| {
            let run = meter.run(scene.workflow.plan(side, &checkout, &scene.event)).exits(0);
            assert_eq!(run.output("action"), "verify");
            github.take_log();
        });
        table::timed(&format!("Plan: {size}"), Goal::None, &plans);

        for (base, step) in [(Base::Same, "Gate"), (Base::Moved, "Gate, with a moved base")] {
            if base == Base::Moved {
                github.commit("main", &[("other.py", &project::text(200))]);
                let inputs = vec!["replay-pull".into(), "replay-head".into()];
                github.state().dispatchable.insert("proofrun.yml".into(), inputs);
            }
            let times = measure(world, ALL, |side, meter| drop(scene.report(base, side, meter)));
            table::timed(&format!("{step}: {size}"), Goal::Faster(5.0), &times);

            github.state().delay = DELAY;
            let mut trips = 0;
            let times = measure(world, ALL, |side, meter| {
                let log = scene.report(base, side, meter);
                if side == Side::Binary {
                    trips = round_trips(&log);
                }
            });
            let step = format!("… with 50 ms on each request: {trips} round trips in a row");
            table::timed(&step, Goal::Faster(1.0), &times);
            github.state().delay = Duration::ZERO;
        }
    }
}

/// A pull request that has just passed its verification.
struct Scene {
    workflow: Workflow,
    event: Event,
    record: String,
}

impl Scene {
    fn new(release: &Release, files: usize, comments: usize, checks: usize) -> Self {
        let world = release.world();
        world.add_tool("gh").add_tool("jq").set_env("GH_TOKEN", "dummy");
        world.set_env("GH_NO_UPDATE_NOTIFIER", "1").set_env("DO_NOT_TRACK", "1");
        let till = project::till(&world, &project::price_checks(checks));
        till.discount();
        project::grow(&till, "change", files - 1);
        let workflow = Workflow::open(&till);
        let (pull, event) = (&workflow.pull, workflow.pull.event("synchronize"));
        for _ in 1..comments {
            pull.say("maintainer", &project::text(fastrand::usize(20..1000)));
        }
        let jobs: Vec<_> = (0..checks).map(|index| format!("job {index}")).collect();
        let jobs: Vec<_> = jobs.iter().map(|job| (job.as_str(), Some("success"))).collect();
        pull.run_workflow("ci.yml", &jobs);

        let (agent, file) =
            (answer(&leaving_out(&discount_works(), &["src/**"])), till.record_file());
        let inputs = [
            ("agent", "command"),
            ("agent-command", &agent),
            ("record-file", file.to_str().unwrap()),
        ];
        let record = workflow.verify(Side::Binary, &event, &inputs).output("record");
        let (whole, mut verdict) = (till.record(), till.record()["outcome"]["verdict"].take());
        let results = whole["results"].as_array().unwrap().iter();
        verdict["checks"] = results.map(|result| result["check"].clone()).collect::<Value>();
        world.set_env("VERDICT_FILE", world.write("verdict.json", json!(verdict).to_string()));
        Self { workflow, event, record }
    }

    /// Updates an earlier push's comment, sets the status and merges, and then undoes all three. On
    /// a moved base the gate starts a replay instead of merging, and the script does not notice.
    /// Returns the requests that were made.
    fn report(&self, base: Base, side: Side, meter: &mut Meter) -> Vec<Exchange> {
        let Self { workflow, event, record } = self;
        let (pull, github) = (&workflow.pull, &workflow.pull.github);
        let (marker, step) = match side {
            Side::Baseline => {
                let script = workflow.in_job(baseline(&workflow.world, "gate"), event);
                ("<!-- verdict -->", script.env("GITHUB_TOKEN", MERGING_GATE_TOKEN))
            }
            _ => (
                "<!-- proofrun:proofrun -->",
                workflow.gate(side, event, record).env("GITHUB_TOKEN", DISPATCHING_GATE_TOKEN),
            ),
        };
        pull.say(BOT, &format!("{marker}\nAn earlier report."));
        let tip = pull.base();
        meter.run(step.env("PROOFRUN_MERGE_TOKEN", MERGE_TOKEN)).exits(0);

        let log = github.take_log();
        if base == Base::Moved && side != Side::Baseline {
            assert_eq!((github.take_dispatches().len(), pull.merges().len()), (1, 0));
        } else {
            let merge = log.iter().find(|sent| sent.request.matches("PUT /merge")).unwrap();
            assert_eq!(merge.request.json()["sha"], pull.head());
            assert_eq!(pull.merges().len(), 1);
        }
        assert_eq!(pull.status("proofrun").unwrap().state, "success");
        assert!(pull.report().body.contains("./price 20"));

        pull.edit(|it| (it.closed, it.merge_commit, it.final_base) = (false, None, None));
        let mut state = github.state();
        state.git.set("refs/heads/main", &tip);
        state.comments.retain(|comment| comment.author != BOT);
        state.statuses.clear();
        state.merges.clear();
        state.runs.retain(|run| run.event != "workflow_dispatch");
        state.checks.retain(|job| job.sha != tip);
        log
    }
}
