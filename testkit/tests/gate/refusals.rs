//! The advice for a 403 fits the reason that GitHub gives.

use testkit::github::{Effect, Reply};
use testkit::{Run, json};

use crate::moved_base::{look_again, moved};
use crate::scene::{GateCmd, Scene};

const IP_LIST: &str = "Although you appear to have the correct authorization credentials, the `acme` \
    organization has an IP allow list enabled, and your IP address is not permitted to access this resource.";
const GRANT: &str = "give the token";

/// GitHub sends the header with its other replies too, so it says nothing of the reason.
fn forbidden(message: &str, accepted: &str) -> Reply {
    Reply::error(403, message).header("X-Accepted-GitHub-Permissions", accepted)
}

fn refused(pr: &Scene, request: &str, reply: Reply) -> Run {
    pr.github.clear_faults();
    pr.github.fault(request, 1, Effect::Refuse(reply));
    pr.gate(&pr.pass()).input("github-timeout", "30s").gives(2, "gate-error")
}

#[test]
fn each_reason_has_its_own_advice() {
    let pr = Scene::new();
    for (message, advice) in [
        (IP_LIST, "add the runner's address"),
        ("Resource protected by organization SAML enforcement.", "single sign-on"),
        ("`acme` forbids access via a personal access token (classic).", "a kind of token"),
        ("Repository was archived so is read-only.", "unarchive the repository"),
        ("Repository has been locked for migration.", "have an owner unlock it"),
        ("Unable to create comment because issue is locked.", "unlock the pull request's"),
        ("This installation has been suspended", "unsuspend the App"),
        ("Sorry. Your account was suspended.", "another account"),
        ("Actions has been disabled for this repository.", "enable Actions"),
        ("API rate limit exceeded for installation ID 1.", "re-run this job in 60 s"),
    ] {
        let run = refused(&pr, "POST /comments", forbidden(message, "pull_requests=write"));
        assert!(!run.text().contains(GRANT), "{run}");
        run.says(message).says(advice);
    }
}

#[test]
fn graphql_gives_the_same_reasons_under_the_status_200() {
    let errors = json!({"data": null, "errors": [{"type": "FORBIDDEN", "message": IP_LIST}]});
    refused(&Scene::new(), "POST /graphql", Reply::json(200, &errors))
        .says("add the runner's address");
}

#[test]
fn an_unknown_reason_is_quoted_with_no_advice() {
    let reply = forbidden("Comments are paused for the night.", "pull_requests=write");
    let run = refused(&Scene::new(), "POST /comments", reply).says("paused for the night");
    assert!(!run.text().contains("help:"), "{run}");
}

#[test]
fn a_missing_permission_is_named_as_github_lists_it_or_else_as_the_call_needs() {
    let pr = Scene::new();
    for (accepted, named) in [
        ("issues=write; pull_requests=write", "`issues: write`, or `pull-requests: write`"),
        ("pull_requests=write,contents=read", "`pull-requests: write` and `contents: read`"),
        ("allows_permissionless_access=true", "permission `pull-requests: write`"),
    ] {
        // The refused request was the last that the rate limit allowed.
        let reply = forbidden("Resource not accessible by personal access token", accepted)
            .header("x-ratelimit-remaining", "0")
            .header("x-ratelimit-reset", "9999999999");
        refused(&pr, "POST /comments", reply).says(named);
    }
}

#[test]
fn a_forks_token_is_called_read_only_only_if_that_is_the_reason() {
    let pr = Scene::fork("");
    pr.github.fault("POST /statuses/", 1, Effect::status(403, IP_LIST));
    let run = pr.gate_on(&pr.event("opened")).gives(2, "gate-error").says("the runner's address");
    assert!(!run.text().contains("read-only"), "{run}");
}

#[test]
fn a_refused_merge_has_the_advice_in_the_comment() {
    for (message, advice) in [
        (
            "refusing to allow an App to update a workflow without `workflows` permission",
            Some("workflows: write"),
        ),
        ("Repository was archived so is read-only.", Some("unarchive")),
        ("A required workflow has other plans.", None),
    ] {
        let pr = Scene::new();
        pr.github.fault("PUT /merge", 1, Effect::status(403, message));
        pr.gate(&pr.pass()).merging().gives(2, "merge-refused");
        match advice {
            Some(advice) => pr.shows(&[advice]),
            None => assert!(!pr.words().contains("permission"), "{}", pr.words()),
        }
    }
}

#[test]
fn a_replay_that_is_refused_for_another_reason_does_not_ask_for_a_permission() {
    for (status, message, advice) in [
        (403, IP_LIST, "add the runner's address"),
        (422, "Actions has been disabled for this repository.", "enable Actions"),
    ] {
        let pr = moved("", "other.py");
        pr.github.fault("POST /dispatches", 1, Effect::status(status, message));
        look_again(&pr).gives(0, "branch-updated").says(advice);
        assert!(!pr.words().contains("actions: write"), "{}", pr.words());
    }
}

#[test]
fn a_refused_fetch_has_the_advice_for_the_reason_that_git_passes_on() {
    let pr = Scene::new();
    for (message, advice) in [
        (IP_LIST, Some("add the runner's address")),
        ("Write access to repository not granted.", Some("contents: read")),
        ("Fetches are paused for the night.", None),
    ] {
        pr.github.fault(
            "GET /info/refs",
            1,
            Effect::Refuse(Reply::new(403, "text/plain", message)),
        );
        let run = pr.plan(&pr.event("opened")).exits(2).says(message);
        assert_eq!(run.text().contains("help:"), advice.is_some(), "{run}");
        run.says(advice.unwrap_or_default());
    }
}
