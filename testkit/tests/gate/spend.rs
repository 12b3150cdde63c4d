//! Every run counts once toward `dollars-per-pull`, however its job ends.

use std::time::Duration;

use testkit::github::{Effect, Event, time_ago};
use testkit::{Cmd, Model, Run, Signal, Step, eventually, json, till};

use crate::scene::{GateCmd, Scene};

/// The total that `plan` hands to the next verification.
fn spent(pr: &Scene) -> f64 {
    let plan = pr.plan(&pr.event("synchronize")).exits(0);
    ["spent", "estimated"].iter().map(|name| plan.output(name).parse::<f64>().unwrap()).sum()
}

fn push(pr: &Scene) -> Event {
    pr.push(&[("price.py", &format!("# After {}", pr.head()))]);
    pr.event("synchronize")
}

fn an_hour_old(mut event: Event) -> Event {
    event.payload["pull_request"]["updated_at"] = time_ago(Duration::from_secs(3600)).into();
    event
}

fn spawn(pr: &Scene, runner: &str) -> Cmd {
    pr.verify_step(pr.world.spawn().flag("on-idle", "sleep"), &pr.event("synchronize"), runner)
}

/// Scripts one dear answer that is sent back, and sends `signal` while a later command of the agent is running.
fn interrupt(pr: &Scene, model: &Model, step: Cmd, signal: Signal) -> Run {
    let refused = json!({"verdict": "confirmed_correct", "commit": pr.head(), "summary": "Fine.",
        "alters_behaviour": true, "setup": "", "checks": [], "missing": ""});
    model.clear().push([Step::result(refused).tokens(100_000, 0), Step::run("sleep 602")]);
    let job = step.start();
    let sleeping = || pr.world.processes().iter().any(|it| it.command == "sleep 602");
    eventually("the agent's command runs", || sleeping() || !job.is_running());
    assert!(sleeping(), "{}", job.text());
    job.signal(signal);
    job.wait()
}

#[test]
fn cancelled_jobs_on_fresh_runners_add_up_until_no_model_is_asked() {
    let (pr, model) = (Scene::with_policy("limits: {dollars-per-pull: 5}"), Model::start([]));
    pr.world.use_claude(&model);
    let mut totals = Vec::new();
    // The second job finds the first one's agent, as on a self-hosted runner. The third has only
    // the comment's total, as on a hosted one.
    for (runner, wakes) in [("first", false), ("first", true), ("hosted", false)] {
        let event = pr.event("synchronize");
        let job = match wakes {
            false => spawn(&pr, runner),
            true => {
                pr.verify_step(pr.world.queue_add().args(["--preempt", "--wait"]), &event, runner)
            }
        };
        let cancelled = interrupt(&pr, &model, job, Signal::INT);
        push(&pr);
        for _ in 0..2 {
            pr.gate_on(&event).input("record", cancelled.output("record")).gives(1, "superseded");
        }
        totals.push(spent(&pr));
    }
    let each = totals[0];
    assert!(each > 0.1 && each < 2.0 && (totals[1] - 2.0 * each).abs() < 0.01, "{totals:?}");
    assert!((totals[2] - 3.0 * each).abs() < 0.01, "{totals:?}");

    let limit = format!("limits: {{dollars-per-pull: {}}}", 1.5 * each);
    pr.github.commit("main", &[(crate::scene::POLICY, &limit)]);
    let calls = model.calls();
    let record = spawn(&pr, "second").exits(0).output("record");
    pr.gate_on(&pr.event("synchronize")).input("record", record).gives(2, "budget");
    assert_eq!((model.calls(), spent(&pr), pr.comments().len()), (calls, totals[2], 1));
}

#[test]
fn a_step_that_is_killed_outright_counts_as_a_whole_run_and_leaves_the_verdict() {
    let (pr, model) = (Scene::with_policy("limits: {dollars: 3}"), Model::start([]));
    pr.world.use_claude(&model);
    let job = spawn(&pr, "runner");
    pr.gate(&pr.fail()).gives(1, "incorrect");
    let killed = interrupt(&pr, &model, job, Signal::KILL);
    let kill = pr.world.kill().flag("slug", "verify-4242-pr-7").envs(pr.github.env());
    kill.env("PROOFRUN_STATE_DIR", pr.world.path("runner")).exits(0);

    let (words, stored) = (pr.words(), pr.stored());
    pr.gate_on(&pr.event("opened")).input("record", killed.output("record")).gives(1, "incorrect");
    assert_eq!((pr.words(), pr.stored(), spent(&pr)), (words, stored, 3.25));
}

#[test]
fn overlapping_runs_and_runs_for_older_heads_count_once_each() {
    let pr = Scene::new();
    let (slow, first, second) = (pr.pass(), pr.fail(), pr.pass());
    for record in [&second, &first, &second, &first] {
        pr.gate(record).gives(0, "verified");
    }
    assert_eq!(spent(&pr), 0.5);
    push(&pr);
    for record in [&slow, &first, &slow] {
        pr.gate(record).gives(1, "superseded");
    }
    pr.gate(&pr.pass()).gives(0, "verified");
    assert_eq!(spent(&pr), 1.0);
}

