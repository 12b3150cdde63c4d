//! A failure that a person has accepted has ended, for as long as the acceptance stands.

use testkit::till::{self, CORRECT, INCORRECT};
use testkit::{Cmd, Value};

use crate::scene::{GateCmd, Scene, line};

const ENDED: &str = "has ended: a person accepted it.";

/// Runs a verify job whose agent gives `verdict`, and returns its gate job.
pub fn verify(pr: &Scene, command: Cmd, verdict: &Value) -> Cmd {
    let event = pr.event("synchronize");
    let command = command.args(["--agent", "command", "--agent-command", &till::answer(verdict)]);
    let record = pr.verify_step(command, &event, "runner").exits(0).output("record");
    pr.gate_on(&event).input("record", record)
}

/// The price has changed to 101, and an agent that is now asleep has proven that wrong.
fn accepted() -> Scene {
    let pr = Scene::new();
    let wrong = till::verdict(INCORRECT, [till::fails("python3 price.py", "100", "101")]);
    verify(&pr, pr.world.spawn().flag("on-idle", "sleep"), &wrong).gives(1, "incorrect");
    pr.accept("maintainer").gives(0, "accepted");
    pr
}

fn push_a_comment(pr: &Scene) {
    pr.push(&[("price.py", &format!("print(101) # After {}\n", pr.head()))]);
}

fn wake(pr: &Scene) -> Cmd {
    let right = till::verdict(CORRECT, [till::passes("python3 price.py", "101")]);
    verify(pr, pr.world.queue_add().arg("--wait"), &right)
}

fn withdraw(pr: &Scene) {
    pr.github.state().comments.retain(|comment| comment.author != "maintainer");
}

#[test]
fn a_later_push_does_not_meet_it_even_after_errors_and_cancelled_runs() {
    for errors in [0, 4] {
        let pr = accepted();
        for _ in 0..errors {
            push_a_comment(&pr);
            pr.gate_on(&pr.event("synchronize")).gives(2, "no-record");
            let mut error = pr.error("timeout");
            error["created"] = (pr.stored()["created"].as_u64().unwrap() + 1).into();
            pr.gate(&error).gives(2, "no-verdict");
        }
        push_a_comment(&pr);
        wake(&pr).gives(0, "verified");
        pr.shows(&[ENDED]);
    }
}

#[test]
fn a_run_that_started_before_the_acceptance_does_not_bring_it_back() {
    let pr = accepted();
    let stored = pr.stored();
    push_a_comment(&pr);
    let mut record = pr.pass();
    (record["failures"], record["follows"]) =
        (stored["failures"].clone(), stored["created"].clone());
    record["created"] = (stored["created"].as_u64().unwrap() + 1).into();
    pr.gate_on(&pr.event("synchronize")).input("record", line(&record)).gives(0, "verified");
    pr.shows(&[ENDED]);
}

#[test]
fn a_withdrawn_acceptance_ends_nothing_even_if_the_run_had_relied_on_it() {
    let pr = accepted();
    push_a_comment(&pr);
    withdraw(&pr);
    wake(&pr).gives(1, "incorrect");

    let pr = accepted();
    push_a_comment(&pr);
    let gate = wake(&pr);
    withdraw(&pr);
    gate.gives(1, "earlier-failure");
    assert!(!pr.words().contains(ENDED));
}
