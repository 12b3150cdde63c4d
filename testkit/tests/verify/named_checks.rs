//! A check with a name and no `run` stands for a carried one, with that one's scripts and files.

use testkit::till::*;
use testkit::{Cmd, Value, json};

use crate::{cause, till};

const PROBE: &str = "bash $PROOFRUN_FILES/probe.sh";

/// [`PROBE`] then prints the price of `count` items, but only with all that this adds.
fn ordering(count: u32, verdict: &Value) -> Value {
    let files = json!([{"path": "probe.sh", "content": "./built $(cat ~/order)\n"}]);
    let built = with(&with(verdict, "files", files), "build", "cp price built");
    with(&built, "setup", format!("echo {count} >~/order"))
}

fn from_record(till: &Till, command: &str) -> Cmd {
    till.spawn().arg(command).flag("record-file", till.record_file())
}

#[test]
fn a_named_pass_keeps_its_scripts_through_a_rebase_a_replay_and_keep() {
    let till = till("");
    till.discount();
    till.verify_as(&ordering(20, &verdict(CORRECT, [passes(PROBE, "1900")]))).exits(0);

    // Under this verdict's own setup, the named check would order thirty.
    till.charge("$1 * rate - ($1 >= 30 ? 300 : $1 >= 20 ? 100 : 0)");
    let checks = [by_name("prints 1900", "pass"), passes(PROBE, "2700")];
    let both = |run: testkit::Run| run.says("✓ prints 1900").says("✓ prints 2700");
    both(till.verify_again_as(&ordering(30, &verdict(CORRECT, checks))).exits(0));
    till.rebase_on("other", "1");
    both(till.verify_again_with_no_answer().exits(0));
    assert_eq!(till.record()["basis"], "same_patch");
    from_record(&till, "replay").exits(0).says("2 checks passed");

    from_record(&till, "keep").exits(0);
    till.commit("Keep the checks");
    till.git(["branch", "-f", "main"]);
    till.charge("$1 * rate - ($1 >= 30 ? 300 : 0)");
    from_record(&till, "replay").exits(1).says("cents 2000");
    let run = till.verify().flag("agent", "none").exits(1);
    run.says("✗ prints 1900  (regression, .proofrun/checks/").says("✓ prints 2700");
}

#[test]
fn a_named_failure_keeps_its_saw_and_can_be_the_only_check_of_the_pass_that_ends_it() {
    let till = till("");
    till.overcharge();
    till.verify_as(&ordering(20, &verdict(INCORRECT, [fails(PROBE, "1900", "2100")]))).exits(1);
    let still = verdict(INCORRECT, [by_name("prints 1900", "fail")]);
    till.verify_again_as(&still).flag("fresh", "true").exits(1).says("cents 2100");
    let record = till.record();
    assert_eq!(record["outcome"]["verdict"]["checks"][0]["saw"], json!(["2100"]));
    assert_eq!(record["failures"].as_array().unwrap().len(), 1);
    from_record(&till, "replay").exits(1).says("cents 2100");

    till.discount();
    let fixed = verdict(CORRECT, [by_name("prints 1900", "pass")]);
    till.verify_again_as(&fixed).exits(0).says("✓ prints 1900  (new)").says("its check passes");
    till.move_base("other", "1");
    till.verify_again_with_no_answer().exits(0).says("✓ prints 1900");
}

#[test]
fn an_unknown_name_goes_back_with_the_names_that_there_are() {
    let till = till("");
    till.discount();
    let guess = verdict(CORRECT, [by_name("prints 19", "pass")]);
    till.verify_as(&guess).exits(2).says("no earlier check has that name. There are none.");
    till.verify_as(&discount_works()).exits(0);
    till.verify_again_as(&guess).flag("fresh", "true").exits(2).says("They are \"prints 1900\".");
    assert_eq!(cause(&till), "verdict");
}
