//! What reviews have to show, and what becomes of their findings.

use testkit::{eventually, json};

use crate::scene::{FIX, PROMPT, Scene, approves, says, verdict, with_agents};

const WRONG: &str = "sed -i 's/ + 1//' src/add";

fn objects() -> String {
    says(&verdict("src/add 20 30", "50", Some("600")))
}

#[test]
fn each_risk_has_its_own_review_and_they_run_side_by_side() {
    let scene = Scene::new("");
    scene.repo.write(crate::scene::POLICY, "risks: {ui: ['src/**']}");
    scene.repo.write(".proofrun/personas/review-lock.md", "Mind the ledger.").commit("Add risks");
    // Each waits until this test has seen all three.
    let wait = "cd $PROOFRUN_MEMORY; cat >new; mv new asked; until [ -e go ]; do sleep 0.02; done";
    let running = scene.task(FIX, &format!("{wait}\n{}", approves())).flag("risk", "lock").start();
    let asked = || scene.world.sh("find state -name asked").run().stdout.lines().count();
    eventually("three reviews have begun", || asked() == 3);
    let read = "cat $(find state -name asked) | grep -E '^## Your review|ledger' | sort";
    let topics = scene.world.sh(read).exits(0).stdout;
    scene.world.sh("for it in $(find state -name asked); do touch ${it%asked}go; done").exits(0);
    running.wait().exits(0).says("adversarial, lock, ui");
    assert_eq!(
        topics,
        "## Your review: adversarial\n## Your review: locks\n## Your review: user interface\nMind the ledger.\n"
    );
}

#[test]
fn one_risks_objection_or_breakage_outweighs_the_other_approvals() {
    let fault = says(&verdict("src/add 4321 x", "not a number", Some("4321")));
    for (lock_review, code, said) in
        [(&*fault, 1, "The sum is wrong"), ("exit 7\n", 2, "the lock review")]
    {
        let scene = Scene::new("");
        let reviewer =
            format!("if grep -q 'review: locks'; then {lock_review}else {}fi", approves());
        scene.task(FIX, &reviewer).flag("risk", "lock").exits(code).says(said);
        scene.commit().exits(1).says("has not passed its review");
    }
}

#[test]
fn a_proven_fault_needs_no_second_review_and_the_writer_has_three_attempts() {
    let scene = Scene::new("");
    let run = scene.task(&format!("{WRONG}; echo '#' >>src/add"), &objects()).exits(1);
    assert_eq!(run.text().matches("The writer (command)").count(), 3);
    assert_eq!(run.text().matches("Asking for reviews").count(), 1);
    run.says("has had its 3 attempts").says("An earlier check still fails");
    scene.review_again().exits(1).never_says("Asking for reviews").never_says("The writer (");
}

#[test]
fn a_writer_that_changes_nothing_gets_no_second_opinion() {
    let scene = Scene::new("");
    let run = scene.task(WRONG, &objects()).exits(1).says("and changed nothing");
    assert_eq!(run.text().matches("The writer (command)").count(), 2);
}

#[test]
fn the_policys_checks_go_back_to_the_writer_before_any_review() {
    let scene = Scene::new("checks: [{name: sums, run: src/add 20 30, expect: [50]}]");
    let writer = format!("if grep -qx 600; then sed -i 's/\\*/+/' src/add; else {WRONG}; fi");
    let run = scene.task(&writer, &approves()).exits(0).says("does not pass on the base either");
    assert_eq!(run.text().matches("Asking for reviews").count(), 1);
}

#[test]
fn a_follow_up_reaches_the_writer_and_the_reviewers_and_can_overrule_a_check() {
    let scene = Scene::new("");
    let writer = format!("{WRONG}; if grep -q 'the product'; then touch src/product; fi");
    let product = says(&verdict("src/add 20 30", "600", None));
    let reviewer =
        format!("if grep -qzE '{PROMPT}.*the product'; then {product}else {}fi", objects());
    scene.task(&writer, &reviewer).exits(1);
    let run = scene.review_again().flag("prompt", "Print the product instead.").exits(0);
    run.says("\"it adds\" has ended: it is from before the task");
    scene.commit().exits(0);
    assert_eq!(
        scene.repo.git(["diff", "--name-only", "main", "proofrun/fix"]),
        "src/add\nsrc/product"
    );
}

#[test]
fn a_bug_needs_a_check_that_fails_before_the_change() {
    let mut lucky = verdict("src/add 1 2", "3", None);
    lucky["alters_behaviour"] = false.into();
    Scene::new("").task(FIX, &says(&lucky)).flag("kind", "refactor").exits(0);
    for policy in ["", "base: false"] {
        let scene = Scene::new(policy);
        scene.task(FIX, &says(&lucky)).flag("kind", "bug").exits(2).says("No check is `new`");
        scene.commit().exits(1);
    }
}

#[test]
fn documents_need_no_evidence_of_running_but_code_in_a_docs_task_does() {
    let mut read = verdict("", "", None);
    read["checks"] = json!([]);
    for (writer, code, said) in
        [("echo More. >>README.md", 0, "reviewed by reading"), (FIX, 2, "at least one check")]
    {
        let scene = Scene::new("");
        let docs = scene.spawn().args(["--kind", "docs", "--owned", "*.md"]);
        with_agents(docs, writer, &says(&read)).exits(code).says(said);
    }
}

#[test]
fn a_change_that_cannot_be_run_is_not_attested_and_not_sent_back() {
    let mut unsure = verdict("", "", None);
    (unsure["verdict"], unsure["missing"]) = ("not_locally_testable".into(), "An abacus.".into());
    unsure["checks"] = json!([]);
    let scene = Scene::new("");
    scene.task(FIX, &says(&unsure)).exits(1).says("An abacus.").never_says("Sending the findings");
    scene.commit().exits(1);

    let docs = scene.spawn().args(["--force-new", "--kind", "docs", "--owned", "*.md"]);
    with_agents(docs, "echo More. >>README.md", &says(&unsure)).exits(1).says("An abacus.");
    scene.commit().exits(1);
}
