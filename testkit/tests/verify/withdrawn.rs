//! A regression that an agent has seen is in the report, even if its verdict leaves it out.

use testkit::till::*;
use testkit::{Step, Value, json};

use crate::till;
use crate::vendors::scene;

const SHOWN: &str = "(regression, withdrawn by the agent)";

/// The discount works, as it should. Its check for twenty items at the old price is a regression.
fn draft() -> Value {
    let checks = [passes("./price 20", "2000"), passes("./price 1", "999")];
    verdict(CORRECT, checks)
}

/// An agent that gives `first`, and then `second` once that is sent back.
pub fn answering(first: &Value, second: &Value) -> String {
    format!("if mkdir $PROOFRUN_MEMORY/asked; then {}\nelse {}\nfi", answer(first), answer(second))
}

#[test]
fn a_regression_that_is_dropped_after_a_refusal_is_shown_for_as_long_as_the_pass_lasts() {
    let till = till("");
    till.discount();
    let run = till.verify_with(&answering(&draft(), &discount_works())).exits(0);
    run.says(&format!("note: prints 2000  {SHOWN}")).says("│ cents 2000").says("│ cents 1900");
    assert!(till.prompts().contains("so the change is why they fail: \"prints 2000\". Mark each"));
    // The other check is simply wrong, and fails on both sides.
    assert_eq!(till.record()["withdrawn"].as_array().unwrap().len(), 1);
    till.verdict_gate().flag("record-file", till.record_file()).exits(0).says(SHOWN);
    till.spawn().arg("replay").flag("record-file", till.record_file()).exits(0);

    till.move_base("other", "1");
    till.verify_with("exit 1").flag("previous", till.record_file()).exits(0).says(SHOWN);
}

#[test]
fn an_earlier_check_that_a_push_breaks_is_shown_if_the_agent_drops_it() {
    let till = till("");
    till.discount();
    let both = verdict(CORRECT, [passes("./price 20", "1900"), passes("./price 1", "100")]);
    till.verify_as(&both).exits(0).never_says(SHOWN);
    till.charge("$1 >= 20 ? 1900 : 0");
    let run = till.verify_as(&discount_works()).flag("previous", till.record_file()).exits(0);
    run.says(&format!("note: prints 100  {SHOWN}"));
}

#[test]
fn one_that_the_verdict_reports_is_not_shown_twice() {
    let till = till("");
    till.discount();
    let note = with(&fails("./price 20", "2000", "1900"), "result", "note");
    let noted = verdict(CORRECT, [passes("./price 20", "1900"), note]);
    till.verify_with(&answering(&draft(), &noted)).exits(0).never_says(SHOWN);
}

#[test]
fn a_fault_that_try_proved_is_shown_and_the_agent_is_told_so() {
    let (till, model) = scene("api", "", []);
    let tries = |verdict: &Value| Step::tool("try", with(verdict, "commit", till.head()));
    let fault = verdict(INCORRECT, [fails("./price 20", "2000", "1900")]);
    model.push([tries(&fault), tries(&discount_works()), Step::result(json!({"from_try": true}))]);
    till.verify().exits(0).says(SHOWN);
    assert!(model.saw("The report will show that you left out"));
}

#[test]
fn large_withdrawn_checks_still_fit_in_the_record_line() {
    let (till, model) = scene("api", "", []);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3 {
        let noise: String = (0..20_000).map(|_| rng.lowercase()).collect();
        let draft = verdict(CORRECT, [passes(&format!("./price 20 # {noise}"), "2000")]);
        model.push([Step::tool("try", with(&draft, "commit", till.head()))]);
    }
    model.push([concludes(&discount_works())]);
    let run = till.verify().in_actions().exits(0);
    assert!(run.output("record").starts_with("proofrun1."));
    assert_eq!(till.record()["withdrawn"].as_array().unwrap().len(), 3);
}

