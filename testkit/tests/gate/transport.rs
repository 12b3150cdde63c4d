//! The order of writes, rate limits, redirects and Enterprise Server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use testkit::github::{Effect, Exchange, MERGE_TOKEN, Reply};
use testkit::http::Server;
use testkit::json;

use crate::scene::{GateCmd, Scene};

/// The gate's writes, and its reads of the statuses, in order.
fn steps(pr: &Scene) -> Vec<&'static str> {
    let names = [
        ("GET /statuses", "read"),
        ("POST /statuses/", "status"),
        ("* /comments/", "comment"),
        ("POST /comments", "comment"),
        ("PUT /merge", "merge"),
    ];
    let log = pr.github.take_log();
    let name = |sent: &Exchange| Some(names.iter().find(|it| sent.request.matches(it.0))?.1);
    let mut steps: Vec<_> = log.iter().filter_map(name).collect();
    steps.dedup();
    steps
}

#[test]
fn a_block_sets_its_status_first_and_a_pass_last_and_is_read_back_before_the_merge() {
    let pr = Scene::new();
    pr.github.state().rules.required = vec!["proofrun".into(), "test".into()];
    pr.gate(&pr.fail()).merging().gives(1, "incorrect");
    assert_eq!(steps(&pr), ["read", "status", "comment", "read"]);
    pr.push(&[("price.py", "print(102)\n")]);
    pr.run_workflow("ci.yml", &[("test", Some("success"))]);
    pr.gate(&pr.pass()).merging().gives(0, "verified");
    assert_eq!(steps(&pr), ["read", "comment", "status", "read", "comment", "merge"]);
}

#[test]
fn what_cannot_have_changed_is_asked_for_once() {
    let count = |pr: &Scene| {
        let log = pr.github.take_log();
        let of = |pattern| log.iter().filter(|sent| sent.request.matches(pattern)).count();
        (log.len(), of("GET /statuses"), of("GET /files"), of("GET /compare/"))
    };
    // Two readings of 11 requests each, the files, and the comment and the status.
    let reported = 2 * 11 + 1 + 2;
    let pr = Scene::with_policy("base: true");
    pr.gate(&pr.pass()).merging().gives(0, "verified");
    // The lock, the note, the base's tip, the merge and the unlock.
    assert_eq!(count(&pr), (reported + 5, 2, 1, 0));

    let pr = Scene::with_policy("base: true");
    let record = pr.pass();
    pr.allow_replays();
    pr.github.commit("main", &[("other.py", "")]);
    pr.gate(&record).replaying().gives(0, "replaying");
    // The comparison, the dispatch, its note and its run.
    assert_eq!(count(&pr), (reported + 4, 2, 1, 1));
}

#[test]
fn a_failure_that_is_reported_while_a_pass_is_being_written_stops_the_merge() {
    let pr = Scene::new();
    let (older, newer, racer) = (pr.pass(), pr.fail(), pr.clone());
    let race = move || drop(racer.gate(&newer).gives(1, "incorrect"));
    pr.github.fault("POST /statuses/", 1, Effect::before(race));
    pr.gate(&older).merging().gives(1, "incorrect");
    pr.github.clear_faults();
    assert_eq!((pr.state().as_str(), pr.github.count("PUT /merge")), ("failure", 0));
}

#[test]
fn a_rate_limit_is_waited_out_as_told() {
    let pr = Scene::new();
    pr.github.fault("POST /comments", 1, Effect::secondary_limit(2));
    pr.gate(&pr.pass()).gives(0, "verified");
    let mut posts =
        pr.github.take_log().into_iter().filter(|sent| sent.request.matches("POST /comments"));
    let (limited, again) = (posts.next().unwrap(), posts.next().unwrap());
    assert!(again.started - limited.finished >= Duration::from_secs(2));
    assert_eq!(pr.comments().len(), 1);
}

#[test]
fn graphqls_rate_limit_is_waited_out_although_its_status_is_200() {
    let pr = Scene::new();
    let spent = json!({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]});
    let spent = Reply::json(200, &spent)
        .header("x-ratelimit-remaining", "0")
        .header("x-ratelimit-reset", "1");
    pr.github.fault("POST /graphql", 1, Effect::Refuse(spent));
    pr.gate(&pr.pass()).gives(0, "verified").says("trying again");
}

