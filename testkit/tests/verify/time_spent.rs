//! The record and the report say where the time went.

use testkit::till::*;
use testkit::{Value, json};

use crate::till;

/// The milliseconds of building, checks and the model, which together fit in the whole.
fn parts(record: &Value) -> [u64; 3] {
    let part = |name| record["time_spent"][name].as_u64().unwrap();
    let parts = ["building_ms", "checks_ms", "model_ms"].map(part);
    assert!(parts.iter().sum::<u64>() <= record["duration_ms"].as_u64().unwrap(), "{record}");
    parts
}

#[test]
fn each_moment_counts_once_although_both_sides_are_built_at_the_same_time() {
    let check = json!({"name": "one", "run": "sleep 0.2; ./price 1", "expect": ["cents 100"]});
    let till = till(&json!({"build": "sleep 1", "checks": [check]}).to_string());
    till.discount();
    let run = till.verify_with(&format!("sleep 0.2; {}", answer(&discount_works()))).exits(0);
    run.says(" s (building ").says(" s, checks ").says(" s, model ");
    assert!(!parts(&till.record()).contains(&0));

    till.rebase_on("README.md", "A better till.\n");
    till.verify_again_with_no_answer().exits(0).says("checks ").never_says(" s, model ");
    assert_eq!(parts(&till.record())[2], 0);
}

#[test]
fn a_verdict_that_is_carried_over_does_not_bring_its_times() {
    let till = till("build: sleep 0.2");
    till.discount();
    till.verify_as(&discount_works()).exits(0).says("building ");
    till.verify_again_with_no_answer().exits(0).never_says("(building ");
    assert_eq!(parts(&till.record()), [0, 0, 0]);
}
