//! What a check's label says about the two sides, and whether it blocks.

use testkit::json;
use testkit::till::*;

use crate::steadiness::counting;
use crate::till;
use crate::withdrawn::answering;

#[test]
fn one_outage_on_the_base_does_not_make_a_check_new() {
    let till = counting("");
    till.write("rate", "rate=100 # cents\n").commit("Explain");
    let run =
        "if ! grep -q cents rate && test $(./count) = 1; then echo 503; exit 22; fi; ./price 10";
    let claim = verdict(CORRECT, [passes(run, "1000")]);
    till.verify_as(&claim).exits(2).says("No check is `new`").never_says("(new)");

    till.world().write("runs/count", "");
    till.verify_as(&with(&claim, "alters_behaviour", false)).exits(0).says("(unchanged)");
}

#[test]
fn a_new_test_is_new_only_if_it_fails_on_the_old_code() {
    let till = till("");
    let tested = verdict(CORRECT, [passes("bash tests/twenty.sh", "ok")]);
    till.write("tests/twenty.sh", "./price 20 | grep -q 2000 && echo ok\n");
    till.charge("$1 * rate + 0");
    let run = till.verify_as(&tested).exits(2).says("No check is `new`").never_says("(new)");
    run.says("the test files are tests/twenty.sh").says("a change of their own");
    let run = till.verify_as(&with(&tested, "alters_behaviour", false)).exits(0);
    run.says("neither new nor unchanged").never_says("(unchanged)");

    till.replace("tests/twenty.sh", "2000", "1900");
    till.discount();
    till.verify_as(&tested).exits(0).says("(new)");
}

#[test]
fn a_forgotten_install_does_not_block_a_change_that_alters_nothing() {
    let till = till("");
    till.rebase_on("receipt.py", "import not_installed\nprint('receipt ready')\n");
    till.write("rate", "rate=100 # cents\n").commit("Explain");
    let traceback = fails("python3 receipt.py", "receipt ready", "ModuleNotFoundError");
    let works = passes("./price 1", "100");
    let unaltered = |conclusion, finding| {
        with(&verdict(conclusion, [works.clone(), finding]), "alters_behaviour", false)
    };
    let blames = unaltered(INCORRECT, traceback.clone());
    till.verify_as(&blames).exits(2).never_says("Confirmed incorrect");
    assert_eq!(till.record()["failures"], json!([]));

    let notes = unaltered(CORRECT, with(&traceback, "result", "note"));
    till.verify_with(&answering(&blames, &notes)).exits(0).says("note: prints receipt ready");
}

#[test]
fn a_wrong_new_feature_fails_its_claim_and_a_fault_that_is_left_as_it_was_is_not_fixed() {
    let till = till("");
    till.script("express", "echo 640");
    till.discount();
    let findings = [fails("./express", "520", "640"), fails("./price -1", "refused", "-100")];
    let run = till.verify_as(&verdict(INCORRECT, findings)).exits(1);
    let run = run.says("✗ prints 520  (fails its claim)").says("✗ prints refused  (not fixed)");
    run.never_says("fails on the base too");
    assert_eq!(till.record()["failures"].as_array().unwrap().len(), 2);
}

#[test]
fn a_comment_that_moves_a_traceback_is_not_incorrect() {
    let till = till("");
    till.rebase_on("receipt.py", "import not_installed\nprint('receipt ready')\n");
    till.replace("receipt.py", "import", "# Prints a receipt.\nimport").commit("Explain");
    let traceback = fails("python3 receipt.py", "receipt ready", "ModuleNotFoundError");
    let blames = with(&verdict(INCORRECT, [traceback]), "alters_behaviour", false);
    till.verify_as(&blames).exits(2).says("fail alike on the base");
    assert_eq!(till.record()["failures"], json!([]));
}

#[test]
fn a_change_to_software_that_looks_like_a_test_can_be_new() {
    let till = till("");
    till.rebase_on("spec/rates.txt", "520\n");
    till.rebase_on("express.sh", "echo cents $(cat spec/rates.txt)\n");
    till.write("spec/rates.txt", "640\n").write("README.md", "Dearer.\n").commit("Raise the rate");
    let dearer = verdict(CORRECT, [passes("bash express.sh", "640")]);
    till.verify_as(&dearer).exits(0).says("(new)");

    let run = till.verify_as(&with(&dearer, "alters_behaviour", false)).exits(0);
    run.says("the test files are spec/rates.txt").never_says("(unchanged)");
}
