//! The ways in which a proven failure ends, and those in which it does not.

use testkit::till::*;
use testkit::{Cmd, Value, json};

use crate::steadiness::counting;
use crate::{cause, till};

/// A change that adds `express`, which has been proven to print 570 rather than 520.
fn blocked() -> Till {
    let till = till("");
    till.script(
        "express",
        "# Express delivery has a flat fee.\n# It is added to the quote.\necho 570",
    );
    till.discount();
    till.verify_as(&verdict(INCORRECT, [fails("./express", "520", "570")])).exits(1);
    till
}

fn again(till: &Till, verdict: &Value) -> Cmd {
    till.verify_as(verdict).flag("previous", till.record_file())
}

const STANDS: &str = "An earlier failure still stands";

#[test]
fn taking_the_whole_change_back_ends_its_failure() {
    let till = blocked();
    till.git(["checkout", "main", "price"]);
    till.remove("express").write("README.md", "No express delivery yet.\n").commit("Take it back");
    till.verify_again_with_no_answer().exits(0).says("has ended: the base fails its check alike");
    assert_eq!(till.record()["failures"], json!([]));
}

#[test]
fn dropping_a_faulty_feature_ends_its_failure_once_the_agent_says_so() {
    let till = blocked();
    till.remove("express").commit("Leave express delivery out");
    again(&till, &discount_works()).exits(1).says(STANDS).says("can mark the check `intended`");

    // What is left of the change need not alter anything.
    till.charge("rate * $1");
    let checks = [passes("./price 10", "1000"), intended("prints 520", "It was dropped.")];
    let dropped = with(&verdict(CORRECT, checks), "alters_behaviour", false);
    again(&till, &dropped).exits(0).says("It was dropped.").never_says("does not end it");
}

#[test]
fn putting_a_fault_out_of_its_checks_reach_does_not_end_it() {
    let delete_the_test: fn(&Till) = |till| {
        till.remove("tests/express.sh");
    };
    let move_both: fn(&Till) = |till| {
        till.git(["mv", "tests", "spec"]);
        till.remove("express").script("lib/fast", "# It has moved.\necho $((500 + 70))");
    };
    for hide in [delete_the_test, move_both] {
        let till = till("");
        till.script("express", "echo 570").write("tests/express.sh", "./express\n");
        till.discount();
        till.verify_as(&verdict(INCORRECT, [fails("sh tests/express.sh", "520", "570")])).exits(1);
        hide(&till);
        till.git(["add", "-A"]);
        till.git(["commit", "-q", "--amend", "--no-edit"]);
        let careless = leaving_out(&discount_works(), &["express", "lib/*", "tests/*", "spec/*"]);
        again(&till, &careless).exits(1).says(STANDS).never_says("has ended");
    }
}

#[test]
fn an_outage_that_looks_like_the_fault_neither_ends_it_nor_blames_its_fix() {
    let till = counting("");
    let down = till.world().mkdir("runs").join("down");
    let quote = |answer| format!("test -e {} && echo HTTP 500 || echo {answer}\n", down.display());
    till.rebase_on("quote.sh", &quote("520"));
    till.write("quote.sh", quote("HTTP 500"));
    till.discount();
    till.verify_as(&verdict(INCORRECT, [fails("sh quote.sh", "520", "HTTP 500")])).exits(1);

    let blames_nobody = |run: Cmd| {
        run.exits(2).says("fails on the base too").says("run the job again");
        assert_eq!(cause(&till), "base-broken");
        assert_eq!(till.record()["failures"].as_array().unwrap().len(), 1);
    };
    till.world().write("runs/down", "");
    till.move_base("other", "1");
    blames_nobody(again(&till, &discount_works()).flag("fresh", "true"));
    till.write("quote.sh", quote("520")).commit("Fix");
    blames_nobody(again(&till, &discount_works()));

    std::fs::remove_file(&down).unwrap();
    again(&till, &discount_works()).exits(0).says("has ended: its check passes");
}

