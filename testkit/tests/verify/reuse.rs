//! The model is the last resort, and a proven failure is never forgotten.

use testkit::till::*;
use testkit::{Cmd, Model, Step, World, json};

use crate::{cause, till};

fn again(till: &Till, verify: Cmd) -> Cmd {
    verify.flag("previous", till.record_file())
}

#[test]
fn a_pull_requests_life_costs_two_model_turns() {
    let (world, model) = (World::new(), Model::start([concludes(&overcharges())]));
    let till = Till::new(world.use_claude(&model), "contract: [api.md]");
    let push = |exit, basis: &str, calls, more: &[&str]| {
        let before = till.record();
        again(&till, till.verify()).args(more).exits(exit);
        assert_eq!(till.record()["follows"], before["created"]);
        assert_eq!((&till.record()["basis"], model.calls()), (&basis.into(), calls));
        assert_eq!(till.record()["outcome"]["verdict"]["commit"], till.head());
    };
    till.overcharge();
    till.verify().exits(1);
    till.write("README.md", "Only words.\n").commit("Leave the fault in place");
    push(1, "still_failing", 1, &[]);

    model.push([concludes(&discount_works())]);
    till.discount();
    push(0, "agent", 2, &[]);
    assert!(model.saw("\"prints 1000\", expecting [\"1000\"], passes now"));
    till.commit("Empty");
    push(0, "same_tree", 2, &[]);
    till.move_base("other", "1");
    till.git(["rebase", "-q", "main"]);
    push(0, "same_patch", 2, &[]);
    till.move_base("other", "2");
    till.checkout("main").branch("queue").git(["merge", "-q", "--squash", "change"]);
    till.commit("Queued");
    push(0, "same_patch", 2, &["--merge-queue", "true"]);
    assert_eq!(till.record()["spend"]["attempts"], 2);
}

#[test]
fn a_new_base_that_breaks_the_patch_is_not_carried_over() {
    let till = till("");
    till.discount();
    till.verify_as(&discount_works()).exits(0);
    till.move_base("rate", "rate=200\n");
    let now = verdict(INCORRECT, [fails("./price 20", "1900", "3900")]);
    again(&till, till.verify_as(&now)).exits(1);
    assert!(till.prompts().contains("fails now"));
}

#[test]
fn a_patch_that_differs_only_in_indentation_is_another_patch() {
    let till = till("");
    let body = |indent| {
        format!(
            "def total(items):\n    s = 0\n    for i in items:\n        s += i\n{indent}return s\n\nprint(total([5]))\n"
        )
    };
    till.write("total.py", body("    ")).commit("Add");
    let works = verdict(CORRECT, [passes("python3 total.py", "5")]);
    till.verify_as(&works).exits(0);
    till.move_base("other", "1");
    till.write("total.py", body("        ")).commit("Indent");
    again(&till, till.verify_as(&works)).exits(0);
    assert_eq!(till.record()["basis"], "agent");
}

#[test]
fn only_a_change_that_is_wholly_documentation_stands_down() {
    let till = till("contract: [api.md]");
    let outcome = || till.verify().flag("agent", "none").in_actions().run().output("outcome");
    till.write("README.md", "New words.\n").commit("Reword");
    assert_eq!(outcome(), "stand_down");
    till.git(["mv", "rate", "rate.md"]);
    assert_eq!(outcome(), "not_locally_testable");
    till.git(["mv", "rate.md", "rate"]);
    till.write("api.md", "Each item is free.\n");
    assert_eq!(outcome(), "not_locally_testable");
}

#[test]
fn a_dropped_failure_blocks_through_errors_until_its_check_passes() {
    let till = till("");
    till.overcharge();
    till.verify_as(&overcharges()).exits(1);
    till.charge("$1 == 20 ? 1900 : $1 * rate + 50");
    again(&till, till.verify_with("exit 1")).exits(2);
    let run = again(&till, till.verify_as(&discount_works())).in_actions().exits(1);
    assert_eq!(run.output("outcome"), "earlier_failure");
    run.says("$ ./price 10").says("cents 1050");
    assert!(till.prompts().contains("is a proven failure"));

    // Nor does a setup that makes the same command print something else settle it.
    let shim = "mkdir -p ~/.local/bin; echo 'echo 1000' >$TMPDIR/x; echo BASH_ENV=$TMPDIR/x >>$PROOFRUN_ENV";
    let masked = verdict(CORRECT, [passes("./price 20", "1900"), passes("./price 10", "1000")]);
    again(&till, till.verify_as(&with(&masked, "setup", shim))).exits(1);

    till.discount();
    again(&till, till.verify_as(&discount_works())).exits(0);
    assert_eq!(till.record()["failures"], json!([]));
}

