//! Files that the policy skips cost no model call, and by default no kept check.

use testkit::till::*;

use crate::{cause, till};

#[test]
fn a_push_of_only_skipped_files_after_a_pass_is_replayed() {
    let till = till("");
    till.discount();
    let checks = [passes("./price 20", "1900"), passes("./price 1 && cat README.md", "A till")];
    till.verify_as(&verdict(CORRECT, checks)).exits(0);
    till.write("CHANGELOG.md", "Twenty items are cheaper.\n").commit("Add to the changelog");
    till.verify_again_with_no_answer().exits(0).says("✓ prints 1900");
    let record = till.record();
    assert_eq!(record["outcome"]["verdict"]["commit"], till.head());
    assert_eq!(record["spend"]["turns"], 0);

    // The checks are really run, so the agent is asked if such a file breaks one.
    till.write("README.md", "A shop.\n").commit("Reword");
    till.verify_again_with_no_answer().exits(2);
    assert_eq!(cause(&till), "agent");
}

#[test]
fn a_kept_check_guards_a_skipped_file_only_if_it_names_it() {
    const FILE: &str = ".proofrun/checks/prints-1000.yml";
    const BUILT: &str = "built 42 files";
    let till = till("");
    till.overcharge();
    till.verify_as(&with(&overcharges(), "build", "echo built $((6 * 7)) files")).exits(1);
    till.checkout("main");
    till.spawn().arg("keep").flag("record-file", till.record_file()).exits(0);
    till.commit("Keep the check");
    till.git(["checkout", "-qB", "change"]);

    till.write("README.md", "New words.\n").commit("Reword");
    let verify = || till.verify_with("exit 1").in_actions().exits(0);
    assert_eq!(verify().never_says(FILE).never_says(BUILT).output("outcome"), "stand_down");
    till.move_base(FILE, &till.read(FILE).replace("\"**\"", "README.md"));
    verify().says(FILE).says(BUILT);
}
