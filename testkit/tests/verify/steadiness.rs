//! A check that has both passed and failed on one tree: a race, a flake or an outage.

use testkit::http::{Response, Server};
use testkit::till::*;
use testkit::{Cmd, World, json};

use crate::cause;

/// A till whose `price` can count how often it has run, in any run, as `$(./count)`.
pub fn counting(policy: &str) -> Till {
    let world = World::new();
    let runs = world.mkdir("runs");
    let till = Till::new(&world, &format!("sandbox: {{write: [{}]}}\n{policy}", runs.display()));
    till.checkout("main")
        .script("count", &format!("echo >>{0}/count; wc -l <{0}/count", runs.display()));
    till.commit("Count runs");
    till.git(["checkout", "-qB", "change"]);
    till
}

/// Overcharges on the first run, and on every second one after it.
const RACE: &str = "$1 * rate + $(./count) % 2 * 50";

fn again(till: &Till, verify: Cmd) -> Cmd {
    verify.flag("previous", till.record_file())
}

#[test]
fn a_race_goes_back_however_often_it_is_sent_and_ends_only_after_ten_passes() {
    let till = counting("");
    till.charge(RACE);
    let claim = with(&verdict(CORRECT, [passes("./price 10", "1000")]), "alters_behaviour", false);
    let run = till.verify_as(&claim).exits(2).says("has both passed and failed");
    run.says("0 of 10 on the base").says("so the change is why they fail");
    let race = verdict(INCORRECT, [fails("./price 10", "1000", "1050")]);
    again(&till, till.verify_as(&race)).exits(1).says("(regression)");
    assert_eq!(till.record()["failures"][0]["intermittent"], true);

    // Neither a re-run nor a push that leaves the race in gets past it, whichever way it goes.
    for push in 0..3 {
        again(&till, till.verify_as(&claim)).exits(1).says("Confirmed incorrect");
        till.write("README.md", format!("Push {push}.\n")).commit("Try again");
    }
    till.charge("$1 * rate + 0 * $(./count)");
    till.world().write("runs/count", "");
    again(&till, till.verify_as(&claim)).exits(0).says("has ended: its check passes");
    assert!(till.world().read("runs/count").lines().count() >= 10);
}

#[test]
fn a_proven_regression_is_not_cleared_on_its_own_tree_unless_the_base_fails_it_too() {
    let till = counting("checks: [{name: ten, run: ./price 10 && ./weather, expect: [1000]}]");
    let mood = till.world().write("runs/mood", "grep -q tax price && exit 1; exit 0");
    till.checkout("main").script("weather", &format!("source {}", mood.display()));
    till.commit("Depend on the weather");
    till.git(["checkout", "-qB", "change"]);
    till.write("price", till.read("price") + "# No tax is added.\n").commit("Explain");
    let verify = || till.verify().flag("agent", "none");
    verify().exits(1).says("(regression, policy)");

    till.world().write(&mood, "exit 0");
    again(&till, verify()).exits(1).says("Passing now does not clear that");
    till.world().write(&mood, "grep -q tax price || exit 1");
    again(&till, verify()).exits(0).says("on the base. It then passed");
}

#[test]
fn a_check_that_fails_once_passes_with_a_note_once_it_has_passed_ten_times_running() {
    let till = counting("checks: [{name: up, run: test $(./count) != 1 && ./price 1}]");
    till.discount();
    let note = "failed 1 of 11 runs on the head and 0 of 1 on the base. It then passed 10 times";
    till.verify_as(&discount_works()).exits(0).says(note);
    assert!(till.prompts().contains(note));
}

#[test]
fn a_failure_in_an_earlier_job_counts_on_its_own_tree_and_on_no_other() {
    let till = counting("checks: [{name: up, run: test $(./count) -gt 2 && ./price 1}]");
    till.discount();
    let verify = || till.verify().flag("agent", "none");
    verify().exits(2).never_says("incorrect");
    again(&till, verify()).exits(0).says("has both passed and failed");
    let runs = till.world().read("runs/count").lines().count();
    till.move_base("other", "");
    again(&till, verify()).exits(0).never_says("has both passed and failed");
    assert_eq!(till.world().read("runs/count").lines().count(), runs + 1, "another tree runs once");
}

