//! The ways in which a proven failure ends, and those in which it does not.

use testkit::till::*;
use testkit::{Cmd, Value, json};

use crate::till;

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

#[test]
fn deleting_the_faulty_file_ends_its_failure() {
    let till = blocked();
    till.remove("express").commit("Leave express delivery out");
    again(&till, &discount_works())
        .exits(0)
        .says("has ended: the head now does what the base does");
    assert_eq!(till.record()["failures"], json!([]));
}

#[test]
fn renaming_the_faulty_file_ends_its_failure_only_once_it_is_seen_to_be_fixed() {
    let till = blocked();
    till.git(["mv", "express", "fast"]);
    till.commit("Rename");
    let careless = leaving_out(&discount_works(), &["fast"]);
    again(&till, &careless).exits(1).says("An earlier failure still stands");

    till.replace("fast", "570", "520").commit("Fix");
    let fixed = verdict(CORRECT, [passes("./price 20", "1900"), passes("./fast", "520")]);
    again(&till, &fixed).exits(1).says("An earlier failure still stands");
    let renamed = intended("prints 520", "The program is now called `fast`.");
    let checks = [passes("./price 20", "1900"), passes("./fast", "520"), renamed];
    again(&till, &verdict(CORRECT, checks)).exits(0).says("Changed on purpose: prints 520");
}

#[test]
fn another_check_that_prints_the_same_does_not_end_a_failure_that_still_shows() {
    let till = blocked();
    let other = [passes("./price 20", "1900"), passes("./express | sed s/570/520/", "520")];
    let run = again(&till, &verdict(CORRECT, other)).flag("fresh", "true").exits(1);
    run.says("An earlier failure still stands");
}

#[test]
fn a_failure_that_the_base_had_too_does_not_outlive_a_fresh_verification() {
    let till = till("");
    till.discount();
    till.verify_as(&verdict(INCORRECT, [fails("./price -1", "refused", "-100")])).exits(1);
    again(&till, &discount_works()).exits(1).says("still fails");
    again(&till, &discount_works()).flag("fresh", "true").exits(0).says("does what the base does");
}

#[test]
fn a_fault_that_the_base_has_come_to_share_is_no_longer_the_changes() {
    let till = till("");
    till.write("rate", "rate=110\n");
    till.discount();
    till.verify_as(&overcharges()).exits(1);
    till.move_base("rate", "rate=110\n");
    let now = verdict(CORRECT, [passes("./price 20", "2100")]);
    again(&till, &now).exits(0).says("the head now does what the base does");
}
