//! Accepting, forks and Dependabot.

use testkit::github::READ_TOKEN;

use crate::scene::{GateCmd, POLICY, Scene, line};

#[test]
fn a_writer_accepts_a_failure_and_the_verdict_stays_beside_their_name() {
    let pr = Scene::new();
    let record = pr.fail();
    pr.gate(&record).gives(1, "incorrect");
    pr.accept("maintainer").gives(0, "accepted");
    pr.shows(&["**maintainer** accepted", "tried it by hand", "**Confirmed incorrect.**", "1100"]);
    assert!(pr.status("proofrun").unwrap().description.starts_with("Accepted by maintainer"));
    pr.gate(&record).gives(0, "accepted");

    pr.github.state().comments.pop();
    pr.gate(&record).gives(1, "incorrect");
}

#[test]
fn any_error_can_be_accepted_with_the_line_that_the_comment_gives() {
    for cause in ["setup", "flaky", "timeout", "no-key", "budget", "conflict", "system"] {
        let pr = Scene::new();
        pr.gate(&pr.error(cause)).exits(2);
        let words = pr.words();
        let line = words.lines().find(|line| line.starts_with("/proofrun accept")).unwrap();
        pr.command("maintainer", line).gives(0, "accepted");
    }
}

#[test]
fn accepting_needs_no_record_and_no_readable_policy() {
    let pr = Scene::new();
    pr.github.commit("main", &[(POLICY, "checks: [")]);
    pr.accept("author").gives(0, "accepted");
    assert_eq!(pr.state(), "success");
    pr.gate_on(&pr.workflow_run_event()).merging().gives(0, "merge-by-hand");
}

#[test]
fn only_a_writers_own_unedited_words_about_the_head_accept() {
    let pr = Scene::with_policy("accept: {by-author: false}");
    pr.github.state().people.insert("helper[bot]".into(), "admin");
    pr.gate(&pr.fail()).gives(1, "incorrect");
    pr.writes();
    for stranger in ["outsider", "helper[bot]"] {
        pr.accept(stranger).merging().gives(1, "incorrect").says("only a person with write access");
    }
    pr.command("maintainer", &format!("> /proofrun accept {} fine", pr.head()))
        .gives(1, "incorrect");
    assert_eq!(pr.writes(), 0);

    pr.accept("author").gives(1, "incorrect");
    assert!(pr.replies()[0].contains("does not let authors accept"));
    pr.command("maintainer", &format!("/proofrun accept {} fine", pr.base())).gives(1, "incorrect");
    assert!(pr.replies()[1].contains("not the head"));
    let edited = pr.accept("maintainer");
    pr.github.state().comments.last_mut().unwrap().updated += 1;
    edited.gives(1, "incorrect").says("edited");
}

#[test]
fn an_acceptance_follows_its_patch_through_a_rebase_and_no_further() {
    let pr = Scene::new();
    pr.gate(&pr.untestable()).gives(1, "not-testable");
    pr.accept("maintainer").gives(0, "accepted");
    for n in 0..4 {
        pr.github.commit("main", &[("other", &n.to_string())]);
        pr.rebase();
        pr.gate_on(&pr.event("synchronize")).gives(2, "no-record");
        pr.gate(&pr.untestable()).gives(0, "accepted");
    }
    // The same patch, but failing in a way that the person never saw.
    pr.gate(&pr.fail()).gives(1, "incorrect");
    pr.push(&[("price.py", "print(0)\n")]);
    pr.gate(&pr.untestable()).gives(1, "not-testable");
}

#[test]
fn an_acceptance_does_not_follow_its_commit_to_another_base_branch() {
    let pr = Scene::new();
    pr.github.commit("staging", &[("staged", "")]);
    pr.retarget("staging");
    pr.accept("maintainer").gives(0, "accepted");
    pr.gate_on(&pr.retarget_event("main")).merging().gives(2, "no-record");
    pr.accept("maintainer").merging().gives(0, "accepted");
    assert_eq!(pr.merges().len(), 1);
}

#[test]
fn a_fork_is_declined_with_a_way_through() {
    let pr = Scene::fork("");
    assert_eq!(pr.plan(&pr.event("opened")).gives(0, "fork").output("action"), "skip");
    let run = pr.gate_on(&pr.event("opened")).env("GITHUB_TOKEN", READ_TOKEN).gives(1, "fork");
    assert!(run.summary.contains(&format!("/proofrun accept {}", pr.head())));

    let asked = pr.comment_event("maintainer", &format!("/proofrun verify {}", pr.head()));
    pr.plan(&asked).gives(0, "fork");
    pr.gate_on(&asked).merging().input("record", line(&pr.pass())).gives(1, "fork");
    assert!(pr.merges().is_empty());
    pr.accept("maintainer").merging().gives(0, "accepted");
    assert_eq!(pr.merges().len(), 1);
}

#[test]
fn a_fork_is_run_only_at_the_commit_that_a_writer_named() {
    let pr = Scene::fork("forks: true");
    pr.github.commit("fix-tax", &[("unrelated", "")]);
    let verify = |login| pr.comment_event(login, &format!("/proofrun verify {}", pr.head()));
    pr.plan(&pr.event("opened")).gives(0, "fork");
    pr.plan(&verify("outsider")).gives(0, "not-due");
    pr.gate(&pr.pass()).gives(1, "fork");

    let overtaken = verify("maintainer");
    pr.push(&[("price.py", "print(0)\n")]);
    pr.plan(&overtaken).gives(0, "not-due").says("not the head");
    pr.gate(&pr.pass()).gives(1, "fork");

    let (asked, repo) = (verify("maintainer"), pr.checkout(&[]));
    let plan = pr.plan_in(&repo, &asked).gives(0, "requested");
    assert_eq!((plan.output("head"), plan.output("fresh")), (pr.head(), "true".into()));
    assert_eq!(repo.git(["show", &format!("{}:price.py", pr.head())]).trim(), "print(0)");
    pr.gate_on(&asked).merging().input("record", line(&pr.pass())).gives(0, "verified");
    assert_eq!(pr.merges().len(), 1);
}

#[test]
fn dependabots_missing_key_is_explained_although_its_token_cannot_write() {
    let pr = Scene::new();
    pr.edit(|pull| pull.author = "dependabot[bot]".into());
    let run = pr
        .gate(&pr.error("no-key"))
        .env("GITHUB_TOKEN", READ_TOKEN)
        .gives(2, "no-key")
        .says("read-only");
    for text in [
        "Not verified",
        "Dependabot has its own secrets",
        &format!("/proofrun verify {}", pr.head()),
    ] {
        assert!(run.summary.contains(text), "{run}");
    }
    // A pass that cannot be written is no pass.
    pr.gate(&pr.pass())
        .env("GITHUB_TOKEN", READ_TOKEN)
        .gives(2, "gate-error")
        .says("pull-requests: write");
}

#[test]
fn a_withdrawn_acceptance_stops_passing_although_there_is_no_record() {
    for (pr, code, reason) in [(Scene::fork(""), 1, "fork"), (Scene::new(), 2, "no-record")] {
        let body = format!("/proofrun accept {} tried it by hand", pr.head());
        let event = pr.comment_event("maintainer", &body);
        pr.gate_on(&event).gives(0, "accepted");
        pr.github.state().comments.retain(|comment| comment.body != body);
        pr.gate_on(&event).gives(code, reason);
        assert_ne!(pr.state(), "success");
    }
}
