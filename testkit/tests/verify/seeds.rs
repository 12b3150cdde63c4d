//! `seed` and `$PROOFRUN_DATA`, with plain files: where seeds run, in what order and how often.

use testkit::till::*;
use testkit::{Cmd, Run, Step, Value, json};

use crate::steadiness::counting;
use crate::vendors::scene;
use crate::{cause, till};

const POLICY: &str = ".proofrun/policy.yml";
/// The base charges 2000 for this order, and the discount makes that 1900.
const SEED: &str = "seed: ./price 20 >$PROOFRUN_DATA/order\n";
const SHOW: &str = "./price 1 && cat $PROOFRUN_DATA/order";

fn alone(till: &Till) -> Cmd {
    till.verify().flag("agent", "none")
}

fn checking(scripts: &str, run: &str, expect: &str) -> String {
    format!("{scripts}checks: {}\n", json!([{"name": "order", "run": run, "expect": [expect]}]))
}

/// How often the base and the head were seeded.
fn seedings(run: &Run) -> [usize; 2] {
    ["base", "head"].map(|side| run.text().matches(&format!("Seeding on the {side}.")).count())
}

/// A verdict on the discount, whose check also reads the seed's order.
fn reading(expect: &str) -> Value {
    let check = passes("./price 20 && cat $PROOFRUN_DATA/order", "1900");
    verdict(CORRECT, [with(&check, "expect", json!(["1900", expect]))])
}

#[test]
fn every_run_has_its_own_copy_of_the_bases_files_at_the_same_path() {
    let scripts = "build: touch $PROOFRUN_DATA/built
setup: test ! -e $PROOFRUN_DATA/built && test ! -e $PROOFRUN_DATA/used
seed: |
  ./price 20 >$PROOFRUN_DATA/order && cd $PROOFRUN_DATA && pwd >path
  mkdir -m 750 inner && install -m 400 order inner/secret && ln -s $PWD/order link
";
    let check = "./price 1 && cd $PROOFRUN_DATA && [ $(cat path) = $PWD ] && [ -O inner/secret ] && \
        touch used && echo $(cat link) $(stat -c %a . inner inner/secret)";
    for mode in ["true", "files", "false"] {
        let policy = checking(scripts, check, "cents 2000 700 750 400");
        let till = till(&policy);
        till.rebase_on(".proofrun/checks/again.yml", &checking("paths: [price]\n", check, "2000"));
        till.discount();
        let run = alone(&till).flag("sandbox", mode).exits(0).says("2 checks passed");
        assert_eq!(seedings(&run), [1, 0], "{mode}");
        assert_eq!(run.text().matches("without the seed's data").count(), 1, "{mode}");
    }
}

#[test]
fn the_teardown_runs_and_then_servers_have_time_to_write_what_they_hold() {
    let scripts = r#"setup: |
  (trap 'sleep 0.5; echo stopped >>$PROOFRUN_DATA/log; exit' TERM; touch ready
   while :; do sleep 0.05; done) >/dev/null 2>&1 &
  until [ -e ready ]; do sleep 0.01; done
seed: echo seeded >>$PROOFRUN_DATA/log
teardown: echo down >>$PROOFRUN_DATA/log
"#;
    for mode in ["true", "files"] {
        let check = "./price 1 && echo $(cat $PROOFRUN_DATA/log)";
        let till = till(&checking(scripts, check, "seeded down stopped"));
        till.discount();
        alone(&till).flag("sandbox", mode).exits(0).never_says("SIGTERM");
        till.world().assert_no_processes();
    }
}

#[test]
#[ignore = "waits half a minute for a server that does not stop"]
fn a_server_that_ignores_sigterm_is_killed_and_the_report_says_so() {
    let scripts = format!("setup: trap '' TERM; sleep 600 >/dev/null 2>&1 &\n{SEED}");
    let till = till(&checking(&scripts, SHOW, "2000"));
    till.discount();
    alone(&till).exits(0).says("was killed 30 s after SIGTERM");
    till.world().assert_no_processes();
}

