//! `intended`: the agent says that a check is right to fail.

use testkit::till::*;
use testkit::{Value, json};

use crate::{cause, till};

const WHY: &str = "The old total was a rounding error.";

fn total(till: &Till, amount: &str) {
    till.write("total.sh", format!("echo total {amount}\n")).commit("Change the total");
}

/// The base prints 211.99 where 212 is right. A check that expects 211.99 has proven 250 wrong.
fn expecting_the_bases_error() -> Till {
    let till = till("");
    till.rebase_on("total.sh", "echo total 211.99\n");
    total(&till, "250");
    till.verify_as(&verdict(INCORRECT, [fails("bash total.sh", "211.99", "250")])).exits(1);
    till
}

fn excusing(amount: &str) -> Value {
    verdict(CORRECT, [passes("bash total.sh", amount), intended("prints 211.99", WHY)])
}

#[test]
fn it_ends_a_failure_that_expected_the_wrong_thing_and_only_the_right_thing_is_kept() {
    let till = expecting_the_bases_error();
    total(&till, "212");
    let silent = verdict(CORRECT, [passes("bash total.sh", "212")]);
    till.verify_again_as(&silent).exits(1).says("An earlier failure still stands");

    let run = till.verify_again_as(&excusing("212")).exits(0).says("has ended");
    let text = run.text();
    let shown = text.split_once("Changed on purpose: prints 211.99").expect(&text).1;
    for part in [WHY, "│ total 211.99", "│ total 212"] {
        assert!(shown.contains(part), "{part}\n{run}");
    }
    assert_eq!(till.record()["failures"], json!([]));
    till.spawn().arg("replay").flag("record-file", till.record_file()).exits(0);

    till.move_base("other", "1");
    till.verify_again_with_no_answer().exits(0).says("Changed on purpose: prints 211.99");
    till.spawn().arg("keep").flag("record-file", till.record_file()).exits(0);
    let kept = till.sh("cat .proofrun/checks/*").exits(0);
    kept.says("212").never_says("211.99");
}

#[test]
fn it_is_refused_while_the_fault_shows_or_if_nothing_is_said_to_alter() {
    let till = expecting_the_bases_error();
    let refused = |verdict: &Value, problem: &str| {
        till.verify_again_as(verdict).flag("fresh", "true").exits(2).says(problem);
        assert_eq!(cause(&till), "verdict");
        assert_eq!(till.record()["failures"].as_array().unwrap().len(), 1);
    };
    refused(&excusing("250"), "still prints its `saw`");
    let retyped =
        with(&with(&passes("bash total.sh", "211.99"), "result", "intended"), "detail", WHY);
    refused(&verdict(CORRECT, [retyped, passes("bash total.sh", "250")]), "still prints its `saw`");

    total(&till, "212");
    let checks = [passes("./price 1", "100"), intended("prints 211.99", WHY)];
    refused(&with(&verdict(CORRECT, checks), "alters_behaviour", false), "`alters_behaviour`");
}

/// A verdict on a change that has dropped express delivery, and alters nothing else.
fn dropping_express() -> Value {
    let checks = [passes("./price 10", "1000"), intended("prints 520", "It was dropped.")];
    leaving_out(&with(&verdict(CORRECT, checks), "alters_behaviour", false), &["tests/*"])
}

#[test]
fn a_test_that_the_base_lacks_is_compared_with_what_it_does_on_the_old_code() {
    let till = till("");
    till.script("express", "echo 570").write("tests/express.sh", "./express\n");
    till.charge("rate * $1");
    till.verify_as(&verdict(INCORRECT, [fails("sh tests/express.sh", "520", "570")])).exits(1);

    till.script("express", "echo closed").commit("Close express delivery");
    till.verify_again_as(&dropping_express()).exits(2).says("needs `alters_behaviour`");

    till.remove("express").commit("Leave express delivery out");
    till.verify_again_as(&dropping_express()).exits(0).says("Changed on purpose: prints 520");
    assert_eq!(till.record()["failures"], json!([]));
}

#[test]
fn it_ends_failures_whose_files_do_not_fit_in_one_line() {
    let till = till("");
    till.script("express", "echo 570");
    till.charge("rate * $1");
    let mut random = fastrand::Rng::with_seed(0);
    let proof = verdict(INCORRECT, [fails("./express", "520", "570")]);
    let mut bulky_proof = || {
        let content: String = (0..20_000).map(|_| random.alphanumeric()).collect();
        with(&proof, "files", json!([{"path": "orders", "content": content}]))
    };
    till.verify_as(&bulky_proof()).exits(1);
    till.verify_again_as(&bulky_proof()).flag("fresh", "true").exits(1);
    assert_eq!(till.record()["failures"].as_array().unwrap().len(), 2);

    till.remove("express").commit("Leave express delivery out");
    till.verify_again_as(&dropping_express()).exits(0).says("Changed on purpose: prints 520");
    assert_eq!(till.record()["failures"], json!([]));
}

#[test]
fn it_cannot_excuse_a_policys_or_a_kept_check() {
    let check = "checks: [{name: prints 1000, run: ./price 10, expect: [1000]}]";
    for (file, content, label) in [
        (".proofrun/policy.yml", check.to_owned(), "policy"),
        (
            ".proofrun/checks/ten.yml",
            format!("paths: [price]\n{check}"),
            ".proofrun/checks/ten.yml",
        ),
    ] {
        let till = till("");
        till.rebase_on(file, &content);
        till.discount();
        // The agent has a check of its own by that name, which later verdicts can refer to.
        let both = [passes("./price 20", "1900"), passes("./price 10", "1000")];
        till.verify_as(&verdict(CORRECT, both)).exits(0);

        till.overcharge();
        let meant = [passes("./price 10", "1100"), intended("prints 1000", "Prices have risen.")];
        let run = till.verify_again_as(&verdict(CORRECT, meant)).flag("fresh", "true").exits(1);
        run.says(&format!("(regression, {label})")).never_says("Changed on purpose");
    }
}
