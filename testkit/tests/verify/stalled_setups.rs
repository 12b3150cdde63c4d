//! A setup that waits for a server which has crashed is told from one that is only slow.

use std::time::Duration;

use testkit::till::*;
use testkit::{Cmd, json};

use crate::steadiness::counting;
use crate::till;

const SERVER: &str = "import os, http.server as http
print('Starting up')
address = ('127.0.0.1', int(os.environ['PORT']))
http.HTTPServer(address, http.SimpleHTTPRequestHandler).serve_forever()
";
const SETUP: &str = "python3 -u serve.py >log 2>~/server.log &\n\
    until curl -sf localhost:$PORT/rate; do sleep 0.1; done";

/// The verification has an hour, and the test gives up on it long before that.
fn verify(till: &Till) -> Cmd {
    till.verify().args(["--agent", "none", "--timeout", "3600"]).limit(Duration::from_secs(540))
}

fn policy(setup: &str) -> String {
    format!("setup: {}\nchecks: [{{name: ten, run: ./price 10, expect: [1000]}}]", json!(setup))
}

fn a_crash_is_incorrect_and_shows_the_servers_log(till: &Till) {
    till.rebase_on("serve.py", SERVER);
    till.replace("serve.py", "'PORT'", "'HTTP_PORT'").commit("Rename the variable");
    verify(till)
        .exits(1)
        .says("Confirmed incorrect")
        .says("Starting up")
        .says("KeyError: 'HTTP_PORT'");
    let output = &till.record()["results"][0]["observed"]["output"];
    assert!(output.as_str().unwrap().contains("KeyError: 'HTTP_PORT'"), "{output}");
}

fn a_slow_setup_passes(till: &Till) {
    till.discount();
    verify(till).exits(0).says("The setup has stalled").never_says("both passed and failed");
}

#[test]
fn a_server_that_the_change_makes_crash_at_start_is_its_fault() {
    a_crash_is_incorrect_and_shows_the_servers_log(&till(&policy(SETUP)));
}

#[test]
fn a_setup_that_is_silent_for_as_long_on_the_base_passes() {
    a_slow_setup_passes(&till(&policy("for _ in {1..13}; do sleep 1; done")));
}

#[test]
fn a_setup_that_is_slower_than_the_bases_keeps_its_limit_while_it_is_at_work() {
    let in_background = "(for i in $(seq 14); do echo migration $i; sleep 1; done; touch ready) \
        >log 2>&1 &\nuntil [ -e ready ]; do sleep 0.1; done";
    let counting_up = "for i in $(seq 14); do echo migration $i; sleep 1; done";
    for migration in [in_background, counting_up, "exec sleep 14"] {
        let till = till(&policy("[ ! -e migrate ] || . ./migrate"));
        till.write("migrate", migration).commit("Add migrations");
        verify(&till).exits(0).never_says("The setup has stalled");
    }
}

#[test]
#[ignore = "waits over a minute for a setup to stall"]
fn where_runs_take_turns_a_crash_at_start_is_the_changes_fault_too() {
    a_crash_is_incorrect_and_shows_the_servers_log(&counting(&policy(SETUP)));
}

#[test]
#[ignore = "runs a setup of over a minute three times"]
fn where_runs_take_turns_a_setup_that_is_only_slow_passes_too() {
    a_slow_setup_passes(&counting(&policy("for _ in {1..63}; do sleep 1; done")));
}
