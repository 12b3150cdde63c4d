//! Each tree is built once, and every run starts from what the build left.

use testkit::till::*;
use testkit::{World, json};

use crate::{cause, till};

#[test]
fn a_repair_round_builds_nothing_again() {
    let world = World::new();
    let log = world.mkdir("log").join("builds");
    let count = |name| format!("echo {name} $(git log -1 --format=%s) >>{}", log.display());
    let policy = json!({
        "sandbox": {"write": [log.parent()]},
        "build": format!("{}; echo policy >~/built; sleep 600 &", count("policy")),
        "setup": "test -e ~/built",
        "checks": [{"name": "one", "run": "./price 1", "expect": ["100"]}],
    });
    let till = Till::new(&world, &policy.to_string());
    till.discount();
    let built = |check| {
        let checks = [check, passes("cat ~/built", "verdict")];
        with(
            &verdict(CORRECT, checks),
            "build",
            format!("{}; echo verdict >>~/built", count("verdict")),
        )
    };
    let (wrong, right) = (built(passes("./price 1", "100")), built(passes("./price 20", "1900")));
    let agent = format!(
        "if [ -s $PROOFRUN_MEMORY/prompts ]; then {}\nelse {}\nfi",
        answer(&right),
        answer(&wrong)
    );
    till.verify_with(&agent).exits(0).says("Sending the answer back");
    let builds = world.sh("sort log/builds").exits(0).stdout;
    let expected = "policy Change the price\npolicy Open the till\n\
        verdict Change the price\nverdict Open the till\n";
    assert_eq!(builds, expected);
    world.assert_no_processes();
}

#[test]
fn a_policy_that_passes_needs_no_build_of_the_base() {
    let till =
        till("{build: cp price built, checks: [{name: one, run: ./built 1, expect: [100]}]}");
    till.discount();
    for mode in ["true", "files"] {
        let run = till.verify().flag("agent", "none").flag("sandbox", mode).exits(0);
        run.says("the policy's build on the head").never_says("on the base");
    }
}

#[test]
fn a_builds_variables_are_kept_and_what_a_run_writes_is_not() {
    let till = till(
        "build: echo FROM_BUILD=7 >>$PROOFRUN_ENV\nchecks: [{name: signs up, run: mkdir sue}]",
    );
    till.discount();
    let checks = [passes("./price 20", "1900"), passes("mkdir sue && echo $FROM_BUILD", "7")];
    // The agent explores what its replay will have, and not what the policy's checks left.
    let agent = format!("test ! -e sue && mkdir sue && {}", answer(&verdict(CORRECT, checks)));
    till.verify_with(&agent).exits(0);
}

#[test]
fn a_build_is_the_changes_fault_only_if_it_works_on_the_base() {
    let breaks = till("build: ./price 1 | tee log");
    breaks.write("price", "echo it does not compile; exit 7").commit("Break the build");
    let run = breaks.verify_as(&discount_works()).exits(1).says("breaks the policy's build");
    run.says("it does not compile");
    assert_eq!(breaks.prompts(), "");

    let never = till("build: exit 3");
    never.discount();
    never.verify_as(&discount_works()).exits(2).never_says("incorrect");
    assert_eq!(cause(&never), "base-broken");
}

#[test]
fn a_change_that_fixes_the_build_needs_no_new_check() {
    let till = till("build: ./price 20 | grep 1900");
    till.discount();
    let unchanged = verdict(CORRECT, [passes("./price 1", "100")]);
    till.verify_as(&unchanged).exits(0).says("The change fixes the policy's build");
}

#[test]
fn a_build_must_leave_the_tracked_files_as_they_are() {
    let by_policy = till("build: echo rate=1 >rate");
    by_policy.discount();
    by_policy.verify().flag("agent", "none").exits(2).says("changed tracked files: rate");

    let by_verdict = till("");
    by_verdict.overcharge();
    let claim = verdict(CORRECT, [passes("./price 10", "1000")]);
    let repaired = with(&claim, "build", "git checkout -q main -- price");
    by_verdict.verify_as(&repaired).exits(2).says("wrote to tracked files: price");
}

#[test]
fn a_setup_that_never_returns_is_seen_and_is_told_to_use_an_ampersand() {
    let till = till("setup: echo Serving; sleep 603");
    till.discount();
    till.verify().flag("agent", "none").flag("wait", "false").exits(0);
    let log = agent_folder(till.world(), "pr").join("1.log");
    let so_far = || std::fs::read_to_string(&log).unwrap_or_default();
    testkit::eventually("the person is told", || so_far().contains("start a server with `&`"));
    assert!(so_far().contains("head │ Serving"), "{}", so_far());
    till.kill().flag("slug", "pr").exits(0);
}

#[test]
fn the_logs_of_builds_and_setups_are_kept_without_secrets() {
    let print = "printf 'key \\e[1m%s' ${KEY::9}; sleep 0.1; echo ${KEY:9}; printf unended";
    let till =
        till(&json!({"sandbox": {"env": ["KEY"]}, "build": print, "setup": "echo up"}).to_string());
    till.world().set_env("KEY", "Dummy-value-5f1c9a77");
    till.discount();
    let run = till.verify_as(&discount_works()).in_actions().exits(0).never_says("5f1c9a77");
    let log =
        |name: &str| till.world().read(format!("{}/logs/{name}.log", run.output("artifacts")));
    for name in ["head-build", "base-build"] {
        assert_eq!(log(name), "key [redacted]\nunended");
    }
    assert!(log("head-setup").starts_with("up\n"));
}
