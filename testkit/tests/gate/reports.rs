//! Whole reports of real verifications, as a terminal and as the comment show them.
//!
//! After a deliberate change, run these with `UPDATE_EXPECT=1` and read the diff of `reports/`.

use expect_test::expect_file;
use regex::Regex;
use testkit::github::{FakeGitHub, GATE_TOKEN};
use testkit::till::*;
use testkit::{Cmd, Run, Value, World, json};

/// Each pattern that varies between runs, and what stands for it.
const MASKS: [(&str, &str); 7] = [
    (r"proofrun1\.[A-Za-z0-9_-]+", "[record]"),
    (r"http://127\.0\.0\.1:[0-9]+", "[server]"),
    (r"/tmp/[^ \n]+/report\.html", "[page]"),
    (r"[0-9a-f]{40}", "[commit]"),
    (r"--digest [0-9a-f]{12}", "--digest [digest]"),
    (r"(?-u:\b)[0-9a-f]{7}(?-u:\b)", "[commit]"),
    (r"[0-9]+\.[0-9] s( \([a-z0-9., ]+\))?", "[time]"),
];

fn masked(report: &str) -> String {
    let mask = |text: String, (pattern, mask): (&str, &str)| {
        Regex::new(pattern).unwrap().replace_all(&text, mask).into_owned()
    };
    MASKS.into_iter().fold(report.to_owned(), mask)
}

/// Verifies the till's change as a pull request, and compares both reports with those of `name`.
/// Returns the gate's run.
fn reports_match(name: &str, till: &Till, verdict: &Value, exit: i32) -> Run {
    let (world, github) = (till.world(), FakeGitHub::empty());
    till.git(["push", "--quiet", "--all", github.git_dir().to_str().unwrap()]);
    till.git(["update-ref", "refs/remotes/origin/main", "main"]);
    let pull = github.open_branch("change");
    let event = pull.event("opened").write(world.root());
    let step = |command: Cmd| {
        let command = command.in_actions().envs(github.env()).env("GITHUB_EVENT_PATH", &event);
        command.envs([("GITHUB_EVENT_NAME", "pull_request"), ("GITHUB_RUN_ID", "1")])
    };
    let spawn = || till.spawn().flag("agent", "command").flag("agent-command", answer(verdict));

    let terminal = spawn().exits(exit).stdout;
    let record = step(spawn()).exits(exit).output("record");
    let gate = step(world.verdict_gate().input("record", record));
    let gate = gate.env("GITHUB_TOKEN", GATE_TOKEN).exits(exit);

    expect_file![format!("reports/{name}.txt")].assert_eq(&masked(&terminal));
    expect_file![format!("reports/{name}.md")].assert_eq(&masked(&pull.report().body));
    gate
}

fn till(policy: &str) -> Till {
    Till::new(&World::new(), policy)
}

#[test]
fn a_pass_has_its_note_and_the_lines_that_did_not_run() {
    let till = till("checks: [{name: one item costs 100, run: ./price 1, expect: [cents 100]}]");
    till.rebase_on("tax.py", "def tax(cents):\n    return cents // 5\n");
    let tax = "def tax(cents):\n    if cents < 0:\n        raise ValueError(cents)\n    return cents // 10\n";
    till.write("tax.py", tax).commit("Halve the tax");
    let call = |cents| format!("python3 -B -c 'import tax; print(\"tax\", tax.tax({cents}))'");
    let note = with(&fails(&call(9), "tax 1", "tax 0"), "result", "note");
    let note = with(&with(&note, "at", "tax.py:4"), "detail", "A small order now pays none.");
    let mut verdict = verdict(CORRECT, [passes(&call(500), "tax 50"), note]);
    verdict["concerns"] = json!([{"at": "tax.py:3", "text": "A refund may be negative."}]);
    reports_match("pass", &till, &verdict, 0);
}

#[test]
fn a_regression_leads_with_the_base_beside_the_lines_around_the_fault() {
    let till = till("checks: [{name: the till opens, run: ./price 1, expect: [cents]}]");
    till.overcharge();
    let probe = "seq 100000 100100; ./price $(cat count); seq 200000 200100; exit 3";
    let mut fault = fails("bash $PROOFRUN_FILES/probe.sh", "cents 1000", "cents 1100");
    fault["exit"] = 3.into();
    fault["at"] = "price:6".into();
    fault["detail"] = "api.md says so.\n  ✓ This line is no check.".into();
    let note = fails("./price 0 | tee $PROOFRUN_ARTIFACTS/nothing", "cents 0", "cents 100");
    let mut verdict = verdict(INCORRECT, [with(&note, "result", "note"), fault]);
    verdict["summary"] = "`price` counts one item too many: $11 for $10.".into();
    verdict["build"] = "echo 10 >count".into();
    verdict["files"] = json!([{"path": "probe.sh", "content": probe}]);
    let gate = reports_match("regression", &till, &verdict, 1);
    assert!(gate.summary.contains("100050"), "the job summary has what was cut\n{gate}");
}

#[test]
fn a_change_made_on_purpose_has_its_reason_and_its_difference() {
    let till = till("checks: [{name: prices, run: ./price 1; ./price 20, same: true}]");
    till.discount();
    let meant = intended("prices", "Twenty items are now 100 cents off.");
    let verdict = verdict(CORRECT, [passes("./price 20", "1900"), meant]);
    reports_match("intended", &till, &verdict, 0);
}

#[test]
fn a_broken_base_has_its_output_and_no_advice_to_push() {
    let till = till("setup: echo the database is down; exit 7");
    till.discount();
    reports_match("error", &till, &discount_works(), 2);
}
