//! What passes and what blocks.

use testkit::github::Effect;
use testkit::json;

use crate::scene::{GateCmd, POLICY, Scene, line, pack};

#[test]
fn a_failure_blocks_and_its_fix_updates_the_same_comment_and_merges() {
    let pr = Scene::new();
    let run = pr.gate(&pr.fail()).merging().gives(1, "incorrect");
    assert_eq!(
        (run.output("decision"), run.output("merged"), pr.state()),
        ("block".into(), "false".into(), "failure".into())
    );
    pr.shows(&[
        "Confirmed incorrect",
        "curl -s localhost:$PORT/price?n=10",
        "Expected <code>1000</code>",
        "{\"cents\":1100}",
    ]);
    let first = pr.report().id;
    assert!(run.output("comment-url").ends_with(&format!("#issuecomment-{first}")));

    let fixed = pr.push(&[("price.py", "print(102)\n")]);
    let run = pr.gate(&pr.pass()).merging().gives(0, "verified");
    assert_eq!(
        (run.output("decision"), run.output("merged"), pr.state()),
        ("pass".into(), "true".into(), "success".into())
    );
    assert_eq!((pr.report().id, &pr.merges()[0].head), (first, &fixed));
    assert_eq!(run.output("merge-commit"), pr.github.tip("main"));
}

#[test]
fn without_a_merge_token_a_pass_is_reported_once_and_not_merged() {
    let pr = Scene::new();
    let record = pr.pass();
    pr.gate(&record).gives(0, "verified");
    assert_eq!(pr.writes(), 2);
    pr.gate(&record).gives(0, "verified");
    assert_eq!((pr.writes(), pr.merges().len()), (0, 0));
}

#[test]
fn a_broken_run_never_passes_and_is_never_called_incorrect() {
    let pr = Scene::new();
    for (cause, reason) in [
        ("timeout", "no-verdict"),
        ("rate-limit", "no-verdict"),
        ("no-key", "no-key"),
        ("budget", "budget"),
        ("conflict", "conflict"),
    ] {
        pr.gate(&pr.error(cause)).merging().gives(2, reason).never_says("incorrect");
        pr.shows(&["No verdict", "The model did not answer.", "**Next step:**"]);
        assert_eq!((pr.state().as_str(), pr.merges().len()), ("error", 0));
    }
}

#[test]
fn what_cannot_be_tested_or_would_break_the_policy_blocks() {
    let pr = Scene::new();
    pr.gate(&pr.untestable()).gives(1, "not-testable");
    pr.shows(&[
        "A simulated card reader.",
        &format!("/proofrun accept {} I have reviewed this change.\n", pr.head()),
    ]);

    let mut record = pr.pass();
    record["broken_policy"] = "line 2: unknown key `chekcs`".into();
    pr.gate(&record).gives(1, "breaks-policy");
    pr.shows(&["unknown key `chekcs`"]);

    let mut record = pr.pass();
    record["failures"] = pr.fail()["failures"].take();
    record["failures"][0]["now"]["output"] = "1050".into();
    pr.gate(&record).gives(1, "earlier-failure");
    pr.shows(&["proven at", "1050"]);
}

#[test]
fn a_slow_pass_for_an_older_head_leaves_the_status_and_the_report() {
    let pr = Scene::new();
    let slow = pr.gate(&pr.pass()).merging();
    pr.push(&[("price.py", "print(110)\n")]);
    pr.gate(&pr.fail()).gives(1, "incorrect");
    let (words, stored) = (pr.words(), pr.stored());
    assert!(slow.gives(1, "superseded").summary.contains("Superseded"));
    assert_eq!((pr.words(), pr.stored(), pr.github.state().statuses.len()), (words, stored, 1));
}

#[test]
fn a_cancelled_run_for_an_older_head_changes_nothing() {
    let pr = Scene::new();
    let cancelled = pr.gate_on(&pr.event("opened"));
    pr.push(&[("price.py", "print(110)\n")]);
    cancelled.gives(1, "superseded");
    assert_eq!(pr.writes(), 0);
}

