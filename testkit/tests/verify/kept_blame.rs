//! Bad luck neither makes a kept check stale nor makes it blame a good change.

use testkit::till::*;
use testkit::{Value, json};

use crate::cause;
use crate::steadiness::counting;

const FILE: &str = ".proofrun/checks/ten.yml";

fn keep_on_the_base(till: &Till, build: &str, run: &str) {
    let checks = json!([{"name": "ten", "run": run, "expect": [1000]}]);
    till.rebase_on(
        FILE,
        &json!({"paths": ["price"], "build": build, "checks": checks}).to_string(),
    );
}

/// A verdict that would pass [`Till::overcharge`].
fn careless() -> Value {
    verdict(CORRECT, [passes("./price 1", "200")])
}

#[test]
fn a_broken_check_that_fails_once_on_the_base_is_not_stale() {
    for by_chance in ["echo cents 1100", "echo 503; exit 22"] {
        let till = counting("");
        let is_first_on_the_base = "! grep -q '+ 1' price && test $(./count) = 1";
        let run = format!("if {is_first_on_the_base}; then {by_chance}; else ./price 10; fi");
        keep_on_the_base(&till, "", &run);
        till.overcharge();
        let run = till.verify_as(&careless()).run().never_says("stale").says(FILE);
        assert!(matches!(run.code, Some(1 | 2)), "{run}");
        assert_eq!(till.prompts(), "");
    }
}

#[test]
fn a_build_that_meets_an_outage_on_both_sides_is_an_error_until_the_outage_ends() {
    let till = counting("");
    let registry = till.world().write("runs/registry", "echo 503; exit 22");
    keep_on_the_base(&till, &format!("source {}", registry.display()), "./price 10");
    till.overcharge();
    till.verify_as(&careless()).exits(2).says("503").never_says("stale");
    assert_eq!(cause(&till), "base-broken");

    till.world().write(registry, "true");
    till.verify_again_as(&careless()).exits(1).says(&format!("(regression, {FILE})"));
}

#[test]
fn a_check_that_the_sandbox_stops_is_an_error() {
    let till = crate::till("");
    let hidden = till.world().write("data/order", "10");
    keep_on_the_base(&till, "", &format!("count=$(cat {}) && ./price $count", hidden.display()));
    till.overcharge();
    till.verify_as(&careless()).exits(2).says("the sandbox stopped").never_says("stale");
    assert_eq!(cause(&till), "sandbox");
}

#[test]
fn a_build_that_fails_once_on_a_correct_head_blames_nobody() {
    let till = counting("");
    keep_on_the_base(&till, "! grep -q '>= 20' price || test $(./count) != 1", "./price 10");
    till.discount();
    let run = till.verify_as(&discount_works()).exits(0).never_says("incorrect");
    run.says(&format!("The build in {FILE} has both passed and failed"));
}

#[test]
fn a_check_that_times_out_on_both_sides_is_not_stale() {
    let till = crate::till("");
    let checks = json!([{"name": "ten", "run": "sleep 600; ./price 10", "timeout": "1s"}]);
    till.rebase_on(FILE, &json!({"paths": ["price"], "checks": checks}).to_string());
    till.overcharge();
    till.verify_as(&careless()).exits(2).says("reached its `timeout`").never_says("stale");
    assert_eq!(cause(&till), "base-broken");
}

#[test]
fn a_pass_that_rests_on_a_stale_check_lasts_only_while_it_is_stale() {
    let till = counting("");
    let service = till.world().write("runs/service", "echo 503; exit 22");
    keep_on_the_base(&till, "", &format!("source {}; ./price 10", service.display()));
    till.overcharge();
    till.verify_as(&careless()).exits(0).says("is stale");
    till.verify_again_with_no_answer().exits(0).says("is stale");

    till.world().write(service, "true");
    till.verify_again_with_no_answer().exits(1).says(&format!("(regression, {FILE})"));
}

#[test]
fn an_edit_of_a_kept_file_answers_only_for_what_it_touches() {
    let check = |name, run, cents| json!({"name": name, "run": run, "expect": [cents]});
    let file = |checks: &[&Value]| json!({"paths": ["rate"], "checks": checks}).to_string();
    let (old, older) = (check("old", "./price 10", 999), check("older", "./price 10", 998));
    let saves = check("saves", "./price 1 | tee /tmp/one", 100);
    let reads = check("reads", "cat /tmp/one", 100);
    let twenty = check("twenty", "./price 20", 1900);
    let till = crate::till("");
    till.rebase_on(FILE, &file(&[&older, &old, &saves, &reads]));
    till.discount();
    let verify = |checks: &[&Value]| {
        till.write(FILE, file(checks)).commit("Edit the kept checks");
        till.verify_as(&discount_works())
    };
    verify(&[&older, &old, &saves, &reads, &twenty])
        .exits(0)
        .says("is stale")
        .never_says("do not pass");
    verify(&[&old, &saves, &reads]).exits(0).says("Update or remove \"old\" in");
    verify(&[&older, &check("old", "./price 10", 997)])
        .exits(1)
        .says("✗ old ")
        .never_says("✗ older");
    verify(&[&old, &reads]).exits(1).says("✗ reads");
}