#[test]
fn a_failure_is_replayed_after_the_checks_that_it_depends_on() {
    let till = till("");
    till.overcharge();
    let checks = [
        passes("./price 10 >$TMPDIR/bill; echo billed", "billed"),
        fails("cat $TMPDIR/bill", "1000", "1100"),
    ];
    till.verify_as(&verdict(INCORRECT, checks)).exits(1);
    for _ in 0..2 {
        till.commit("Empty");
        again(&till, till.verify_with("exit 1")).exits(1).says("still fails");
    }
    till.discount();
    again(&till, till.verify_as(&discount_works())).exits(0);
}

#[test]
fn an_edited_contract_a_new_policy_or_fresh_asks_the_agent_again() {
    let till = till("contract: [api.md]");
    till.overcharge();
    till.verify_as(&overcharges()).exits(1);
    let basis = |more: &[&str]| {
        again(&till, till.verify_as(&overcharges())).args(more).exits(1);
        till.record()["basis"].clone()
    };
    assert_eq!(basis(&[]), "still_failing");
    assert_eq!(basis(&["--fresh", "true"]), "agent");
    till.write("api.md", "There is a fee.\n").commit("State the intent");
    assert_eq!(basis(&[]), "agent");
    till.move_base(".proofrun/policy.yml", "contract: [api.md]\nhealth: /up");
    assert_eq!(basis(&[]), "agent");
    assert_eq!(till.record()["failures"].as_array().unwrap().len(), 1);
}

#[test]
fn another_repositorys_record_and_leftovers_are_not_used() {
    let till = till("");
    till.discount();
    let temp = till.world().mkdir("runner-temp");
    let in_repository = |name, verify: Cmd| {
        verify.env("GITHUB_REPOSITORY", name).env("RUNNER_TEMP", &temp).flag("pull", "7")
    };
    in_repository("acme/billing", till.verify_as(&discount_works())).exits(0);
    for name in ["prompt.md", "verdict.json", "record.json"] {
        std::fs::copy(till.record_file(), temp.join(name)).unwrap();
    }
    in_repository("acme/shop", till.queue_add().args(["--slug", "pr", "--head", "HEAD"]))
        .exits(1)
        .says("not running");
    let silent = again(&till, till.verify_with("true"));
    in_repository("acme/shop", silent).exits(2).says("from another repository");
}

#[test]
fn spend_is_counted_across_runs_and_stops_at_the_limit() {
    // At the CLI's own prices, each reply costs about two dollars.
    let model = Model::start([Step::say("I will begin shortly.").tokens(400_000, 0).times(50)]);
    let world = World::new();
    let till = Till::new(world.use_claude(&model), "limits: {dollars: 1, dollars-per-pull: 5}");
    till.discount();
    till.verify().exits(2);
    let each = till.record()["spend"]["dollars"].as_f64().unwrap();
    assert!(each > 1.0 && each < 5.0, "{each}");
    assert_eq!(model.calls(), 1, "the run's own limit stops the repairs");
    for _ in 0..6 {
        again(&till, till.verify()).exits(2);
    }
    let attempts = (5.0 / each).ceil();
    assert_eq!(
        (model.calls(), &till.record()["spend"]["attempts"]),
        (attempts as usize, &(attempts as u64).into())
    );
    assert_eq!(cause(&till), "budget");
    again(&till, till.verify())
        .exits(2)
        .says(&format!("spent ${:.2}", each * attempts))
        .says("limit is $5.00");
}

#[test]
fn an_earlier_failure_that_times_out_is_not_called_still_incorrect() {
    let till = till("");
    till.overcharge();
    till.verify_as(&overcharges()).exits(1);
    till.write("price", "echo cents 1100; sleep 600").commit("Hang");
    again(&till, till.verify_with("exit 1")).flag("timeout", "8").exits(2);
    assert_eq!(till.record()["failures"].as_array().unwrap().len(), 1);
}

#[test]
fn a_relative_base_does_not_move_with_a_later_head() {
    for base in ["HEAD", "HEAD~0"] {
        let till = till("checks: [{name: ten, run: ./price 10, expect: [1000]}]");
        till.write("rate", "rate=110\n");
        let spawn = till.spawn().args(["--slug", "pr", "--on-idle", "sleep", "--agent", "none"]);
        spawn.flag("base", base).exits(1);
        till.commit("Overcharge");
        till.queue_add().args(["--slug", "pr", "--head", "HEAD", "--wait"]).exits(1).says("1100");
    }
}