#[test]
fn it_is_shown_after_pushes_and_errors_until_it_passes() {
    let till = till("");
    till.charge("$1 >= 20 ? 1900 : 0");
    let again = |agent: &str| {
        let previous = till.world().write("previous.json", till.record().to_string());
        till.verify_with(agent).flag("previous", previous)
    };
    let (one, works) = (verdict(CORRECT, [passes("./price 1", "100")]), answer(&discount_works()));
    till.verify_with(&answering(&one, &discount_works())).exits(0).says(SHOWN);
    again(&works).flag("fresh", "true").exits(0).says(SHOWN);
    till.charge("$1 >= 20 ? 1900 : 7");
    again("exit 1").exits(2).never_says(SHOWN);
    again(&works).exits(0).says(SHOWN).says("│ cents 7");
    till.discount();
    again(&works).exits(0).never_says(SHOWN);
}

#[test]
fn a_note_that_is_dropped_after_a_push_is_shown() {
    let till = till("");
    till.charge("$1 >= 20 ? 1900 : 7");
    let note = with(&fails("./price 1", "100", "7"), "result", "note");
    till.verify_as(&verdict(CORRECT, [passes("./price 20", "1900"), note])).exits(0);
    till.charge("$1 >= 20 ? 1900 : 8");
    till.verify_as(&discount_works()).flag("previous", till.record_file()).exits(0).says(SHOWN);
}

#[test]
fn a_finding_in_an_answer_that_is_no_valid_verdict_is_shown() {
    let finding = fails("./price 20", "2000", "1900");
    let without_saw = with(&finding, "saw", json!([]));
    for invalid in [verdict(CORRECT, [finding]), verdict(INCORRECT, [without_saw])] {
        let till = till("");
        till.discount();
        till.verify_with(&answering(&invalid, &discount_works())).exits(0).says(SHOWN);
    }
}

#[test]
fn a_failure_behind_a_pipe_is_shown_if_only_the_head_has_it() {
    for (command, is_regression) in [("./price 20 | grep -q 2000", true), ("false", false)] {
        let till = till("");
        till.discount();
        let piped = |writer: &str| {
            let check = passes(&format!("{writer} | cat; ./price 1"), "100");
            verdict(CORRECT, [passes("./price 20", "1900"), check])
        };
        let (hidden, stated) = (piped(command), piped(&format!("( {command} || [ $? = 1 ] )")));
        let run = till.verify_with(&answering(&hidden, &stated)).exits(0);
        match is_regression {
            true => run.says(SHOWN).says("`grep -q 2000` exited 1"),
            false => run.never_says(SHOWN),
        };
    }
}

#[test]
fn a_check_that_passes_in_the_verdict_is_not_shown_unless_its_script_was_edited() {
    let needs_build = till("");
    needs_build.charge("$1 >= 20 ? 1900 : $(cat unit)");
    let unbuilt = verdict(CORRECT, [passes("./price 20", "1900"), passes("./price 1", "100")]);
    let built = with(&unbuilt, "build", "echo 100 >unit");
    needs_build.verify_with(&answering(&unbuilt, &built)).exits(0).never_says(SHOWN);
    assert!(needs_build.prompts().contains("so the change is why they fail"));

    let till = till("");
    till.discount();
    let probing = |cents: u32| {
        let content = format!("./price 20 | grep -q {cents} && echo right");
        let probe = verdict(CORRECT, [passes("sh $PROOFRUN_FILES/probe.sh", "right")]);
        with(&probe, "files", json!([{"path": "probe.sh", "content": content}]))
    };
    till.verify_with(&answering(&probing(2000), &probing(1900))).exits(0).says(SHOWN);
}

#[test]
fn a_failure_that_still_stands_is_not_also_said_not_to_block() {
    let till = till("");
    till.charge("$1 >= 20 ? 1900 : 1100");
    till.verify_as(&overcharges()).exits(1);

    let denial = verdict(CORRECT, [passes("./price 10", "1000")]);
    till.verify_again_as(&denial).flag("fresh", "true").exits(2);
    let run = till.verify_again_as(&discount_works()).flag("fresh", "true").exits(1);
    run.says("cannot overrule a check").never_says("I ran it.").never_says("withdrawn");
    assert_eq!(till.record()["withdrawn"][0]["check"]["run"], "./price 10");
}
