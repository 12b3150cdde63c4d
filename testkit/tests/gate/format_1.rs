//! A pass that the first release stored still counts. Its binaries wrote the comment and the status
//! in `format-1/`, for the pull request that [`open`] makes. The samples are never regenerated.

use testkit::Value;
use testkit::github::{BOT, Status};
use testkit::till::{self, CORRECT};

use crate::scene::{GateCmd, POLICY, Scene};

const STORED_POLICY: &str = "setup: echo ready\nlimits: {turns: 7}\n";

/// The fake's commits have fixed dates, so they have the same ids as in the samples.
fn open() -> Scene {
    Scene::with_policy(STORED_POLICY)
}

fn passed_by_the_first_release() -> Scene {
    let pr = open();
    pr.say(BOT, include_str!("format-1/comment.md"));
    pr.set_status("proofrun", "success");
    let mut state = pr.github.state();
    let status: &mut Status = state.statuses.last_mut().unwrap();
    status.description = include_str!("format-1/status.txt").trim_end().into();
    status.creator = BOT.into();
    drop(state);
    pr
}

/// The verify job, with an agent that passes the change if it is asked.
fn verify(pr: &Scene) -> Value {
    let (repo, event) = (pr.checkout(&[]), pr.event("synchronize"));
    let plan = pr.plan_in(&repo, &event).exits(0);
    let verdict = till::verdict(CORRECT, [till::passes("python3 price.py", "101")]);
    let mut spawn = repo
        .spawn()
        .env("GITHUB_REPOSITORY", "acme/shop")
        .env("GITHUB_EVENT_PATH", event.write(&pr.world.mkdir(pr.world.fresh_path("event"))))
        .args(["--agent", "command", "--agent-command", &till::answer(&verdict)])
        .flag("record-file", pr.world.path("record.json"));
    for name in ["base", "base-branch", "head", "trusted", "previous"] {
        spawn = spawn.flag(name, plan.output(name));
    }
    spawn.exits(0);
    serde_json::from_str(&pr.world.read("record.json")).unwrap()
}

#[test]
fn a_stored_pass_still_merges() {
    let pr = passed_by_the_first_release();
    pr.gate_on(&pr.workflow_run_event()).merging().gives(0, "verified");
    assert_eq!(pr.merges().len(), 1);
}

#[test]
fn a_stored_pass_is_carried_over_a_push_with_no_agent_and_then_merges() {
    let pr = passed_by_the_first_release();
    pr.push(&[]);
    let record = verify(&pr);
    assert_eq!((&record["basis"], &record["spend"]["turns"]), (&"same_tree".into(), &0.into()));
    pr.gate(&record).merging().gives(0, "verified");
    assert_eq!(pr.merges().len(), 1);
}

#[test]
fn a_stored_pass_is_void_once_the_setup_changes() {
    let pr = passed_by_the_first_release();
    pr.github.commit("main", &[(POLICY, &STORED_POLICY.replace("ready", "steady"))]);
    pr.gate_on(&pr.workflow_run_event()).merging().gives(1, "policy-changed");
    assert!(pr.merges().is_empty());
    assert_eq!(verify(&pr)["basis"], "agent");
}
