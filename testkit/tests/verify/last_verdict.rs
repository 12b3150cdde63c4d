//! After a push, an agent with the tools starts from its last verdict.

use testkit::till::*;
use testkit::{Model, Step, Value, json};

use crate::vendors::scene;

const PROBE: &str = "bash $PROOFRUN_FILES/probe.sh";

/// A discount that also raises the price of ten, and is blocked for that.
fn blocked() -> (Till, Model) {
    let checks =
        [passes(&format!("{PROBE} 20"), "1900"), fails(&format!("{PROBE} 10"), "1000", "1100")];
    let mut first = verdict(INCORRECT, checks);
    first["checks"][1]["at"] = "price:6".into();
    first["build"] = "cp price built".into();
    first["files"] = json!([{"path": "probe.sh", "content": "./built $1"}]);
    first["concerns"] = json!([{"at": "rate:1", "text": "Refunds may use the old rate."}]);
    first.as_object_mut().unwrap().remove("commit");
    let (till, model) = scene("api", "", [Step::result(first)]);
    till.charge("$1 * rate - ($1 >= 20 ? 100 : -100)");
    till.verify().exits(1);
    assert_eq!(till.record()["outcome"]["verdict"]["commit"], till.head());
    (till, model)
}

fn fixed() -> Value {
    json!({"from_last": true, "verdict": CORRECT, "summary": "Ten cost 1000 again."})
}

fn as_tried() -> Step {
    Step::result(json!({"from_try": true}))
}

fn claims(till: &Till) -> Vec<String> {
    let checks = till.record()["outcome"]["verdict"]["checks"].as_array().unwrap().clone();
    checks.iter().map(|it| format!("{} {}", it["name"], it["result"]).replace('"', "")).collect()
}

#[test]
fn a_fix_after_a_block_passes_with_two_model_calls_and_nothing_typed_again() {
    let (till, model) = blocked();
    till.discount();
    model.push([Step::tool("try", fixed()), as_tried()]);
    till.verify().flag("previous", till.record_file()).exits(0).says("Refunds may use");
    let record = till.record();
    assert_eq!((&record["spend"]["calls"], &record["failures"]), (&json!(2), &json!([])));
    assert_eq!(claims(&till), ["prints 1000 pass", "prints 1900 pass"]);
    assert_eq!(record["outcome"]["verdict"]["commit"], till.head());
    assert!(model.requests()[1].text().contains("\"from_last\": true"));
}

#[test]
fn its_runs_have_the_last_build_and_files_and_a_new_check_is_added() {
    let (till, model) = blocked();
    till.discount();
    let more = with(&fixed(), "checks", json!([passes(&format!("{PROBE} 30"), "2900")]));
    model
        .push([Step::run(format!("{PROBE} 30")), Step::result(with(&more, "concerns", json!([])))]);
    till.verify().flag("previous", till.record_file()).exits(0).never_says("Refunds may use");
    assert!(model.last_request().latest().contains("cents 2900"));
    assert_eq!(claims(&till), ["prints 1000 pass", "prints 1900 pass", "prints 2900 pass"]);
}

#[test]
fn a_finding_that_is_kept_keeps_its_place_in_the_code() {
    let (till, model) = blocked();
    model.push([Step::result(with(&fixed(), "verdict", INCORRECT))]);
    till.verify().flag("previous", till.record_file()).flag("fresh", "true").exits(1);
    assert_eq!(claims(&till)[0], "prints 1000 fail");
    assert_eq!(till.record()["outcome"]["verdict"]["checks"][0]["at"], "price:6");
}

#[test]
fn a_check_that_the_push_broke_must_be_judged() {
    let (till, model) = blocked();
    till.charge("$1 * rate - ($1 >= 20 ? 200 : 0)");
    let judged = [intended("prints 1900", "The discount is larger."), passes("./price 20", "1800")];
    model.push([Step::tool("try", fixed()), Step::result(with(&fixed(), "checks", json!(judged)))]);
    till.verify().flag("previous", till.record_file()).exits(0);
    let refusal = model.last_request().latest();
    assert!(refusal.contains("would be refused") && refusal.contains("prints 1900"), "{refusal}");
    assert_eq!(claims(&till), ["prints 1000 pass", "prints 1900 intended", "prints 1800 pass"]);
}

#[test]
fn it_ends_no_failure_that_stands_and_needs_a_last_verdict() {
    let (till, model) = blocked();
    let still = with(&fixed(), "verdict", INCORRECT);
    model.push([Step::tool("try", fixed()), Step::result(still)]);
    till.verify().flag("previous", till.record_file()).flag("fresh", "true").exits(1);
    assert!(model.last_request().latest().contains("none failing"));

    let (till, model) = scene("api", "", [Step::result(fixed()), concludes(&discount_works())]);
    till.verify().exits(0);
    assert!(model.saw("`from_last` needs an earlier verdict"));
}
