//! Merging by each repository's own settings, rules and policy.

use testkit::github::{ADMIN_TOKEN, CheckRun, Rules};

use crate::scene::{CLAIM, GateCmd, Scene};

pub fn push_with_co_author(pr: &Scene) {
    let (head, branch) = (pr.head(), pr.edit(|pull| format!("refs/heads/{}", pull.branch)));
    let message = "Pair on it\n\nCo-authored-by: Maintainer <maintainer@example.com>";
    pr.github.state().git.commit(&branch, Some(&head), message, &[("pair.py", Some(&head))]);
}

#[test]
fn the_default_method_is_the_first_that_the_settings_and_the_rules_allow() {
    for (settings, ruled, method) in [
        (vec!["merge", "squash", "rebase"], vec![], "squash"),
        (vec!["rebase"], vec![], "rebase"),
        (vec!["merge", "rebase"], vec![], "merge"),
        (vec!["merge", "squash", "rebase"], vec!["rebase"], "rebase"),
    ] {
        let pr = Scene::new();
        pr.github.state().merge_methods = settings;
        pr.github.state().rules.methods = ruled;
        pr.gate(&pr.pass()).merging().gives(0, "verified");
        assert_eq!(pr.merges()[0].method, method);
    }
    let pr = Scene::with_policy("merge: {method: Squash}");
    pr.github.state().merge_methods = vec!["rebase"];
    pr.gate(&pr.pass()).merging().gives(2, "merge-refused").says("squash method is not allowed");
}

#[test]
fn a_squash_credits_each_co_author_once() {
    let pr = Scene::new();
    push_with_co_author(&pr);
    push_with_co_author(&pr);
    pr.gate(&pr.pass()).merging().gives(0, "verified");
    let trailers = pr.checkout(&[]).git(["log", "-1", "--format=%(trailers)"]);
    assert_eq!(trailers.trim(), "Co-authored-by: Maintainer <maintainer@example.com>");
}

#[test]
fn ignored_checks_do_not_hold_the_merge_unless_they_are_required() {
    let pr = Scene::with_policy("merge: {ignore-checks: ['codecov*', 'soak [nightly]']}");
    pr.set_status("Codecov/patch", "failure");
    pr.run_workflow("ci.yml", &[("test", Some("success")), ("soak [nightly]", None)]);
    let gate = || pr.gate(&pr.pass()).merging().input("merge-wait", "0s");
    for classic in [false, true] {
        pr.github.state().rules =
            Rules { classic, required: vec!["Codecov/patch".into()], ..Rules::default() };
        gate().gives(0, "checks-failing");
    }
    pr.github.state().rules = Rules::default();
    pr.set_status("lint", "pending");
    gate().gives(0, "checks-pending");
    pr.set_status("lint", "success");
    gate().gives(0, "verified");
    assert_eq!(pr.merges().len(), 1);
}

#[test]
fn a_missing_label_and_an_unanswered_review_request_hold_the_merge() {
    let pr = Scene::with_policy("merge: {only-labels: [automerge]}");
    pr.edit(|pull| pull.requested_reviewers.push("maintainer".into()));
    pr.gate(&pr.pass()).merging().gives(0, "needs-label");
    pr.edit(|pull| pull.labels.push("AutoMerge".into()));
    pr.gate_on(&pr.event("labeled")).merging().gives(0, "review-requested");
    pr.shows(&["<code>maintainer</code>"]);
    assert!(pr.merges().is_empty());
    pr.edit(|pull| pull.requested_reviewers.clear());
    pr.gate_on(&pr.event("review_request_removed")).merging().gives(0, "verified");
    assert_eq!(pr.merges().len(), 1);
}

#[test]
fn a_required_check_is_not_met_by_another_apps_check_of_that_name() {
    let pr = Scene::new();
    pr.github.state().rules =
        Rules { required: vec!["scan".into()], required_app: Some(99), ..Rules::default() };
    pr.run_workflow("ci.yml", &[("scan", Some("success"))]);
    let gate = || pr.gate(&pr.pass()).merging().env("PROOFRUN_MERGE_TOKEN", ADMIN_TOKEN);
    gate().gives(0, "branch-rule");
    assert!(pr.merges().is_empty());
    let theirs = CheckRun {
        id: 1,
        suite: 1,
        sha: pr.head(),
        name: "scan".into(),
        conclusion: Some("success"),
    };
    pr.github.state().checks.push(theirs);
    assert_eq!(gate().gives(0, "verified").output("merged"), "true");
}

#[test]
fn a_misnamed_policy_is_refused_by_the_gate_as_it_is_by_spawn() {
    let pr = Scene::new();
    pr.github.commit("main", &[(".proofrun/policy.yaml", "evidence: replayed")]);
    let gate = pr.gate_on(&pr.event("opened")).input("verdict", CLAIM).input("head", pr.head());
    gate.merging().gives(2, "bad-policy").says("policy.yaml is not read under that name");
    pr.checkout(&[])
        .spawn()
        .flag("agent", "none")
        .exits(2)
        .says("policy.yaml is not read under that name");
    assert!(pr.merges().is_empty());
}

#[test]
fn a_change_that_only_a_person_can_pass_asks_the_agent_only_if_it_has_software() {
    for (path, asks) in
        [(".github/workflows/ci.yml", false), ("CODEOWNERS", false), (".github/label.py", true)]
    {
        let pr = Scene::with("", &[(path, "# Changed\n"), ("README.md", "Better\n")]);
        let (event, agent) =
            (pr.event("opened"), ["--agent", "command", "--agent-command", "exit 1"]);
        let run = pr.verify_step(pr.world.spawn().args(agent), &event, "runner").exits(0);
        assert_eq!(run.text().contains("Asking the agent"), asks, "{run}");
        if !asks {
            pr.gate_on(&event).input("record", run.output("record")).gives(1, "protected-path");
        }
    }
}