#[test]
fn a_wait_past_the_deadline_or_a_missing_permission_fails_at_once_and_a_rerun_recovers() {
    let spent = Reply::error(403, "API rate limit exceeded")
        .header("x-ratelimit-remaining", "0")
        .header("x-ratelimit-reset", "9999999999");
    for (effect, help) in [
        (Effect::secondary_limit(3600), "needs no model"),
        (Effect::Refuse(spent), "needs no model"),
        (Effect::status(403, "Resource not accessible by integration"), "pull-requests: write"),
    ] {
        let pr = Scene::new();
        let record = pr.pass();
        pr.github.fault("POST /comments", 1, effect);
        let run = pr.gate(&record).merging().gives(2, "gate-error").says(help);
        assert!(run.summary.contains("Confirmed correct") && pr.merges().is_empty());
        assert_eq!(pr.github.count("POST /comments"), 1);
        assert_eq!(pr.gate(&record).merging().exits(0).output("merged"), "true");
    }
}

#[test]
fn retries_are_bounded_and_an_unread_policy_is_not_the_default_one() {
    let pr = Scene::new();
    pr.github.fault(
        "GET /contents/",
        usize::MAX,
        Effect::Refuse(Reply::error(503, "Unavailable").header("Retry-After", "0")),
    );
    pr.gate(&pr.pass()).gives(2, "gate-error").says("503");
    assert_eq!((pr.github.count("GET /contents/"), pr.writes()), (5, 0));
}

#[test]
fn a_reply_that_does_not_name_the_tokens_owner_does_not_hide_the_stored_failure() {
    let pr = Scene::new();
    pr.gate(&pr.fail()).gives(1, "incorrect");
    pr.github.fault("POST /graphql", 1, Effect::Refuse(Reply::json(200, &json!({"data": {}}))));
    pr.gate(&pr.pass()).gives(2, "gate-error").says("whose token");
    assert_eq!((pr.state().as_str(), pr.comments().len()), ("failure", 1));
}

#[test]
fn a_github_that_never_answers_meets_the_deadline() {
    let pr = Scene::new();
    pr.github.state().delay = Duration::from_secs(3600);
    pr.gate(&pr.pass()).input("github-timeout", "300ms").gives(2, "gate-error").says("timeout");
}

#[test]
fn a_renamed_repository_is_followed_for_reads_and_writes() {
    let pr = Scene::new();
    let mut record = pr.pass();
    record["subject"]["repository"] = "acme/store".into();
    pr.github.state().repository = "acme/store".into();
    pr.gate(&record).merging().gives(0, "verified");
    assert_eq!((pr.state().as_str(), pr.comments().len(), pr.merges().len()), ("success", 1, 1));
}

#[test]
fn enterprise_server_keeps_its_prefix_and_the_token_goes_to_no_other_host() {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&asked);
    let elsewhere = Server::start(move |_| {
        Some(Reply::error(404, &count.fetch_add(1, Ordering::SeqCst).to_string()))
    });
    let pr = Scene::new();
    pr.github.state().enterprise = true;

    pr.github.fault(
        "GET /files",
        1,
        Effect::Refuse(Reply::error(301, "Moved").header("Location", &elsewhere.url())),
    );
    pr.gate(&pr.pass()).gives(2, "gate-error").says("another host");
    pr.gate(&pr.fail())
        .env("GITHUB_GRAPHQL_URL", format!("{}/graphql", elsewhere.url()))
        .gives(1, "incorrect");
    pr.gate(&pr.pass()).merging().input("github-api-version", "2026-03-10").gives(0, "verified");

    let log = pr.github.take_log();
    assert!(log.iter().all(|sent| sent.request.path.starts_with("/api/v3/repos/")
        || sent.request.path == "/api/graphql"));
    let merges: Vec<_> = log
        .iter()
        .map(|sent| &sent.request)
        .filter(|request| request.token() == MERGE_TOKEN && request.method == "PUT")
        .collect();
    assert!(merges.len() == 1 && merges[0].header("x-github-api-version") == "2026-03-10");
    assert_eq!(asked.load(Ordering::SeqCst), 0);
}

#[test]
fn the_github_cli_can_page_through_the_fake() {
    let pr = Scene::new();
    (0..70).for_each(|n| drop(pr.say("author", &format!("Remark {n}"))));
    let url = format!("{}/repos/acme/shop/issues/7/comments", pr.github.api_url());
    let gh =
        pr.world.add_tool("gh").command("gh").args(["api", "--paginate", &url, "--jq", ".[].body"]);
    let gh = gh.flag("header", format!("Authorization: Bearer {MERGE_TOKEN}")).envs([
        ("GH_TOKEN", "dummy"),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("DO_NOT_TRACK", "1"),
    ]);
    assert_eq!(gh.exits(0).stdout.lines().count(), 70);
}
