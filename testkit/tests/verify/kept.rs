//! `keep`, and the files that it writes: a proven check guards later changes with no model.

use testkit::till::*;
use testkit::{Cmd, json};

use crate::{cause, till};

const FILE: &str = ".proofrun/checks/prints-1000.yml";
const POLICY: &str = ".proofrun/policy.yml";
const TEN: &str = "paths: [price]\nchecks: [{name: ten, run: ./price 10, expect: [1000]}]\n";

fn keep(till: &Till) -> Cmd {
    till.spawn().arg("keep").flag("record-file", till.record_file())
}

fn alone(till: &Till) -> Cmd {
    till.verify().flag("agent", "none")
}

fn with_kept(file: &str) -> Till {
    let till = till("");
    till.move_base(FILE, file);
    till.git(["merge", "main"]);
    till
}

#[test]
fn a_failure_is_kept_as_the_right_behaviour_and_caught_again_with_no_model() {
    let till = till("");
    till.write("README.md", "More.\n");
    till.overcharge();
    let probe = "false | true\nfalse\nbash $PROOFRUN_FILES/probe.sh";
    let mut wrong = verdict(INCORRECT, [passes("ls price", "price"), fails(probe, "1000", "1100")]);
    wrong["build"] = "false\necho 10 >count\n".into();
    wrong["setup"] = "cp count /tmp/count".into();
    wrong["files"] =
        json!([{"path": "probe.sh", "content": "  n=$(cat /tmp/count)\n./price $n\n"}]);
    till.verify_as(&wrong).exits(1);

    till.checkout("main");
    let run = keep(&till).exits(0).says(FILE).says("\"prints price\" does not run the software");
    run.says("Its checks run on every change that the policy does not skip.")
        .says("edit the file's `paths`");
    let file = till.read(FILE);
    assert!(file.contains("paths:\n  - \"**\"\nbuild: |\n  false\n  echo 10 >count\n"), "{file}");
    assert!(file.contains("    run: |-\n      false | true\n") && !file.contains("1100"), "{file}");
    keep(&till).exits(0).says("already has these checks");
    till.write(FILE, file.replace("\"**\"", "rate"));
    keep(&till).exits(0).says("already has these checks").says("a change to \"rate\".");
    keep(&till).flag("paths", "price").exits(2).says("--name");
    till.write(FILE, TEN);
    keep(&till).exits(2).says("--name");
    assert_eq!(till.read(FILE), TEN);
    till.write(FILE, file).commit("Keep the check");

    till.branch("later");
    till.discount();
    alone(&till).exits(0).says("2 checks passed");
    till.overcharge();
    till.verify_as(&discount_works()).exits(1).says(&format!("(regression, {FILE})"));
    assert_eq!(till.prompts(), "");
    till.spawn().arg("replay").flag("record-file", till.record_file()).exits(1).says("1100");
    keep(&till).exits(2).says("no check that an agent proved");

    till.git(["reset", "--hard", "main"]);
    till.write("rate", "rate=110\n");
    alone(&till).exits(1).says(FILE);
}