#[test]
fn a_pass_against_one_base_branch_does_not_count_for_another() {
    let pr = Scene::new();
    pr.github.commit("staging", &[("staged", "")]);
    pr.retarget("staging");
    let record = pr.pass();
    pr.gate(&record).gives(0, "verified");
    assert_eq!(
        (pr.status("proofrun/staging").unwrap().state.as_str(), pr.state().as_str()),
        ("success", "none")
    );

    let retargeted = pr.retarget_event("main");
    pr.gate_on(&retargeted).merging().gives(1, "retargeted");
    pr.gate(&record).merging().gives(1, "retargeted");
    assert_eq!(pr.plan(&retargeted).gives(0, "changed").output("base-branch"), "main");
    pr.gate(&pr.pass()).merging().gives(0, "verified");
    assert_eq!(pr.merges()[0].base, "main");
}

#[test]
fn a_changed_policy_voids_a_pass_but_a_changed_comment_in_it_does_not() {
    let pr = Scene::with_policy("base: false\n");
    let record = pr.pass();
    pr.github.commit("main", &[(POLICY, "\u{feff}# Quicker.\r\nbase: false\r\n")]);
    pr.gate(&record).gives(0, "verified");
    pr.github.commit("main", &[(POLICY, "base: true\n")]);
    pr.gate(&record).gives(1, "policy-changed");
    pr.github.commit("main", &[(POLICY, "bsae: true\n")]);
    pr.gate(&record).gives(2, "bad-policy").says("bsae");
}

#[test]
fn a_change_cannot_lift_its_own_protection_or_rename_its_way_out() {
    let pr = Scene::with("", &[(POLICY, "protected: []\n")]);
    pr.gate(&pr.pass()).merging().gives(1, "protected-path");
    pr.shows(&["Needs a person", POLICY, "**Confirmed correct.**"]);

    let pr = Scene::new();
    pr.push_edits(&[(".github/ci.yml", None), ("ci.yml", Some("on: push\n"))]);
    pr.gate(&pr.pass()).gives(1, "protected-path").says(".github/ci.yml");
}

fn with_files(count: usize, last: &str) -> Scene {
    let names: Vec<_> =
        (1..count).map(|n| format!("docs/{n:04}.md")).chain([last.to_owned()]).collect();
    Scene::with("", &names.iter().map(|name| (name.as_str(), "text\n")).collect::<Vec<_>>())
}

#[test]
fn path_rules_see_the_last_of_hundreds_of_files() {
    let pr = with_files(400, "web/zones.ts");
    pr.gate(&pr.stand_down()).gives(1, "not-skippable");
    let pr = with_files(3000, "web/CODEOWNERS");
    pr.gate(&pr.pass()).gives(1, "protected-path");
}

#[test]
fn more_files_than_github_lists_need_a_person() {
    let pr = with_files(3001, "web/CODEOWNERS");
    pr.gate(&pr.pass()).gives(1, "too-many-files");
    pr.accept("maintainer").gives(0, "accepted");
}

#[test]
fn a_diff_that_github_gives_up_on_needs_a_person() {
    let pr = Scene::new();
    let message = "Server Error: Sorry, this diff is taking too long to generate.";
    pr.github.fault("GET /files", usize::MAX, Effect::status(422, message));
    pr.gate(&pr.pass()).gives(1, "too-many-files");
    pr.accept("maintainer").gives(0, "accepted");
}

#[test]
fn a_file_list_of_a_later_push_does_not_clear_the_tested_head() {
    // A removed file's link does not name the head.
    [("harmless", Some("")), ("README.md", None)].into_iter().for_each(swapped_for);
}

fn swapped_for(harmless: (&'static str, Option<&'static str>)) {
    let pr = Scene::with("", &[(".github/ci.yml", "on: pull_request\n")]);
    let (record, tested, pull) = (pr.pass(), pr.head(), pr.pull.clone());
    let swap = move || {
        testkit::eventually("the pull request is read", || pull.github.count("GET /pulls/7") > 0);
        pull.push_edits(&[(".github/ci.yml", Some("on: push\n")), harmless]);
    };
    pr.github.fault("GET /files", 1, Effect::before(swap));
    pr.gate(&record).gives(1, "superseded");
    assert!(pr.github.state().status(&tested, "proofrun").is_none());
}

