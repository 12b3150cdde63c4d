//! From an event to what the verify job does, previews included.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::*;
use testkit::github::{GATE_TOKEN, READ_TOKEN, Token};
use testkit::http::{Response, Server};

use crate::scene::{GateCmd, POLICY, Scene};

#[test]
fn a_late_event_verifies_the_live_head_against_the_live_base() {
    let pr = Scene::new();
    pr.github.commit("release/1.0", &[("version", "1.0")]);
    pr.retarget("release/1.0");
    let (late, repo) = (pr.event("opened"), pr.checkout(&[]));
    let (head, base) = (pr.push(&[("more", "")]), pr.github.commit("release/1.0", &[("fix", "")]));
    let trusted = pr.github.commit("main", &[("news", "")]);
    pr.edit(|pull| pull.body = Some("# Steps\n::error::x\nhead=forged".into()));

    let run = pr.plan_in(&repo, &late).gives(0, "changed");
    for (name, value) in [
        ("action", "verify"),
        ("slug", "verify-4242-pr-7"),
        ("pull", "7"),
        ("head", &head),
        ("base", &base),
        ("base-branch", "release/1.0"),
        ("trusted", &trusted),
        ("fresh", "false"),
        ("force-new", "false"),
        ("merge-queue", "false"),
        ("previous", ""),
        ("preview-url", ""),
    ] {
        assert_eq!(run.output(name), value, "{name}");
    }
    assert_eq!(
        pr.world.read(run.output("prompt-file")),
        "Try fix-tax\n\n# Steps\n::error::x\nhead=forged"
    );
    repo.git(["merge-base", "--octopus", &head, &base, &trusted]);
    assert_eq!(pr.writes(), 0);
}

#[test]
fn each_event_gets_its_action() {
    let pr = Scene::new();
    let (repo, opened) = (pr.checkout(&[]), pr.event("opened"));
    let action = |event, reason| pr.plan_in(&repo, &event).gives(0, reason).output("action");
    assert_eq!(
        pr.plan_in(&repo, &pr.event("reopened")).gives(0, "changed").output("force-new"),
        "true"
    );
    assert_eq!(
        pr.plan_in(&repo, &opened).input("name", "ui").exits(0).output("slug"),
        "verify-4242-pr-7-ui"
    );
    for quiet in [
        pr.event("labeled"),
        pr.event("edited"),
        pr.event("closed"),
        pr.workflow_run_event(),
        pr.comment_event("maintainer", "Nice"),
    ] {
        assert_eq!(action(quiet, "not-due"), "skip");
    }
    pr.edit(|pull| pull.draft = true);
    assert_eq!(action(opened.clone(), "draft"), "skip");
    assert_eq!(
        action(
            pr.comment_event("maintainer", &format!("/proofrun verify {}", pr.head())),
            "requested"
        ),
        "verify"
    );

    pr.edit(|pull| pull.draft = false);
    pr.github.commit("main", &[(POLICY, "chekcs: []")]);
    assert_eq!(pr.plan_in(&repo, &opened).exits(2).says("chekcs").output("action"), "");
    pr.edit(|pull| pull.closed = true);
    assert_eq!(action(pr.event("closed"), "closed"), "kill");
}

#[test]
fn a_shallow_clone_is_deepened_and_the_token_is_left_nowhere() {
    let pr = Scene::new();
    (0..3).for_each(|n| drop(pr.github.commit("main", &[("news", &n.to_string())])));
    let repo = pr.checkout(&["--depth=1"]);
    let header = format!("http.{}/.extraheader", pr.github.api_url());
    repo.git(["config", &header, "Authorization: Basic c3RhbGU="]);
    let (config, calls) = (repo.read(".git/config"), pr.world.path("git-calls"));
    let real = testkit::tools::path("git");
    pr.world.script(
        "bin/git",
        &format!("echo \"$@\" >>{}\nexec {} \"$@\"", calls.display(), real.display()),
    );

    let run = pr.plan_in(&repo, &pr.event("opened")).gives(0, "changed");
    repo.git(["merge-base", &pr.head(), &pr.base()]);
    assert_eq!(repo.read(".git/config"), config);
    let seen = format!("{}{run}", pr.world.read(calls));
    assert!(seen.contains("--unshallow"));
    assert!(
        !seen.contains(READ_TOKEN)
            && !seen.contains(&BASE64_STANDARD.encode(format!("x-access-token:{READ_TOKEN}")))
    );
}

