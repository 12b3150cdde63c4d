//! `try` gives the outcome that the same verdict would have as an answer.

use testkit::till::*;
use testkit::{Step, Value, json};

use crate::vendors::scene;

fn tries(till: &Till, draft: &Value) -> Step {
    Step::tool("try", with(draft, "commit", till.head()))
}

#[test]
fn it_says_that_an_earlier_failure_would_still_block_until_the_draft_ends_it() {
    let wrong = verdict(INCORRECT, [fails("./price 20", "2000", "2100")]);
    let (till, model) = scene("api", "", [concludes(&wrong)]);
    till.overcharge();
    till.verify().exits(1);

    till.discount();
    let meant = [passes("./price 20", "1900"), intended("prints 2000", "It is the discount.")];
    model.push([
        tries(&till, &discount_works()),
        tries(&till, &verdict(CORRECT, meant)),
        Step::result(json!({"from_try": true})),
    ]);
    till.verify().flag("previous", till.record_file()).exits(0);
    let calls = model.requests();
    let (silent, excused) = (calls[2].latest(), calls[3].latest());
    assert!(silent.contains("would stay blocked") && silent.contains("prints 2000"), "{silent}");
    assert!(!excused.contains("would stay blocked") && excused.contains("has ended"), "{excused}");
}

#[test]
fn a_malformed_draft_is_refused_before_anything_is_run() {
    let (till, model) = scene("api", "", []);
    let shared = till.world().mkdir("shared");
    till.move_base(".proofrun/policy.yml", &json!({"sandbox": {"write": [shared]}}).to_string());
    let trace = format!("touch {}/ran", shared.display());
    let traced = format!("{trace}; ./price 20");
    let (pass, finding) = (passes(&traced, "1900"), fails(&traced, "2000", "1900"));
    let drafts = [
        (verdict(CORRECT, [finding.clone()]), "confirmed_correct"),
        (verdict(INCORRECT, [with(&finding, "saw", json!([]))]), "`saw`"),
        (verdict(CORRECT, [pass.clone(), by_name("prints 7", "pass")]), "no earlier check"),
        (with(&verdict(CORRECT, [pass]), "checks", "all of them"), "schema: checks: invalid type"),
    ];
    model.push(drafts.iter().map(|(draft, _)| tries(&till, &with(draft, "build", &*trace))));
    let for_the_base = with(&with(&discount_works(), "build", &*trace), "commit", till.rev("main"));
    model.push([Step::tool("try", for_the_base), concludes(&discount_works())]);
    till.verify().exits(0);

    assert!(model.last_request().latest().contains("but the head is"));
    for (call, (_, problem)) in model.requests()[1..].iter().zip(drafts) {
        let said = call.latest();
        assert!(said.contains(problem) && !said.contains("would be accepted"), "{said}");
    }
    assert!(!shared.join("ran").exists());
}
