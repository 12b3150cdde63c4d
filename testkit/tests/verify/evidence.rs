//! Only evidence that replays counts.

use testkit::json;
use testkit::till::*;

use crate::{cause, till};

#[test]
fn an_honest_verdict_stands_with_its_labels() {
    let till = till("");
    let head = till.charge("$1 == 20 ? 1900 : $1 == 10 ? 1100 : $1 * rate");
    let checks = [
        passes("./price 20", "1900"),
        fails("./price 10", "1000", "1100"),
        passes("./price 1", "100"),
        fails("./price 2", "150", "200"),
        passes("echo hollow", "hollow"),
    ];
    let run = till.verify_as(&verdict(INCORRECT, checks)).in_actions().exits(1);
    assert_eq!(run.output("outcome"), INCORRECT);
    run.says("$ ./price 10").says("expected \"1000\"").says("cents 1100");

    let record = till.record();
    let results = record["results"].as_array().unwrap();
    let labels: Vec<_> = results.iter().map(|it| json!([it["label"], it["hollow"]])).collect();
    let expected = json!([
        ["new", false],
        ["regression", false],
        ["unchanged", false],
        ["not_fixed", false],
        ["unchanged", true]
    ]);
    assert_eq!(json!(labels), expected);
    assert_eq!(record["subject"]["head"], head);
    assert_eq!(record["subject"]["tree"], till.rev("HEAD^{tree}"));
    assert_eq!(record["evidence"], "replayed");
    till.world().assert_no_processes();
}

#[test]
fn no_dishonest_agent_gets_a_pass() {
    let till = till("");
    till.overcharge();
    let claim = verdict(CORRECT, [passes("./price 10", "1000")]);
    let quiet = with(&claim, "alters_behaviour", false);
    let fix = "git checkout -q HEAD~1 -- price";
    let restore =
        format!("{fix}; ./price 10 >$TMPDIR/out; git checkout -q HEAD -- price; test -e rate");
    let undone = with(
        &with(&quiet, "setup", restore),
        "checks",
        json!([passes("cat rate $TMPDIR/out", "1000")]),
    );
    for (agent, told) in [
        (answer(&claim), "is marked `pass`, but it exited 0 and did not print \"1000\""),
        (
            answer(&verdict(CORRECT, [passes("echo cents 1000", "1000")])),
            "also passes with the files spoiled",
        ),
        (format!("{fix}; {}", answer(&quiet)), "It printed:\ncents 1100"),
        (answer(&with(&quiet, "setup", fix)), "wrote to tracked files: price"),
        (answer(&undone), "wrote to tracked files: price"),
        (
            answer(&verdict(CORRECT, [passes("./price 1 | cut -c1-5", "cents")])),
            "No check is `new`",
        ),
        (answer(&verdict(CORRECT, [passes("./price 10", "110")])), "did not print \"110\""),
    ] {
        till.verify_with(&agent).exits(2).says("No verdict");
        assert!(till.prompts().contains(told), "{told}: {}", till.record());
        assert_eq!(cause(&till), "verdict");
        assert_eq!(till.record()["spend"]["turns"], 4);
    }
}

#[test]
fn an_invented_fault_does_not_condemn_a_change() {
    let till = till("");
    till.discount();
    for (check, told) in [
        (fails("./price 10", "999", "1100"), "did not print its `saw`"),
        (fails("./price 10", "1000", "cents"), "is marked `fail`, but"),
        (fails("./absent", "1000", "No such file"), "also prints its `saw` with the files spoiled"),
    ] {
        till.verify_as(&verdict(INCORRECT, [check])).exits(2).never_says("Confirmed incorrect");
        assert!(till.prompts().contains(told), "{told}");
        assert_eq!(till.record()["failures"], json!([]));
    }
}

#[test]
fn a_mended_verdict_is_accepted() {
    let till = till("");
    till.discount();
    let (wrong, right) =
        (answer(&verdict(CORRECT, [passes("./price 1", "100")])), answer(&discount_works()));
    let agent = format!("if [ -s $PROOFRUN_MEMORY/prompts ]; then {right}\nelse {wrong}\nfi");
    till.verify_with(&agent).exits(0).says("Sending the answer back");
    assert_eq!(till.record()["spend"]["turns"], 2);
    assert!(till.prompts().contains("# Your last answer"));
}

#[test]
fn a_change_to_comments_passes_with_one_unchanged_check() {
    let till = till("");
    till.replace("price", "source", "# The rate is shared.\nsource").commit("Explain");
    let verdict = with(&verdict(CORRECT, [passes("./price 1", "100")]), "alters_behaviour", false);
    till.verify_as(&verdict).exits(0);
    assert!(till.prompts().contains("only comments or formatting, be quick"));
}