#[test]
fn closing_a_pull_request_during_a_run_does_not_lose_its_cost() {
    let pr = Scene::new();
    let gate = pr.gate(&pr.pass());
    pr.edit(|pull| pull.closed = true);
    gate.gives(1, "closed");
    pr.edit(|pull| pull.closed = false);
    assert_eq!(spent(&pr), 0.25);
}

#[test]
fn a_cost_that_a_racing_report_overwrites_is_stored_again() {
    let pr = Scene::new();
    let slow = pr.gate(&pr.pass());
    push(&pr);
    pr.gate(&pr.fail()).gives(1, "incorrect");
    let (github, body) = (pr.github.clone(), pr.report().body);
    // The third read of the comments is the one that follows the write.
    pr.github.fault("GET /comments", 2, Effect::before(|| ()));
    let overwrite = move || github.state().comments[0].body = body.clone();
    pr.github.fault("GET /comments", 1, Effect::before(overwrite));
    slow.gives(1, "superseded");
    assert_eq!((pr.github.count("PATCH /comments/"), spent(&pr)), (2, 0.5));
}

#[test]
fn a_lost_runner_counts_as_a_whole_run_once() {
    let pr = Scene::new();
    let event = an_hour_old(pr.event("opened"));
    pr.gate_on(&event).gives(2, "no-record");
    push(&pr);
    pr.gate_on(&event).env("GITHUB_RUN_ATTEMPT", "2").gives(1, "superseded");
    assert_eq!(spent(&pr), 5.0);
    pr.gate_on(&event).env("GITHUB_RUN_ID", "2").gives(1, "superseded");
    assert_eq!(spent(&pr), 10.0);
}

#[test]
fn jobs_that_cannot_have_reached_a_model_cost_nothing() {
    let pr = Scene::new();
    let (quick, slow) = (pr.event("opened"), an_hour_old(pr.event("opened")));
    let stopped_after_plan = pr.plan(&slow).exits(0).output("receipt");
    pr.edit(|pull| pull.draft = true);
    let draft = an_hour_old(pr.event("synchronize"));
    pr.edit(|pull| pull.draft = false);
    push(&pr);
    pr.gate_on(&quick).gives(1, "superseded");
    pr.gate_on(&draft).gives(1, "superseded");
    pr.gate_on(&slow).input("record", stopped_after_plan).gives(1, "superseded");
    assert_eq!(pr.writes(), 0);
    pr.command("outsider", &format!("/proofrun verify {}", pr.head())).gives(1, "not-verified");
    pr.accept("maintainer").gives(0, "accepted");
    assert_eq!(spent(&pr), 0.0);

    let fork = Scene::fork("forks: true");
    fork.gate_on(&an_hour_old(fork.event("opened"))).gives(1, "fork");
    assert!(!fork.report().body.contains("proofrun-spend"));
}

#[test]
fn estimates_stop_a_push_but_never_a_verification_that_a_person_asks_for() {
    let (pr, model) =
        (Scene::with_policy("limits: {dollars: 5, dollars-per-pull: 5}"), Model::start([]));
    pr.world.use_claude(&model);
    pr.gate_on(&an_hour_old(pr.event("opened"))).gives(2, "no-record");
    let stopped = spawn(&pr, "runner").exits(0).output("record");
    pr.gate_on(&pr.event("synchronize")).input("record", stopped).gives(2, "budget");
    let request = format!("/proofrun verify {}", pr.head());
    pr.shows(&[&request]);
    assert_eq!(model.calls(), 0);

    let mut verdict = till::verdict(till::CORRECT, [till::passes("python3 price.py", "101")]);
    verdict["commit"] = pr.head().into();
    model.push([Step::result(verdict)]);
    let asked = pr.comment_event("maintainer", &request);
    let record = pr
        .verify_step(pr.world.spawn().flag("force-new", "true"), &asked, "runner")
        .exits(0)
        .output("record");
    pr.gate_on(&asked).input("record", record).gives(0, "verified");
}

#[test]
fn estimates_do_not_stop_an_agent_that_reports_no_cost() {
    let pr = Scene::with_policy("limits: {dollars: 5, dollars-per-pull: 5}");
    pr.gate_on(&an_hour_old(pr.event("opened"))).gives(2, "no-record");
    assert_eq!(spent(&pr), 5.0);
    let job = spawn(&pr, "runner").flag("agent", "command").flag("agent-command", "echo Hello");
    job.exits(0).says("Sending the answer back").never_says("has spent");
}

#[test]
fn a_comment_with_no_total_of_its_own_starts_from_its_records() {
    let pr = Scene::new();
    let mut earlier = pr.fail();
    earlier["spend"]["total_dollars"] = 4.0.into();
    pr.gate(&earlier).gives(1, "incorrect");
    let body = pr.report().body;
    let lines: Vec<_> = body.lines().filter(|line| !line.contains("proofrun-spend")).collect();
    pr.github.state().comments[0].body = lines.join("\n");
    assert_eq!(spent(&pr), 4.0);
    pr.gate(&earlier).gives(1, "incorrect");
    pr.gate(&pr.pass()).gives(0, "verified");
    assert_eq!(spent(&pr), 4.25);
}