#[test]
fn seeds_follow_each_other_as_setups_do() {
    let say = |word: &str| format!("echo {word}$(cat started) >>$PROOFRUN_DATA/order");
    let policy = json!({
        "setup": "printf A >>started", "seed": say("policy-"),
        "projects": {"till": {"paths": ["price"], "setup": "printf B >>started", "seed": say("project-")}},
    });
    let till = till(&policy.to_string());
    let check = "./price 1 && echo $(cat $PROOFRUN_DATA/order).";
    let kept = json!({
        "paths": ["price"], "projects": ["till"], "setup": "printf C >>started", "seed": say("kept-"),
        "checks": [{"name": "order", "run": check, "expect": ["policy-A project-AB kept-ABC."]}],
    });
    till.rebase_on(".proofrun/checks/order.yml", &kept.to_string());
    till.discount();
    assert_eq!(seedings(&alone(&till).exits(0)), [3, 0]);

    let checks = [passes("./price 20", "1900"), passes(check, "policy-A project-AB verdict-ABD.")];
    let given = with(&verdict(CORRECT, checks), "setup", "printf D >>started");
    till.verify_as(&with(&given, "seed", say("verdict-"))).exits(0);
}

#[test]
fn a_seed_that_fails_on_both_sides_blames_nobody() {
    let till = till(&checking("seed: echo no such table; exit 3\n", SHOW, "2000"));
    till.discount();
    let run = alone(&till).exits(2).says("the policy's seed does not pass on the base either");
    assert_eq!(seedings(&run.says("no such table")), [1, 1]);
    assert_eq!(cause(&till), "base-broken");
}

#[test]
fn a_seed_that_leaves_the_folder_unchanged_or_too_large_is_an_error() {
    let setup = "setup: echo 1 >$PROOFRUN_DATA/order\n";
    for (scripts, said) in [
        ("seed: echo 2 >~/order\n", "left $PROOFRUN_DATA unchanged"),
        ("base: false\nseed: cat $PROOFRUN_DATA/order\n", "left $PROOFRUN_DATA unchanged"),
        ("seed: rm $PROOFRUN_DATA/order\n", "unchanged or empty"),
        ("seed: truncate -s 2147483649 $PROOFRUN_DATA/order\n", "limit of 2147483648 bytes"),
    ] {
        let till = till(&checking(&format!("{setup}{scripts}"), SHOW, "cents"));
        till.discount();
        alone(&till).exits(2).says(said);
        assert_eq!(cause(&till), "setup", "{scripts}");
    }
    for seed in ["echo 2 >$PROOFRUN_DATA/order", "truncate -s 2147483648 $PROOFRUN_DATA/order"] {
        let till = till(&checking(&format!("{setup}seed: {seed}\n"), "./price 1", "100"));
        till.discount();
        alone(&till).exits(0);
    }
}

#[test]
fn a_seed_that_never_ends_is_a_time_out() {
    let till = till(&checking("seed: sleep 600\n", SHOW, "2000"));
    till.discount();
    let run = alone(&till).flag("timeout", "10").exits(2).says("the policy's seed timed out");
    assert_eq!((cause(&till), seedings(&run)), (json!("timeout"), [1, 0]));
}

#[test]
fn a_setup_that_cannot_start_on_existing_data_blames_nobody() {
    let till = till(&checking(&format!("setup: mkdir $PROOFRUN_DATA/db\n{SEED}"), SHOW, "2000"));
    till.discount();
    alone(&till).exits(2).says("started with the seed's data");
    assert_eq!(cause(&till), "base-broken");
}

#[test]
fn with_no_base_that_works_the_head_is_seeded_and_the_report_says_so() {
    let needs_discount = "./price 20 | grep 1900";
    for (scripts, why) in [
        (format!("base: false\n{SEED}"), "the policy says `base: false`"),
        (format!("build: {needs_discount}\n{SEED}"), "the policy's build fails on the base"),
        (format!("setup: {needs_discount}\n{SEED}"), "the policy's setup fails on the base"),
        (
            format!("seed: {needs_discount} >$PROOFRUN_DATA/order\n"),
            "the policy's seed fails on the base",
        ),
    ] {
        let till = till(&checking(&scripts, SHOW, "1900"));
        till.discount();
        let own = with(&reading("own"), "seed", "echo own >>$PROOFRUN_DATA/order");
        till.verify_as(&with(&own, "build", "touch built")).exits(0);
        let notes = till.record()["notes"].to_string();
        assert!(notes.contains(&format!("The seed ran on the head, because {why}.")), "{notes}");
    }
}