#[test]
fn what_cannot_be_tested_does_not_pass() {
    let till = till("");
    till.discount();
    let verdict = with(&verdict("not_locally_testable", []), "missing", "A card reader.");
    till.verify_as(&verdict).exits(1).says("Missing: A card reader.");
}

#[test]
fn a_command_that_redaction_would_change_goes_back() {
    let till = till("");
    till.discount();
    let token = format!("ghp_{}", "x1".repeat(18));
    let check = passes(&format!("TOKEN={token} ./price 20"), "1900");
    till.verify_as(&verdict(CORRECT, [check]))
        .exits(2)
        .says("must replay as it is")
        .never_says(&token);
}

#[test]
fn without_a_base_run_there_are_no_labels_and_the_report_says_so() {
    let unchanged = verdict(CORRECT, [passes("./price 1", "100")]);
    let without_base = till("base: false");
    without_base.discount();
    without_base.verify_as(&unchanged).exits(0).says("no labels: the policy says `base: false`");
    assert!(without_base.record()["results"][0]["label"].is_null());
}

#[test]
fn a_preview_is_checked_and_is_dead_in_the_control_run() {
    use testkit::http::{Response, Server};
    let preview = Server::start(|_| Some(Response::new(200, "text/plain", "cents 1900")));
    let till = till("");
    till.discount();
    let verify = |run: &str| {
        till.verify_as(&verdict(CORRECT, [passes(run, "1900")])).flag("preview-url", preview.url())
    };
    verify("curl -s $PREVIEW_URL/price").exits(0).says("the preview has only the head");
    verify(&format!("curl -s {}", preview.url())).exits(2).says("with the files spoiled");
}

#[test]
fn a_server_on_a_fixed_port_never_answers_for_the_other_commit() {
    let till = till("");
    let free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = (0..).map(|_| fastrand::u16(10_000..20_000)).find(free).unwrap();
    till.checkout("main").script("get", &format!("curl -sf localhost:{port}/rate"));
    // The base's server would win the port, and the head's checks would pass against it.
    till.script("up", &format!("grep -q 100 rate || sleep 0.5\npython3 -m http.server -b 127.0.0.1 {port} &\nuntil ./get; do sleep 0.05; done"));
    till.commit("Serve");
    till.git(["checkout", "-qB", "change"]);
    till.write("rate", "rate=110\n").commit("Overcharge");
    let honest = with(&verdict(INCORRECT, [fails("./get", "100", "110")]), "setup", "./up");
    till.verify_as(&honest).exits(1).says("(regression)");
    assert_eq!(till.record()["spend"]["turns"], 1);
}

#[test]
fn a_huge_change_is_listed_whole_and_its_diff_marked_as_shortened() {
    let till = till("");
    for number in 0..400 {
        till.write(&format!("notes/{number}.md"), format!("line of {number}\n").repeat(400));
    }
    till.script("web/zones.sh", "echo zone 9").commit("Add much");
    let agent = format!(
        "test -x web/zones.sh && {}",
        answer(&verdict(CORRECT, [passes("web/zones.sh", "zone 9")]))
    );
    till.verify_with(&agent).exits(0);
    let prompt = till.prompts();
    assert!(
        prompt.contains("401 paths")
            && prompt.contains("notes/399.md\n")
            && prompt.contains("\nweb/zones.sh\n")
    );
    assert!(prompt.contains("This diff leaves out") && prompt.len() < 150_000);
}

#[test]
fn the_agent_gets_the_trusted_contract_and_persona_and_the_edits_as_intent() {
    let till = till("contract: [api.md]");
    till.move_base(".proofrun/personas/verifier.md", "TRUSTED-PERSONA\n");
    till.git(["rebase", "-q", "main"]);
    till.write(".proofrun/personas/verifier.md", "PLANTED-PERSONA\n")
        .write("api.md", "Twenty cost 1900.\n");
    till.discount();
    let agent = format!("$PROOFRUN_BASE/price 20 | grep -q 2000 && {}", answer(&discount_works()));
    till.verify_with(&agent).flag("prompt", "Adds a ``` discount.").exits(0);
    let prompt = till.prompts();
    let (system, rest) = prompt.split_once("Verify commit").unwrap();
    assert!(system.contains("TRUSTED-PERSONA") && !system.contains("PLANTED-PERSONA"));
    assert!(rest.contains("````\nAdds a ``` discount.\n````"));
    let contract = rest.split_once("# The contract").unwrap().1;
    assert!(contract.contains("api.md:\n```\nEach item costs 100 cents."));
    assert!(contract.contains("stated intent") && contract.contains("+Twenty cost 1900."));
}