#[test]
fn a_kept_check_guards_its_projects_and_the_changed_files_outside_them() {
    let till = till("projects: {till: {paths: [price, rate]}, site: {paths: [site]}}");
    till.write("notes.txt", "Ten percent.\n");
    till.overcharge();
    till.verify_as(&overcharges()).exits(1);
    till.checkout("main");
    keep(&till).exits(0).says(r#"run on a change to the project `till`, "notes.txt"."#);
    till.commit("Keep the check");

    till.branch("later").write("site/index.html", "Hello");
    alone(&till).exits(1).says("Not locally testable").never_says(FILE);
    till.write("rate", "rate=110\n");
    alone(&till).exits(1).says(FILE).says("cents 1100");
}

#[test]
fn a_kept_check_has_the_project_that_it_was_proven_with() {
    let till = till(
        "projects: {till: {paths: [price], build: cp price built, setup: ./built 10 >/tmp/ten}}",
    );
    till.overcharge();
    till.verify_as(&verdict(INCORRECT, [fails("cat /tmp/ten", "1000", "1100")])).exits(1);
    till.checkout("main");
    keep(&till).flag("paths", "rate").exits(0);
    till.commit("Keep the check");
    till.branch("later").write("rate", "rate=110\n");
    alone(&till).exits(1).says("cents 1100").says(&format!("(regression, {FILE})"));
}

#[test]
fn one_that_the_base_fails_too_is_stale_and_is_no_evidence() {
    let till = with_kept(&TEN.replace("1000", "999"));
    till.discount();
    till.verify_as(&discount_works()).exits(0).says("is stale, and blocks nobody");
    alone(&till).exits(1);
    assert_eq!(till.record()["outcome"]["verdict"]["verdict"], "not_locally_testable");
}

#[test]
fn one_whose_setup_fails_on_both_sides_guards_nothing_until_it_is_mended() {
    let till = with_kept(&format!("{TEN}setup: ./gone\n"));
    till.discount();
    till.verify_as(&discount_works()).exits(2).says(&format!("update or remove {FILE}"));
    assert_eq!(cause(&till), "base-broken");
    till.write(FILE, TEN);
    till.verify_as(&discount_works()).exits(0).says("A person must accept that");
}

#[test]
fn a_change_has_its_own_checks_run_but_cannot_drop_one_unseen() {
    let till = with_kept(TEN);
    till.write(".proofrun/checks/new.yml", TEN.replace("1000", "999"));
    alone(&till).exits(1).says("new.yml");
    till.remove(".proofrun/checks/new.yml").write(FILE, TEN.replace("1000", "1100"));
    till.overcharge();
    alone(&till).exits(1).says("a person to accept the change").never_says("incorrect");
    let meant = verdict(CORRECT, [passes("./price 10", "1100")]);
    till.verify_as(&meant).exits(0).says("A person must accept that");
    till.move_base(".proofrun/policy.yml", "protected: []");
    till.verify_as(&meant).exits(0);
    let gate = till.verdict_gate().flag("record-file", till.record_file());
    gate.exits(1).says(FILE);
}

#[test]
fn a_broken_file_is_named_and_does_not_stop_the_change_that_mends_it() {
    let till = with_kept(TEN);
    till.write(FILE, TEN.replace("checks", "chekcs"));
    alone(&till).exits(1).says("would break").says(FILE).says("did you mean `checks`");

    let till = with_kept("checks: [");
    till.discount();
    alone(&till).exits(2).says("on the default branch").says(FILE);
    till.write(FILE, format!("\u{feff}{}", TEN.replace('\n', "\r\n").replace("paths", "Paths")));
    alone(&till).exits(0);
}

#[test]
fn one_that_writes_to_a_tracked_file_never_passes() {
    let till = with_kept(&format!("{TEN}setup: echo rate=100 >rate\n"));
    till.discount();
    alone(&till).exits(2).says("wrote to tracked files: rate");
    assert_eq!(cause(&till), "setup");
}

#[test]
fn a_pass_is_not_carried_over_a_new_kept_check() {
    let till = till("");
    till.discount();
    till.verify_as(&discount_works()).exits(0);
    let previous = till.world().write("previous.json", till.record().to_string());
    for (paths, basis) in [("rate", "same_patch"), ("price", "agent")] {
        till.move_base(FILE, &TEN.replace("[price]", &format!("[{paths}]")));
        till.verify_as(&discount_works()).flag("previous", &previous).exits(0);
        assert_eq!(till.record()["basis"], basis);
    }
}

/// `main` has the project `till`, and a check of it that was kept with the default paths.
fn with_kept_project() -> Till {
    let till = till("projects: {till: {paths: [price], setup: ./price 10 >/tmp/ten}}");
    till.overcharge();
    till.verify_as(&verdict(INCORRECT, [fails("cat /tmp/ten", "1000", "1100")])).exits(1);
    till.checkout("main");
    keep(&till).exits(0).never_says("another policy");
    till.commit("Keep the check");
    till
}

#[test]
fn keep_says_when_the_policy_is_not_the_one_that_the_checks_were_proven_under() {
    let till = till("");
    till.overcharge();
    till.verify_as(&overcharges()).exits(1);
    till.write(POLICY, "build: make");
    keep(&till).exits(0).says("proven under another policy");
}

#[test]
fn a_kept_check_follows_its_project_when_that_moves() {
    let till = with_kept_project();
    till.git(["mv", "price", "cost"]);
    till.write(POLICY, till.read(POLICY).replace("price", "cost")).commit("Move the till");
    till.branch("later").replace("cost", "$1 * rate", "$1 * rate + 1");
    alone(&till).exits(1).says(FILE).says("cents 1001");
}

#[test]
fn a_change_that_renames_a_project_must_rename_it_in_the_kept_checks() {
    let till = with_kept_project();
    till.branch("rename").write(POLICY, till.read(POLICY).replace("till", "shop"));
    let unchanged =
        with(&verdict(CORRECT, [passes("./price 1", "100")]), "alters_behaviour", false);
    till.verify_as(&unchanged).exits(1).says("would break").says("needs the project \"till\"");
    let doctor = till.verdict_gate().args(["doctor", "--only", "policy"]);
    doctor.exits(1).says("needs the project \"till\"");
    till.replace(FILE, "till", "shop");
    till.verify_as(&unchanged).exits(0).says("✓ prints 1000");
}

#[test]
fn a_kept_check_whose_project_has_gone_is_never_taken_for_stale() {
    let till = with_kept_project();
    till.write(POLICY, till.read(POLICY).replace("till", "shop")).commit("Rename the project");
    till.branch("later");
    till.overcharge();
    alone(&till).exits(2).says("on the default branch").says("needs the project \"till\"");
}

#[test]
fn a_step_that_proves_nothing_still_runs_for_the_check_that_needs_it() {
    let till = till("");
    till.overcharge();
    let order = passes("echo 10 >~/order; grep -c cents price", "2");
    let checks = [order, fails("./price $(cat ~/order)", "1000", "1100"), passes("ls", "rate")];
    till.verify_as(&verdict(INCORRECT, checks)).exits(1);
    till.checkout("main");
    keep(&till).exits(0);
    till.commit("Keep the check");
    till.branch("later").write("price", till.read("price") + "# It prints cents.\n");
    alone(&till).exits(0).says("2 checks passed");
}