#[test]
fn a_policy_check_that_races_is_the_changes_fault_only_if_the_base_is_steady() {
    let checked = "checks: [{name: ten, run: ./price 10, expect: [1000]}]";
    let new_race = counting(checked);
    new_race.charge(RACE);
    new_race.verify().flag("agent", "none").exits(1).says("0 of 10 on the base");

    let old_race = counting(checked);
    old_race.checkout("main");
    old_race.charge(RACE);
    old_race.git(["checkout", "-qB", "change"]);
    old_race.write("rate", "rate=100 # cents\n").commit("Explain");
    old_race.verify().flag("agent", "none").exits(2).never_says("incorrect");
    assert_eq!(cause(&old_race), "flaky");
}

#[test]
fn a_failure_that_an_outage_caused_on_both_sides_is_cleared_by_a_rerun() {
    let till = counting("checks: [{name: up, run: 'test -e $DATABASE && ./price 1'}]");
    let database = till.world().path("runs/database");
    till.move_base(
        ".proofrun/policy.yml",
        &format!(
            "env: {{DATABASE: {}}}\n{}",
            database.display(),
            till.read(".proofrun/policy.yml")
        ),
    );
    till.discount();
    till.verify().flag("agent", "none").exits(2);
    assert_eq!(cause(&till), "base-broken");
    till.world().write(database, "");
    again(&till, till.verify().flag("agent", "none")).exits(0);
}

#[test]
fn what_one_run_leaves_in_a_service_does_not_make_a_check_new() {
    let users = std::sync::atomic::AtomicU32::new(0);
    let database = Server::start(move |_| {
        let is_first = users.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0;
        Some(Response::new(200, "text/plain", if is_first { "welcome" } else { "duplicate" }))
    });
    let address = database.url().replace("http://", "");
    let till = Till::new(&World::new(), &json!({"sandbox": {"services": [address]}}).to_string());
    till.write("rate", "rate=100 # cents\n").commit("Explain");
    let signs_up = passes(&format!("./price 1 && curl -s {address}/bob"), "welcome");
    let run = till.verify_as(&verdict(CORRECT, [signs_up])).exits(2).says("shared state");
    run.never_says("(new)").never_says("incorrect");
}

#[test]
fn a_rebase_does_not_wash_out_a_race_that_a_policy_check_has_shown() {
    let till = counting("checks: [{name: ten, run: ./price 10, expect: [1000]}]");
    till.charge(RACE);
    till.verify().flag("agent", "none").exits(1);
    till.move_base("other", "1");
    till.world().write("runs/count", "\n");
    again(&till, till.verify().flag("agent", "none")).exits(1).says("0 of 10 on the base");
    till.charge("$1 * rate + 0");
    again(&till, till.verify().flag("agent", "none")).exits(0);
}

#[test]
fn an_outage_blames_nobody_whether_it_ends_before_the_base_is_run_or_after() {
    for (outage, exit) in [(1, 0), (2, 2)] {
        let down = format!("test $(./count) -gt {outage}");
        for policy in ["build: DOWN", "setup: DOWN", "checks: [{name: up, run: DOWN}]"] {
            let till = counting(&policy.replace("DOWN", &down));
            till.discount();
            till.verify_as(&discount_works()).exits(exit).never_says("incorrect");
        }
    }
}

#[test]
fn an_outage_on_both_sides_does_not_end_an_earlier_failure() {
    let till = counting("");
    let database = till.world().write("runs/database", "");
    till.overcharge();
    let run = format!("test -e {} && ./price 10", database.display());
    till.verify_as(&verdict(INCORRECT, [fails(&run, "1000", "1100")])).exits(1);
    std::fs::remove_file(database).unwrap();
    let hopeful = verdict(CORRECT, [passes("./price 1", "200")]);
    again(&till, till.verify_as(&hopeful)).exits(2).says("(proven at ").never_says("has ended");
}

#[test]
fn a_regression_that_is_found_after_an_outage_is_a_plain_one() {
    let till = counting("checks: [{name: ten, run: ./served 10, expect: [1000]}]");
    let service = till.world().write("runs/service", "echo 503; exit 22");
    till.checkout("main").script("served", &format!(". {}; ./price $1", service.display()));
    till.commit("Serve prices");
    till.git(["checkout", "-qB", "change"]);
    till.overcharge();
    till.verify_as(&discount_works()).exits(2).says("503");

    till.world().write(service, "true");
    let run = till.verify_again_with_no_answer().exits(1).says("\"ten\" failed twice");
    run.never_says("both passed and failed");
}
