//! A check that has both passed and failed on one tree never gives a pass.

use testkit::http::{Response, Server};
use testkit::till::*;
use testkit::{Cmd, World, json};

use crate::cause;

/// A till whose `price` can count how often it has run, in any run, as `$(./count)`.
fn counting(policy: &str) -> Till {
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
fn sending_a_verdict_again_until_a_race_goes_its_way_proves_the_race() {
    let till = counting("");
    till.charge(RACE);
    let claim = with(&verdict(CORRECT, [passes("./price 10", "1000")]), "alters_behaviour", false);
    let run = till.verify_as(&claim).exits(1).says("Confirmed incorrect");
    run.says("has both passed and failed").says("0 of 10 on the base");
    assert_eq!(till.record()["failures"][0]["intermittent"], true);

    // Neither a re-run nor a push that leaves the race in gets past it, whichever way it goes.
    for push in 0..4 {
        again(&till, till.verify_as(&claim)).exits(1).says("Confirmed incorrect");
        till.write("README.md", format!("Push {push}.\n")).commit("Try again");
    }
    till.charge("$1 * rate + 0");
    again(&till, till.verify_as(&claim)).exits(0).says("has ended: its check passes");
}

#[test]
fn rewording_a_check_that_failed_does_not_get_it_a_lucky_pass() {
    let till = counting("");
    till.charge(&format!("{RACE} - 100"));
    let tries = "n=$(ls $PROOFRUN_MEMORY | wc -l); touch $PROOFRUN_MEMORY/try$n";
    let claim = answer(&verdict(CORRECT, [passes("./price 10 # TRY", "900")]));
    till.verify_with(&format!("{tries}; ({claim}\n) | sed s/TRY/$n/")).exits(2);
    assert!(till.prompts().contains("It can never give a pass"), "{}", till.record());
}

#[test]
fn a_rerun_does_not_erase_a_proven_failure() {
    let till = counting("");
    till.charge(&format!("{RACE} - 100"));
    till.verify_as(&verdict(INCORRECT, [fails("./price 10", "900", "950")])).exits(1);
    let hopeful = verdict(CORRECT, [passes("./price 10", "900")]);
    for fresh in ["false", "false", "true"] {
        again(&till, till.verify_as(&hopeful)).flag("fresh", fresh).exits(2).says("is flaky");
        assert_eq!(till.record()["failures"].as_array().unwrap().len(), 1);
    }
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
fn neither_a_rebase_nor_another_expect_gets_a_racing_feature_a_lucky_pass() {
    let till = counting("");
    till.charge(&format!("{RACE} - 100"));
    let claim = |expect| verdict(CORRECT, [passes("./price 10", expect)]);
    till.verify_as(&claim("900")).exits(2);
    till.world().write("runs/count", "\n");
    again(&till, till.verify_as(&claim("cents 900"))).exits(2).says("both passed and failed");
    till.move_base("other", "1");
    till.world().write("runs/count", "\n");
    again(&till, till.verify_as(&claim("900"))).exits(2).says("both passed and failed");
}

#[test]
fn an_outage_that_ends_before_the_base_is_run_blames_nobody() {
    for outage in ["1", "2"] {
        let down = format!("test $(./count) -gt {outage}");
        for policy in ["build: DOWN", "setup: DOWN", "checks: [{name: up, run: DOWN}]"] {
            let till = counting(&policy.replace("DOWN", &down));
            till.discount();
            till.verify().flag("agent", "none").exits(2).never_says("incorrect");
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
    again(&till, till.verify_as(&hopeful)).exits(1).never_says("has ended");
}