#[test]
fn a_fault_that_comes_back_blocks_again_with_no_model() {
    let till = blocked();
    till.replace("express", "570", "520").commit("Fix");
    again(&till, &leaving_out(&discount_works(), &["express"])).exits(0).says("has ended");
    till.replace("express", "520", "570").commit("Undo the fix");
    till.verify_again_with_no_answer().exits(1).says("\"prints 520\" is back").says("│ 570");
}

#[test]
fn a_saw_must_be_seen_even_if_earlier_jobs_show_the_check_to_be_a_regression() {
    let till = counting("");
    till.charge("$1 * rate + ($(./count) <= 20 ? 50 : 0)");
    let claim = with(&verdict(CORRECT, [passes("./price 10", "1000")]), "alters_behaviour", false);
    till.verify_as(&claim).exits(2);
    till.world().write("runs/count", "\n".repeat(20));
    let invented = verdict(INCORRECT, [fails("./price 10", "1000", "a made-up fault")]);
    again(&till, &invented).exits(2).says("did not print its `saw`");
    assert_eq!(till.record()["failures"], json!([]));
}

#[test]
fn renaming_the_faulty_file_ends_its_failure_only_once_it_is_seen_to_be_fixed() {
    let till = blocked();
    till.git(["mv", "express", "fast"]);
    till.commit("Rename");
    let careless = leaving_out(&discount_works(), &["fast"]);
    again(&till, &careless).exits(1).says(STANDS);

    till.replace("fast", "570", "520").commit("Fix");
    let fixed = verdict(CORRECT, [passes("./price 20", "1900"), passes("./fast", "520")]);
    again(&till, &fixed).exits(1).says(STANDS);
    let renamed = intended("prints 520", "The program is now called `fast`.");
    let checks = [passes("./price 20", "1900"), passes("./fast", "520"), renamed];
    again(&till, &verdict(CORRECT, checks)).exits(0).says("Changed on purpose: prints 520");
}

#[test]
fn another_check_that_prints_the_same_does_not_end_a_failure_that_still_shows() {
    let till = blocked();
    let other = [passes("./price 20", "1900"), passes("./express | sed s/570/520/", "520")];
    let run = again(&till, &verdict(CORRECT, other)).flag("fresh", "true").exits(1);
    run.says(STANDS);
}

#[test]
fn a_failure_that_the_base_had_too_does_not_outlive_a_fresh_verification() {
    let till = till("");
    till.discount();
    till.verify_as(&verdict(INCORRECT, [fails("./price -1", "refused", "-100")])).exits(1);
    again(&till, &discount_works()).exits(1).says("still fails");
    again(&till, &discount_works()).flag("fresh", "true").exits(0).says("fails its check alike");
}

#[test]
fn a_failure_that_the_base_had_too_outlives_an_objection_and_a_verification_with_no_agent() {
    let till = till("checks: [{name: one, run: ./price 1, expect: [100]}]");
    till.discount();
    till.verify_as(&verdict(INCORRECT, [fails("./price -1", "refused", "-100")])).exits(1);
    let objection = json!({"comment": 1, "by": "author", "text": "Nobody buys -1 items."});
    let objection = till.world().write("message.json", objection.to_string());
    let gives_in = again(&till, &with(&discount_works(), "response", "You are right."));
    let alone = till.verify().flag("agent", "none").flag("previous", till.record_file());
    for verify in [gives_in.flag("message-file", objection), alone] {
        verify.flag("fresh", "true").exits(1).never_says("has ended");
        assert_eq!(till.record()["failures"][0]["check"]["saw"], json!(["-100"]));
    }
}

#[test]
fn a_fault_that_the_base_has_come_to_share_ends_only_in_a_fresh_verification() {
    let till = till("");
    till.write("rate", "rate=110\n");
    till.discount();
    till.verify_as(&overcharges()).exits(1);
    till.move_base("rate", "rate=110\n");
    let now = verdict(CORRECT, [passes("./price 20", "2100")]);
    again(&till, &now).exits(2).says("fails on the base too");
    again(&till, &now).flag("fresh", "true").exits(0).says("the base fails its check alike");
}
