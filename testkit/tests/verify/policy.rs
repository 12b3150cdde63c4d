//! The policy's own checks: a wrong change, a flake and a broken setup are three different things.

use testkit::World;
use testkit::till::*;

use crate::{cause, till};

const CHECKED: &str = "checks: [{name: ten, run: ./price 10, expect: [1000]}]\n";

#[test]
fn a_failing_policy_check_condemns_the_change_whatever_an_agent_would_say() {
    let till = till(CHECKED);
    till.overcharge();
    till.verify_as(&discount_works()).exits(1).says("failed twice").says("(regression, policy)");
    assert_eq!(till.prompts(), "");
}

#[test]
fn a_change_cannot_rewrite_the_policy_that_it_is_verified_under() {
    let till = till(CHECKED);
    till.write(".proofrun/policy.yml", "skip: ['**']\nprotected: []\n");
    till.overcharge();
    till.verify().flag("agent", "none").exits(1).says("check \"ten\" fails on this change");
}

#[test]
fn in_a_workflow_the_policy_is_the_default_branchs_whatever_the_base() {
    let till = till(CHECKED);
    till.branch("lax").write(".proofrun/policy.yml", "skip: ['**']\n").commit("Relax");
    let head = till.branch("topic").write("rate", "rate=110\n").commit("Overcharge");
    till.git(["update-ref", "refs/remotes/origin/lax", "lax"]);
    let event = testkit::json!({
        "repository": {"default_branch": "main"},
        "pull_request": {"number": 7, "head": {"sha": head}, "base": {"ref": "lax"}},
    });
    let spawn = till.spawn().flag("agent", "none").flag("record-file", till.record_file());
    let spawn = spawn.env("GITHUB_EVENT_PATH", till.world().write("event.json", event.to_string()));
    spawn.env("GITHUB_REPOSITORY", "acme/shop").exits(1).says("cents 1100");
    let subject = &till.record()["subject"];
    assert_eq!((&subject["pull"], &subject["base_branch"]), (&7.into(), &"lax".into()));
    assert_eq!(subject["base"], till.rev("lax"));
}

#[test]
fn a_change_that_would_break_the_policy_is_told_so() {
    let till = till(CHECKED);
    till.write(".proofrun/policy.yml", "chekcs: []\n").commit("Mistype");
    till.verify()
        .flag("agent", "none")
        .exits(1)
        .says("would break the policy")
        .says("did you mean `checks`");
    till.git(["mv", ".proofrun/policy.yml", ".proofrun/policy.yaml"]);
    till.verify().flag("agent", "none").exits(1).says("rename it to .proofrun/policy.yml");
}

#[test]
fn a_setup_is_the_changes_fault_only_if_it_works_on_the_base() {
    let builds = till("setup: |\n  ./price 1\n  echo ready");
    builds.write("price", "echo syntax error; exit 7").commit("Break the build");
    builds
        .verify()
        .flag("agent", "none")
        .exits(1)
        .says("the policy's setup works")
        .says("syntax error");

    let never = till("setup: absent-tool");
    never.discount();
    never.verify().flag("agent", "none").exits(2).says("absent-tool: command not found");
    assert_eq!(cause(&never), "base-broken");
}

#[test]
fn a_setup_may_rewrite_a_tracked_file_but_not_alter_it() {
    let same = till(&format!("setup: echo rate=100 >rate\n{CHECKED}"));
    same.discount();
    same.verify_as(&discount_works()).exits(0);
    same.write("rate", "rate=110\n").commit("Overcharge");
    let run = same.verify_as(&discount_works()).exits(2);
    run.says("changed tracked files: rate").says("under $HOME").says("git rm --cached");
}

#[test]
fn with_no_agent_a_pass_needs_a_check_that_runs_the_software() {
    for (policy, exit) in [("", 1), ("checks: [{name: a, run: echo hi}]", 1), (CHECKED, 0)] {
        let till = till(policy);
        till.discount();
        till.verify().flag("agent", "none").exits(exit).says("No agent was asked");
    }
}

