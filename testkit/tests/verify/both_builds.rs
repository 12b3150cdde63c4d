//! The head and the base are built at the same time, and that never alters who is blamed.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use testkit::http::{Response, Server};
use testkit::till::*;

use crate::{cause, till};

/// Runs whatever the registry sends to this side.
const POLICY: &str = r#"
build: |
  side=$(test $(git rev-parse HEAD) = $(git rev-parse main) && echo base || echo head)
  script=$(curl -sS "$NPM_CONFIG_REGISTRY/$side")
  eval "$script"
"#;
const PATIENCE: Duration = Duration::from_secs(60);

/// A package registry, which runs can reach without having to take turns.
struct Registry {
    _server: Server,
    /// The side that made each request.
    requests: Arc<(Mutex<Vec<String>>, Condvar)>,
}

impl Registry {
    /// No answer is sent until `together` requests have come. `script` is given the side and which
    /// of its requests this is, from 1.
    fn start(till: &Till, together: usize, script: fn(&str, usize) -> &'static str) -> Self {
        let requests = Arc::<(Mutex<Vec<String>>, Condvar)>::default();
        let shared = requests.clone();
        let server = Server::start(move |request| {
            let (side, (sides, arrived)) = (&request.path[1..], &*shared);
            let mut sides = sides.lock().unwrap();
            sides.push(side.to_owned());
            arrived.notify_all();
            let number = sides.iter().filter(|it| *it == side).count();
            let waited = arrived.wait_timeout_while(sides, PATIENCE, |it| it.len() < together);
            let is_alone = waited.unwrap().1.timed_out();
            let script = if is_alone { "echo It was alone.; exit 9" } else { script(side, number) };
            Some(Response::new(200, "text/plain", script))
        });
        till.world().set_env("NPM_CONFIG_REGISTRY", server.url());
        Self { _server: server, requests }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.0.lock().unwrap().clone()
    }
}

fn discounted() -> Till {
    let till = till(POLICY);
    till.discount();
    till
}

#[test]
fn each_side_is_built_once_while_the_other_is() {
    let till = discounted();
    let registry = Registry::start(&till, 2, |_, _| "echo built");
    let run = till.verify_as(&discount_works()).exits(0).never_says("alone");
    run.says("head │ built").says("base │ built");
    assert_eq!(registry.requests().iter().filter(|side| *side == "base").count(), 1);
}

#[test]
fn an_outage_that_begins_after_the_base_was_built_is_not_blamed_on_the_change() {
    let till = discounted();
    let registry = Registry::start(&till, 2, |side, number| match (side, number) {
        ("base", 1) => "true",
        ("head", 1) => "sleep 1; exit 3",
        _ => "exit 3",
    });
    till.verify_as(&discount_works()).exits(2).never_says("incorrect");
    assert_eq!(cause(&till), "base-broken");
    assert_eq!(registry.requests()[2..], ["base"]);
}

#[test]
fn a_base_that_fails_beside_the_head_is_built_again_as_if_for_the_first_time() {
    let till = discounted();
    let _registry = Registry::start(&till, 2, |side, number| match (side, number) {
        ("base", 1 | 2) => "exit 3",
        _ => "true",
    });
    // A change that mended the build would need no new check.
    let unchanged = verdict(CORRECT, [passes("./price 1", "100")]);
    till.verify_as(&unchanged).exits(2).never_says("fixes the policy's build");
}

#[test]
fn a_head_that_runs_out_of_memory_beside_the_base_is_built_alone() {
    let till = discounted();
    till.world().add_tool("python3");
    let _registry = Registry::start(&till, 2, |side, number| match (side, number) {
        ("head", 1) => "python3 -c 'import time; held = b\"x\" * (96 << 20); time.sleep(600)'",
        _ => "true",
    });
    let capped = ["-c", "ulimit -m 49152; exec \"$@\"", "-"];
    let verify = till.verify_as(&discount_works()).under("bash".into(), capped);
    verify.exits(0).says("they will take turns");
}

#[test]
fn after_an_error_the_sides_take_turns() {
    let till = discounted();
    let _registry = Registry::start(&till, 2, |side, number| match (side, number) {
        ("head", 1) | ("base", 2) => "exit 3",
        ("head", _) => "sleep 0.5; echo built",
        _ => "true",
    });
    till.verify_as(&discount_works()).exits(2);
    assert_eq!(cause(&till), "base-broken");

    let run = till.verify_as(&discount_works()).flag("previous", till.record_file()).exits(0);
    let place = |text| run.stderr.find(text).unwrap();
    assert!(place("head │ built") < place("build on the base"), "{}", run.stderr);
}

#[test]
fn a_build_that_hangs_on_the_base_is_started_once_and_a_way_on_is_named() {
    let till = till("build: ./price 20 | grep -q 1900 || sleep 600");
    till.discount();
    let run = till.verify_as(&discount_works()).flag("timeout", "20").exits(2);
    assert_eq!(run.stderr.matches("Running the policy's build on the base").count(), 1, "{run}");
    run.says("have a person accept the change").never_says("incorrect");
}