#[test]
fn scratch_files_go_in_a_fresh_private_folder() {
    let pr = Scene::new();
    let temp = pr.world.mkdir("runner-temp");
    let mut foreign = pr.pass();
    foreign["subject"]["repository"] = "acme/billing".into();
    pr.world.write(temp.join("previous.json"), foreign.to_string());
    let runs = [0, 1].map(|_| pr.plan(&pr.event("opened")).env("RUNNER_TEMP", &temp).exits(0));
    let [first, second] = runs
        .each_ref()
        .map(|run| Path::new(&run.output("prompt-file")).parent().unwrap().to_owned());
    assert!(first != second && first.starts_with(&temp) && runs[0].output("previous").is_empty());
    assert_eq!(first.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_gate_with_its_own_account_is_named_to_the_plan() {
    let pr = Scene::new();
    pr.github.state().tokens.get_mut(GATE_TOKEN).unwrap().login = "gatekeeper[bot]".into();
    pr.gate(&pr.fail()).gives(1, "incorrect");
    assert_eq!(pr.plan(&pr.event("opened")).exits(0).output("previous"), "");
    assert_ne!(
        pr.plan(&pr.event("opened"))
            .input("comment-author", "gatekeeper[bot]")
            .exits(0)
            .output("previous"),
        ""
    );
}

/// A preview that is ready from its third request, and how many it has had.
fn starting_preview() -> (Server, Arc<AtomicUsize>) {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&asked);
    let server = Server::start(move |request| {
        let ready = count.fetch_add(1, Ordering::SeqCst) >= 2
            && request.path == "/ready"
            && request.token().is_empty();
        Some(Response::new(if ready { 200 } else { 503 }, "text/plain", ""))
    });
    (server, asked)
}

#[test]
fn verification_starts_when_the_preview_answers_and_a_stand_down_does_not_wait() {
    let (preview, asked) = starting_preview();
    let pr = Scene::with("health: /ready", &[("README.md", "Better\n")]);
    let plan = || pr.plan(&pr.event("opened")).input("preview-url", format!("{}/", preview.url()));
    assert_eq!(
        (plan().gives(0, "changed").output("preview-url").as_str(), asked.load(Ordering::SeqCst)),
        ("", 0)
    );

    pr.push(&[("price.py", "")]);
    let late = plan()
        .input("preview-timeout", "0s")
        .exits(2)
        .says("/ready answers 503")
        .says("preview-timeout");
    assert_eq!(late.output("action"), "");
    assert_eq!(
        (plan().gives(0, "changed").output("preview-url"), asked.load(Ordering::SeqCst)),
        (preview.url(), 3)
    );
    for bad in ["localhost:80", "ftp://127.0.0.1", "http://user:secret@127.0.0.1"] {
        plan().input("preview-url", bad).exits(2).says("--preview-url").never_says("secret");
    }
}

#[test]
fn a_deployment_is_waited_for_and_must_be_this_heads() {
    let (preview, _) = starting_preview();
    let pr = Scene::with_policy("health: /ready");
    pr.deploy("preview", "success", &format!("{}/older", preview.url()));
    pr.push(&[("more", "")]);
    let plan = || {
        pr.plan(&pr.event("opened"))
            .input("preview-url", "Deployment")
            .input("preview-environment", "preview")
    };
    plan().exits(2).says("deployments: read");

    let reader = Token::new(
        testkit::github::BOT,
        "contents:read pull-requests:read statuses:read deployments:read",
    );
    pr.github.state().tokens.insert(READ_TOKEN.into(), reader);
    let waiting = plan().start();
    waiting.until_it_says("has no deployment");
    pr.deploy("preview", "success", &preview.url());
    pr.deploy("docs", "failure", "");
    assert_eq!(waiting.wait().exits(0).output("preview-url"), preview.url());

    pr.deploy("preview", "failure", "");
    plan().exits(2).says("failed");
}
