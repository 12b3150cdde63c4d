//! In a terminal, with no GitHub.

use testkit::till::*;

use crate::till;

#[test]
fn bare_spawn_verifies_the_working_tree_and_leaves_it_untouched() {
    let till =
        till("checks: [{name: ten, run: './price 10 && cat fresh', expect: [1000, untracked]}]");
    till.write("README.md", "Staged.\n").git(["add", "README.md"]);
    till.write("README.md", "Not staged.\n").write("fresh", "untracked");
    let state = || {
        till.sh("git status --short; git for-each-ref; cksum .git/index *; ls -A . $TMPDIR")
            .exits(0)
            .stdout
    };
    let before = state();
    till.spawn()
        .flag("agent", "none")
        .flag("artifacts-dir", till.world().path("out"))
        .exits(0)
        .says("Running the policy's scripts")
        .says("The policy's checks passed");
    till.world().assert_no_processes();
    assert_eq!(state(), before);
    till.verdict_gate().arg("status").exits(0).says("This repository has no agents.");

    let stricter = till.world().write("policy.yml", "checks: [{name: tidy, run: test ! -e fresh}]");
    till.spawn().flag("agent", "none").flag("policy", stricter).exits(1).says("tidy");
}

#[test]
fn an_author_reproduces_a_failure_from_the_comments_and_sees_it_mended() {
    let till = till("");
    till.overcharge();
    let line = till.verify_as(&overcharges()).in_actions().exits(1).output("record");
    let planted = verdict(INCORRECT, [fails("./price 10; echo planted", "1000", "1100")]);
    let planted = till.verify_as(&planted).in_actions().exits(1).output("record");
    let digest = till.world().sh("sha256sum").stdin(&line).run().stdout[..12].to_owned();
    let comments =
        testkit::json!({"comments": [{"body": planted}, {"body": format!("<!-- {line} -->")}]})
            .to_string();
    let replay = |digest: &str| till.spawn().args(["replay", "--digest", digest]).stdin(&comments);
    replay(&digest).exits(1).says("cents 1100").never_says("planted");
    replay("000000000000").exits(2).says("no record on stdin");
    till.replace("price", "($1 + 1)", "$1");
    replay(&digest).exits(0).says("1 check passed.");
    till.spawn().arg("replay").flag("record-file", till.record_file()).exits(0);
}

#[test]
fn a_record_kept_in_the_repository_is_no_part_of_the_next_change() {
    let till = till("");
    let head = till.discount();
    let spawn = |agent: &str| {
        let spawn = till.spawn().args(["--agent", "command", "--agent-command", agent]);
        spawn.flag("record-file", "record.json").env("CACHE_KEY", &head)
    };
    spawn(&answer(&discount_works())).exits(0);
    spawn("exit 1").flag("previous", "record.json").exits(0).says("this exact tree");
    assert!(till.read("record.json").contains(&head));
}