#[test]
fn each_run_has_its_own_ports_id_and_variables_and_is_torn_down() {
    let world = World::new();
    let log = world.mkdir("log");
    let policy = format!(
        "sandbox: {{write: [{0}]}}
setup: |
  sleep 600 &
  printf 'SERVER=%s\\nTEXT<<END\\na\\nb\\nEND\\n' $! >>$PROOFRUN_ENV
teardown: kill $SERVER && echo $PROOFRUN_RUN_ID $PORT $PORT2 >>{0}/runs",
        log.display()
    );
    let till = Till::new(&world, &policy);
    till.discount();
    let checks = [passes("./price 20", "1900"), passes("echo $TEXT", "a b")];
    till.verify_as(&verdict(CORRECT, checks)).exits(0).never_says("teardown");
    let runs = world.read("log/runs");
    let ids: std::collections::HashSet<_> =
        runs.lines().map(|line| line.split(' ').next()).collect();
    assert_eq!(
        ids.len(),
        8,
        "the policy's run, the agent's, the base between three of the head, and the probed tree: {runs}"
    );
    assert!(
        runs.lines()
            .all(|line| matches!(line.split(' ').collect::<Vec<_>>()[..], [_, a, b] if a != b))
    );
}

#[test]
fn a_conflict_is_no_verdict() {
    let till = till(CHECKED);
    till.write("rate", "rate=90\n").commit("Lower");
    till.move_base("rate", "rate=100 # fixed\n");
    till.verify().flag("agent", "none").exits(2).says("conflicts with its base in rate");
    assert_eq!(cause(&till), "conflict");
}

#[test]
fn the_example_passes_a_feature_and_blocks_a_rename_in_a_real_browser() {
    let world = World::new();
    world.add_browser();
    let shop = world.example("shop");
    shop.change("shop-discount");
    let run = shop.spawn().flag("agent", "none").in_actions().exits(0);
    let saved = format!("{}/head/policy/order.png", run.output("artifacts"));
    assert!(std::fs::read(saved).unwrap().starts_with(b"\x89PNG"));
    shop.checkout("main").change("shop-rename-fields");
    shop.spawn().flag("agent", "none").exits(1).says("✓ unit tests").says("Total: $NaN");
    world.assert_no_processes();
}

#[test]
fn a_check_is_not_evidence_for_being_slow_in_the_control() {
    let slow = till("checks: [{name: waits, run: sleep 2.5}]");
    slow.overcharge();
    slow.verify().flag("agent", "none").exits(1).says("proves nothing");

    // Nor for being cut short there by the run's own limit.
    slow.verify().args(["--agent", "none", "--timeout", "4"]).exits(2);
    assert_eq!(cause(&slow), "timeout");
}

#[test]
fn a_check_that_this_machine_cannot_run_is_not_the_changes_fault() {
    let verify = |till: &Till| till.verify().flag("agent", "none");
    let tool = till("checks: [{name: unit, run: absent-tool}]");
    tool.discount();
    verify(&tool).exits(2).says("absent-tool: command not found").never_says("incorrect");

    let library = till("checks: [{name: unit, run: cat library/rate}]");
    let link = format!("160000,{},library", library.head());
    library.checkout("main").git(["update-index", "--add", "--cacheinfo", &link]);
    library.sh("mkdir library; git commit -qm Link; git checkout -qB change").exits(0);
    library.discount();
    verify(&library).exits(2).says("submodules: recursive").never_says("incorrect");

    let world = World::new();
    let absent = world.path("absent").display().to_string();
    let policy =
        format!("sandbox: {{write: [{absent}]}}\nchecks: [{{name: a, run: mkdir {absent}}}]");
    let folder = Till::new(&world, &policy);
    folder.discount();
    verify(&folder).run().says("which does not exist here").never_says("incorrect");

    let removed = till(CHECKED);
    removed.remove("price").commit("Remove the program");
    verify(&removed).exits(1).says("(regression, policy)");
}

#[test]
fn a_pattern_that_tries_to_exclude_is_refused_rather_than_ignored() {
    let till = till("skip: ['**/*.md', '!api.md']");
    till.write("api.md", "Each item is free.\n");
    till.verify().flag("agent", "none").exits(2).says("\"!api.md\" cannot exclude paths");
}