#[test]
#[ignore = "waits half a minute for setups that hang"]
fn a_base_whose_server_never_starts_is_no_base_that_works() {
    let setup = "setup: until ./price 20 | grep 1900; do sleep 0.1; done\n";
    let till = till(&checking(&format!("{setup}{SEED}"), SHOW, "1900"));
    till.discount();
    alone(&till).flag("timeout", "50").exits(0).says("the policy's setup fails on the base");
}

#[test]
#[ignore = "waits half a minute for setups that hang"]
fn a_server_that_never_starts_on_the_bases_data_is_the_changes_fault() {
    let setup = "setup: |
  order=$PROOFRUN_DATA/order
  until [ ! -e $order ] || ./price 20 | cmp -s $order; do sleep 0.1; done
";
    let till = till(&checking(&format!("{setup}{SEED}"), SHOW, "cents"));
    till.discount();
    alone(&till).exits(1).says("The setup has stalled").says("which works on the base");
}

#[test]
fn a_base_that_fails_once_is_still_the_one_that_is_seeded() {
    let seed = "seed: test $(./count) != 1 && ./price 20 >$PROOFRUN_DATA/order\n";
    let till = counting(&checking(seed, SHOW, "2000"));
    till.discount();
    assert_eq!(seedings(&alone(&till).exits(0).never_says("seed ran on the head")), [2, 1]);
}

#[test]
fn with_no_base_a_change_that_breaks_the_seed_is_blamed() {
    let till = till(&checking(&format!("base: false\n{SEED}"), SHOW, "cents"));
    till.write("price", "exit 1\n").commit("Break the till");
    let run = alone(&till).exits(1).says("The policy's seed failed twice.");
    assert!(seedings(&run)[1] >= 2);
}

#[test]
fn a_verdict_cannot_rest_on_an_id_that_its_agent_has_seen() {
    let seed = "seed: (./price 20; echo id-$PROOFRUN_RUN_ID) >$PROOFRUN_DATA/order\n";
    let (till, model) = scene("claude", seed, []);
    let head = till.head();
    let tries = move |expect: &str| {
        Step::tool("mcp__proofrun__try", with(&reading(expect), "commit", head.clone()))
    };
    let with_last_id = || {
        let tries = tries.clone();
        Step::computed(move |call| tries(&call.latest().rsplit_once("id-").unwrap().1[..15]))
    };
    let whole_id = |step: usize| {
        let text = model.requests()[step].latest();
        text.rsplit_once("id-").unwrap().1[..15].to_owned()
    };
    model.push([
        Step::run_with(json!({"command": "cat $PROOFRUN_DATA/order", "on": "both"})),
        with_last_id(),
        with_last_id(),
        tries("2000"),
        Step::result(json!({"from_try": true})),
    ]);
    let run = till.verify().exits(0);
    let calls = model.requests();
    assert!(calls[0].text().contains("Its `seed` has made the data"));
    assert!(calls[1].latest().contains("Both gave this"), "{}", calls[1].latest());
    assert!(calls[2..4].iter().all(|call| call.latest().contains("This would be refused")));
    assert!(whole_id(1) != whole_id(2) && whole_id(2) != whole_id(3));
    assert_eq!(seedings(&run), [4, 0]);
}

#[test]
fn the_probed_tree_and_the_control_have_the_data_too() {
    let till = till(SEED);
    let program = "import os\nprint(open(os.environ['PROOFRUN_DATA'] + '/order').read())\n";
    till.rebase_on("orders.py", program);
    till.replace("orders.py", "print(", "print('Order:', ").commit("Label the order");
    let checks = [
        passes("python3 orders.py", "Order: cents 2000"),
        passes("cat $PROOFRUN_DATA/order", "2000"),
    ];
    let run = till.verify_as(&verdict(CORRECT, checks)).exits(0).says("Ran 1 of 1");
    assert_eq!(seedings(&run), [2, 0]);
    let record = till.record();
    assert_eq!([0, 1].map(|it| record["results"][it]["hollow"] == true), [false, true]);
}

