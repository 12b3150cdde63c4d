//! A check that a change adds to the policy is run, and must pass.

use testkit::till::*;

use crate::till;

#[test]
fn an_added_check_with_a_typo_blocks_until_it_is_mended() {
    let check = "checks: [{name: twenty, run: ./prise 20, expect: [1900]}]";
    let in_project = |rest: &str| format!("projects: {{till: {{paths: [price], {rest}}}}}");
    for (before, after) in [(String::new(), check.into()), (in_project(""), in_project(check))] {
        let till = till(&before);
        till.write(".proofrun/policy.yml", after);
        till.discount();
        till.verify_as(&discount_works()).exits(1).says("✗ twenty").says("./prise: No such file");
        assert_eq!(till.prompts(), "");

        till.replace(".proofrun/policy.yml", "prise", "price").commit("Mend the check");
        till.verify_again_as(&discount_works()).exits(0).says("✓ twenty");
    }
}

const TEN: &str = "checks: [{name: ten, run: ./price 10, expect: [1000]}]";

#[test]
fn a_pass_that_is_carried_over_still_says_what_was_set_aside() {
    let till = till(TEN);
    till.write(".proofrun/policy.yml", "{}");
    till.overcharge();
    let warning = "fails on this change, which removes it";
    till.verify_as(&verdict(CORRECT, [passes("./price 10", "1100")])).exits(0).says(warning);
    let notes = till.record()["notes"].clone();
    till.verify_again_with_no_answer().exits(0).says("this exact tree").says(warning);
    assert_eq!(till.record()["notes"], notes);
}

#[test]
fn a_harmless_edit_of_the_policy_is_not_blamed_for_a_regression() {
    let till = till(TEN);
    till.write(".proofrun/policy.yml", format!("{TEN}\nenv: {{SHOP: north}}"));
    till.overcharge();
    let run = till.verify_as(&discount_works()).exits(1).says("and with this change's too");
    run.never_says("does not work for this change");
}
