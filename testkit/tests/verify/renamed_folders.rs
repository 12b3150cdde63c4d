//! A check or a setup may rename a folder that its run started with, whoever wrote it.

use testkit::till::*;
use testkit::{Value, json};

use crate::plain_copies::RENAME;
use crate::till;

const BUILD: &str = "mkdir -p out/deps; touch out/deps/a";
const KEPT: &str = ".proofrun/checks/ten.yml";
const UNSTEADY: &str = "both passed and failed";

#[derive(Clone, Copy)]
enum Origin {
    Policy,
    Kept,
    Agent,
}

/// A setup, and a command that prints the price of ten items. One of the two renames a folder.
fn renaming() -> Vec<(String, String)> {
    let renames = [
        format!("{RENAME}; rename lib"),
        format!("{RENAME}; rename out/deps"),
        "git mv lib moved && git mv moved lib".into(),
    ];
    let in_each_place = |rename: String| {
        [(String::new(), format!("{rename} && ./price 10")), (rename, "./price 10".into())]
    };
    renames.into_iter().flat_map(in_each_place).collect()
}

/// A till that has these scripts unless they are the agent's.
fn till_with(origin: Origin, setup: &str, run: &str) -> Till {
    let checks = json!([{"name": "prints 1000", "run": run, "expect": [1000]}]);
    let policy = match origin {
        Origin::Policy => json!({"build": BUILD, "setup": setup, "checks": checks}),
        Origin::Kept | Origin::Agent => json!({"build": BUILD}),
    };
    let till = till(&policy.to_string());
    till.rebase_on("lib/tax", "0\n");
    if let Origin::Kept = origin {
        till.rebase_on(
            KEPT,
            &json!({"paths": ["price"], "setup": setup, "checks": checks}).to_string(),
        );
    }
    till
}

/// `usual`, with these scripts in it if they are the agent's.
fn verdict_with(origin: Origin, usual: &Value, setup: &str, check: Value) -> Value {
    let mut verdict = usual.clone();
    if let Origin::Agent = origin {
        verdict["setup"] = setup.into();
        verdict["checks"].as_array_mut().unwrap().push(check);
    }
    verdict
}

fn passes_and_is_not_called_unsteady(origin: Origin) {
    for (setup, run) in renaming() {
        let till = till_with(origin, &setup, &run);
        till.discount();
        let works = verdict_with(origin, &discount_works(), &setup, passes(&run, "1000"));
        till.verify_as(&works).exits(0).says("✓ prints 1000").never_says(UNSTEADY);
    }
}

#[test]
fn the_policys_scripts_pass() {
    passes_and_is_not_called_unsteady(Origin::Policy);
}

#[test]
fn a_kept_files_scripts_pass() {
    passes_and_is_not_called_unsteady(Origin::Kept);
}

#[test]
fn an_agents_scripts_pass() {
    passes_and_is_not_called_unsteady(Origin::Agent);
}

#[test]
fn a_regression_beside_a_rename_is_still_blamed() {
    for origin in [Origin::Policy, Origin::Kept, Origin::Agent] {
        for (setup, run) in &renaming()[2..4] {
            let till = till_with(origin, setup, run);
            till.overcharge();
            let finding = fails(run, "1000", "1100");
            let wrong = verdict_with(origin, &verdict(INCORRECT, []), setup, finding);
            let run = till.verify_as(&wrong).exits(1).says("✗ prints 1000  (regression");
            run.says("│ cents 1100").never_says(UNSTEADY);
        }
    }
}