#[test]
fn a_stand_down_passes_and_is_merged_only_if_the_policy_says_so() {
    for (policy, reason, merges) in
        [("", "merge-by-hand", 0), ("merge: {stand-downs: true}", "stand-down", 1)]
    {
        let pr = Scene::with(policy, &[("README.md", "Better\n")]);
        pr.gate(&pr.stand_down()).merging().gives(0, reason);
        assert_eq!((pr.state().as_str(), pr.merges().len()), ("success", merges));
    }
}

#[test]
fn no_record_blocks_only_when_a_verification_was_due() {
    let pr = Scene::new();
    pr.gate_on(&pr.event("labeled")).gives(1, "not-verified");
    let mut on_an_issue = pr.comment_event("maintainer", "/proofrun hello");
    on_an_issue.payload["issue"].as_object_mut().unwrap().remove("pull_request");
    pr.gate_on(&on_an_issue).gives(1, "no-pull");
    assert_eq!(pr.writes(), 0);
    pr.gate_on(&pr.event("opened")).input("record", "").gives(2, "no-record").says("masked value");
    assert_eq!(pr.state(), "error");
}

#[test]
fn a_closed_pull_request_gets_no_status_and_no_merge() {
    let pr = Scene::new();
    let gate = pr.gate(&pr.pass()).merging();
    pr.edit(|pull| pull.closed = true);
    gate.gives(1, "closed");
    assert_eq!((pr.state().as_str(), pr.merges().len()), ("none", 0));
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let pr = Scene::new();
    let good = line(&pr.pass());
    let edited = |pointer: &str, value| {
        let mut record = pr.pass();
        *record.pointer_mut(pointer).unwrap() = value;
        line(&record)
    };
    let altered =
        format!("{}{}{}", &good[..99], if &good[99..100] == "A" { "B" } else { "A" }, &good[100..]);
    for (input, value, why) in [
        ("record", good[..good.len() - 9].to_owned(), "truncated or altered"),
        ("record", altered, "truncated or altered"),
        ("record", format!("{good}{}", "A".repeat(40_000)), "longer than"),
        ("record", pack(&vec![b' '; 20_000_000]), "expands past"),
        ("record", "CONFIRMED CORRECT".into(), "not one of proofrun's"),
        ("record", edited("/format", json!(99)), "upgrade"),
        ("record", edited("/subject/pull", json!(8)), "is for pull request 8 of acme/shop"),
        ("record", edited("/subject/repository", json!("acme/billing")), "acme/billing"),
        ("record", edited("/outcome/verdict/commit", json!(pr.base())), "the record is of"),
        ("name", "Second Verifier".into(), "second-verifier"),
        ("merge-wait", "soon".into(), "--merge-wait"),
        ("wake-marker", "<!-- a --> @maintainer <!-- b -->".into(), "one HTML comment"),
        ("pull", "8".into(), "the event is about pull request 7"),
    ] {
        let run = pr
            .gate_on(&pr.event("opened"))
            .merging()
            .input(input, value)
            .exits(2)
            .says(why)
            .says("help:");
        assert_ne!(run.output("decision"), "pass");
    }
    let mut event = pr.event("opened");
    event.payload["pull_request"]["head"]["sha"] = "main".into();
    pr.gate_on(&event).exits(2).says("/pull_request/head/sha");
    pr.gate(&pr.pass()).env_remove("GITHUB_TOKEN").exits(2).says("github-token");
    assert_eq!(pr.writes(), 0);
}

#[test]
fn in_a_terminal_it_needs_no_github_and_still_guards_protected_paths() {
    let pr = Scene::new();
    let in_clone = |record: testkit::Value| {
        let repo = pr.checkout(&["--no-single-branch"]);
        repo.verdict_gate().flag("record-file", pr.world.write("record.json", record.to_string()))
    };
    in_clone(pr.fail())
        .env("CLICOLOR_FORCE", "1")
        .exits(1)
        .says("Confirmed incorrect")
        .says("\x1b[");
    assert_eq!(in_clone(pr.pass()).arg("--json").exits(0).json()["decision"], "pass");
    pr.push(&[(".github/ci.yml", "")]);
    in_clone(pr.pass()).exits(1).says("protected-path");
    pr.world.verdict_gate().exits(2).says("--record-file");
    assert!(pr.github.take_log().is_empty());
}
