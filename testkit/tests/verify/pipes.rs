//! A pipe in an agent's check cannot hide a failure, and an honest pipe blames nobody.

use testkit::till::*;
use testkit::{Cmd, Value};

use crate::{cause, till};

const KEPT: &str = ".proofrun/checks/suite.yml";

/// A till whose `./suite` prints a price, and then exits with the number in the file `status`.
fn with_suite(status: u8) -> Till {
    let till = till("");
    till.checkout("main").script("suite", "./price $1; exit $(<status)");
    till.write("status", status.to_string()).commit("Add a suite");
    till.checkout("change").git(["merge", "main"]);
    till.discount();
    till
}

fn running(check: &str) -> Value {
    verdict(CORRECT, [passes(check, "1900")])
}

fn alone(till: &Till) -> Cmd {
    till.verify().flag("agent", "none")
}

#[test]
fn a_hidden_failure_goes_back_with_a_fix_that_works() {
    let till = with_suite(3);
    for mode in ["true", "files"] {
        let run = till.verify_as(&running("./suite 20 | tail -1; true")).flag("sandbox", mode);
        run.exits(2).says("a pipe hides that `./suite 20` exited 3").never_says("incorrect");
        assert_eq!(cause(&till), "verdict");
    }
    let fix = "( ./suite 20 || [ $? = 3 ] )";
    assert!(till.prompts().contains(&format!("write `{fix}` in its place")));
    till.verify_as(&running(&format!("{fix} | tail -1"))).exits(0);
}

#[test]
fn a_reader_that_stops_early_and_a_finding_with_a_pipe_work_as_in_plain_bash() {
    let till = with_suite(3);
    till.verify_as(&running("seq 1000000 | grep -q 5 && ./price 20 | cat")).exits(0);
    till.verify_as(&verdict(INCORRECT, [fails("./suite 20 | cat", "2000", "1900")])).exits(1);
}

#[test]
fn a_pass_whose_pipe_hides_a_failure_on_a_newer_base_goes_back_to_the_agent() {
    let till = with_suite(0);
    till.verify_as(&running("./suite 20 | tail -1")).exits(0);
    let previous = till.world().write("previous.json", till.record().to_string());
    for (file, basis) in [("other", "same_patch"), ("status", "agent")] {
        till.move_base(file, "1");
        till.verify_as(&discount_works()).flag("previous", &previous).exits(0);
        assert_eq!(till.record()["basis"], basis);
    }
    assert!(till.prompts().contains("a pipe hides that `./suite 20` exited 1"));
}

#[test]
fn a_kept_check_may_hide_only_a_failure_that_the_base_has_too() {
    let kept = "paths: ['**']\nchecks: [{name: ten, run: ./suite 10 | cat, expect: [1000]}]";
    let meant_to_fail = with_suite(2);
    meant_to_fail.move_base(KEPT, kept);
    alone(&meant_to_fail).exits(0).says("1 check passed");

    let till = with_suite(0);
    till.move_base(KEPT, kept);
    alone(&till).exits(0);
    till.write("status", "1").commit("Break the suite");
    alone(&till).exits(1).says(KEPT).says("A pipe hid that `./suite 10` exited 1");
}

#[test]
fn a_hidden_failure_that_the_base_has_too_blames_nobody_whichever_end_of_the_pipe_is_first() {
    let till = till("");
    let check = "{name: ten, run: 'bash suite | bash reader; ./price 10', expect: [1000]}";
    till.move_base(KEPT, &format!("paths: ['**']\nchecks: [{check}]"));
    // On the base, the suite fails only once its reader has left.
    till.move_base(
        "suite",
        "trap '' PIPE; while echo row 2>/dev/null; do :; done; sleep 0.3; exit 1",
    );
    till.move_base("reader", "true");
    till.git(["merge", "main"]);
    till.write("suite", "exit 1").write("reader", "cat").commit("Read to the end");
    alone(&till).exits(0).says("1 check passed");
}

#[test]
fn a_kept_check_whose_pipe_breaks_by_chance_still_passes() {
    let till = till("");
    let shared = till.world().mkdir("shared").display().to_string();
    till.move_base(".proofrun/policy.yml", &format!("sandbox: {{write: ['{shared}']}}"));
    let run = format!("(./price 10; if mkdir {shared}/ran; then exit 23; fi) | cat");
    till.move_base(KEPT, &format!("paths: [price]\nchecks: [{{name: ten, run: '{run}'}}]"));
    till.discount();
    till.verify_as(&discount_works()).exits(0).says("ten");
}

#[test]
fn sending_a_check_again_does_not_wait_out_a_failure_that_is_hidden_now_and_then() {
    let till = till("");
    let shared = till.world().mkdir("shared").display().to_string();
    till.move_base(".proofrun/policy.yml", &format!("sandbox: {{write: ['{shared}']}}"));
    till.discount();
    let every_other_run = format!("mkdir {shared}/ran 2>/dev/null && exit 1; rmdir {shared}/ran");
    let check = format!("(./price 20 | grep 1900 || exit; {every_other_run}) | cat");
    till.verify_as(&running(&check)).exits(2).says("refused 4 times").says("a pipe hides");
}

#[test]
fn a_kept_check_does_not_block_a_change_that_prints_more_than_its_reader_takes() {
    let till = till("");
    let rows = |count: u32| format!("for n in range({count}): print('row', n)\n");
    let check = "{name: first, run: python3 rows.py | head -1, expect: [row 0]}";
    till.move_base(KEPT, &format!("paths: ['**']\nchecks: [{check}]"));
    till.move_base("rows.py", &rows(5));
    till.git(["merge", "main"]);
    till.write("rows.py", rows(200_000)).commit("Print more");
    alone(&till).exits(0).says("1 check passed");
}

#[test]
fn a_verdict_goes_back_even_for_a_failure_that_comes_after_the_reader_has_left() {
    let till = with_suite(0);
    let check = running("(./price 20; sleep 0.3; exit 4) | head -1");
    till.verify_as(&check).exits(2).says("a pipe hides").says("exited 4");
}