#[test]
fn a_verdicts_seed_must_work_on_the_base_and_leave_something() {
    let till = till("");
    till.discount();
    for (seed, said) in [
        ("./price 20 | grep 1900 >$PROOFRUN_DATA/order", "It runs on the base"),
        ("true", "The seed left $PROOFRUN_DATA unchanged"),
    ] {
        let run = till.verify_as(&with(&reading("cents"), "seed", seed)).exits(2);
        assert_eq!(seedings(&run)[1], 0);
        assert!(till.prompts().contains(said), "{}", till.prompts());
    }
}

#[test]
fn the_report_shows_a_setup_that_failed_on_a_drafts_data() {
    let order = "$PROOFRUN_DATA/order";
    let setup = format!("setup: test ! -e {order} || ./price 20 | diff {order} -");
    let (till, model) = scene("claude", &setup, []);
    let draft = with(&discount_works(), "seed", format!("./price 20 >{order}"));
    model.push([
        Step::tool("mcp__proofrun__try", with(&draft, "commit", till.head())),
        concludes(&discount_works()),
    ]);
    till.verify().exits(0).says("the policy's setup failed on the head, and worked on the base");
    assert!(model.requests()[1].latest().contains("so this may be a fault"));
}

#[test]
fn a_fault_that_needs_a_verdicts_data_is_carried_replayed_and_kept() {
    let till = till("");
    till.rebase_on("total", "echo total $(cut -d' ' -f2 $PROOFRUN_DATA/order)\n");
    till.replace("price", "cents $cents", "cents:$cents").replace("total", "-d' '", "-d:");
    till.commit("Store orders in another way");
    let seed = "./price 20 >$PROOFRUN_DATA/order";
    let wrong = verdict(INCORRECT, [fails("bash total", "total 2000", "total cents")]);
    till.verify_as(&with(&wrong, "seed", seed)).exits(1).says("the verdict's seed");
    assert_eq!(till.record()["failures"][0]["seed"], seed);

    till.write("other", "").commit("Change something else");
    till.verify_again_with_no_answer().exits(1).says("total cents");
    let with_record = |job: &str| till.spawn().arg(job).flag("record-file", till.record_file());
    with_record("replay").flag("base", "main").exits(1).says("total cents");

    till.checkout("main");
    with_record("keep").flag("name", "old-orders").exits(0);
    assert!(till.read(".proofrun/checks/old-orders.yml").contains("seed: "));
    till.commit("Keep the check");
    till.checkout("change");
    alone(&till).exits(1).says("in .proofrun/checks/old-orders.yml failed twice");
}

#[test]
fn a_change_that_edits_the_seed_has_its_own_run_on_the_base() {
    let script = ".proofrun/seed.sh";
    let scripts = format!("seed: bash {script}\n");
    let till = till(&checking(&scripts, SHOW, "2000"));
    till.rebase_on(script, "./price 20 >$PROOFRUN_DATA/order\n");
    till.replace(script, "20", "30");
    till.discount();
    alone(&till).exits(0).says("the change's own have not been tried");

    till.write(POLICY, checking(&scripts, SHOW, "3000")).commit("Expect the larger order");
    let run = alone(&till).exits(0).never_says("seed ran on the head");
    assert_eq!(seedings(&run), [2, 0]);
}

#[test]
fn doctor_runs_and_times_the_working_trees_seed() {
    let till = till("");
    let doctor = |scripts: &str| {
        till.write(POLICY, checking(scripts, SHOW, "2000"));
        till.verdict_gate().args(["doctor", "--only", "scripts"])
    };
    doctor(SEED).exits(0).says("the seed of the policy took").says("\"order\" of the policy took");
    doctor("seed: ./price 20\n").exits(1).says("the seed of the policy fails").says("unchanged");
}
