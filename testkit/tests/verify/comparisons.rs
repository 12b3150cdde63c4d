//! Checks with `same: true`: the policy's, the kept ones and an agent's.

use testkit::http::{Response, Server};
use testkit::till::*;
use testkit::{Cmd, Value, World, json};

use crate::{cause, till};

/// Its first line is never the same twice.
const PRICES: &str = "date +%s%N; for n in 1 10 20; do ./price $n; done";
const WHY: &str = "Twenty items are cheaper now.";

fn policy(run: &str) -> Value {
    json!({"checks": [{"name": "prices", "run": run, "same": true}]})
}

fn comparing(run: &str) -> Till {
    till(&policy(run).to_string())
}

fn checks_only(till: &Till) -> Cmd {
    till.verify().flag("agent", "none")
}

fn conclusion(till: &Till) -> Value {
    till.record()["outcome"]["verdict"]["verdict"].clone()
}

/// An agent's own comparison.
fn compares(run: &str, result: &str) -> Value {
    json!({"name": "as before", "run": run, "same": true, "result": result, "detail": "It differs."})
}

fn refactoring(checks: impl IntoIterator<Item = Value>) -> Value {
    with(&verdict(CORRECT, checks), "alters_behaviour", false)
}

fn discount_is_meant() -> Value {
    verdict(CORRECT, [passes("./price 20", "1900"), intended("prices", WHY)])
}

#[test]
fn with_no_agent_the_same_output_passes_and_a_difference_needs_a_person() {
    let till = comparing(PRICES);
    till.charge("rate * $1");
    checks_only(&till).exits(0);

    till.discount();
    let run = checks_only(&till).exits(1).says("-cents 2000").says("+cents 1900");
    run.says("no agent to say whether it should");
    assert_eq!(conclusion(&till), "not_locally_testable");
    let difference = &till.record()["results"][0]["observed"]["difference"];
    assert_eq!(difference["changes"].as_array().unwrap().len(), 1, "{difference}");
}

#[test]
fn a_difference_leads_the_brief_must_be_reported_and_carries_while_it_stays_the_same() {
    let kept = with(&policy(PRICES), "paths", json!(["price"]));
    for (file, content) in [("policy.yml", policy(PRICES)), ("checks/prices.yml", kept)] {
        let till = till("");
        till.rebase_on(&format!(".proofrun/{file}"), &content.to_string());
        till.discount();
        till.verify_as(&discount_works()).exits(2).says("the verdict must report each");
        let brief = till.prompts();
        assert!(brief.find("+cents 1900").unwrap() < brief.find("diff --git").unwrap(), "{brief}");

        let run = till.verify_as(&discount_is_meant()).exits(0);
        run.says("Changed on purpose: prices").says(WHY).says("+cents 1900");
        till.spawn().arg("replay").flag("record-file", till.record_file()).exits(0);
        till.move_base("other", "1");
        till.verify_again_with_no_answer().exits(0).says("Changed on purpose: prices");

        till.charge("rate * $1 - ($1 >= 20 ? 100 : 0)");
        till.verify_again_as(&discount_works()).exits(0).says(WHY);
        till.charge("rate * $1 - ($1 >= 10 ? 100 : 0)");
        till.verify_again_as(&discount_works()).exits(2).says("the verdict must report each");
    }
}

#[test]
fn a_difference_that_is_a_fault_stays_until_it_has_gone() {
    let till = comparing(PRICES);
    till.overcharge();
    let blames = verdict(INCORRECT, [with(&by_name("prices", "fail"), "detail", "One too many.")]);
    till.verify_as(&blames).exits(1).says("+cents 1100");

    till.charge("rate * ($1 + 1)");
    till.verify_again_with_no_answer().exits(1).says("+cents 1100");
    assert_eq!(till.record()["results"].as_array().unwrap().len(), 1);
    let excuses = verdict(CORRECT, [passes("./price 10", "1100"), intended("prices", WHY)]);
    till.verify_again_as(&excuses).flag("fresh", "true").exits(2).says("differs just as it did");

    till.discount();
    till.verify_again_as(&discount_is_meant()).exits(0).says("has ended");
    assert_eq!(till.record()["failures"], json!([]));

    till.overcharge();
    till.verify_again_with_no_answer().exits(1).says("+cents 1100");
}

#[test]
fn an_agent_shows_that_a_refactor_prints_the_same_for_4000_inputs_and_that_can_be_kept() {
    let till = till("");
    let all = "for n in {1..4000}; do source ./price $n; done";
    let holds = refactoring([compares(all, "pass")]);
    till.charge("rate * $1 + ($1 == 2345)");
    till.verify_as(&holds).exits(2).says("-cents 234500").says("+cents 234501");

    till.charge("rate * $1");
    till.verify_as(&holds).exits(0);
    till.move_base("other", "1");
    till.verify_again_with_no_answer().exits(0);
    till.spawn().arg("keep").flag("record-file", till.record_file()).exits(0);
    till.sh("cat .proofrun/checks/*").exits(0).says("same: true");
}

#[test]
fn a_comparison_that_could_have_found_no_difference_is_no_evidence() {
    for (run, why) in [
        ("./price $(date +%s%N | cut -c9-)", "next to nothing"),
        ("./price 1; exit 7", "both sides exit 7"),
        ("./new", "cannot be run on the base"),
        ("cat rate", "with the files spoiled"),
    ] {
        let till = till("");
        till.script("new", "echo new");
        till.charge("rate * $1");
        till.verify_as(&refactoring([compares(run, "pass")])).exits(2).says(why);
    }
}

#[test]
fn a_policys_comparison_that_fails_on_both_sides_is_a_broken_base_until_a_change_mends_it() {
    let with_tour = |tour: &str| {
        let ten = json!({"name": "ten", "run": "./price 10", "expect": ["1000"]});
        json!({"checks": [ten, {"name": "tour", "run": tour, "same": true}]}).to_string()
    };
    let till = till(&with_tour("echo no login; exit 7"));
    till.charge("rate * $1");
    checks_only(&till).exits(2).says("does not pass on the base either").says("both sides exit 7");
    assert_eq!(cause(&till), "base-broken");

    till.write(".proofrun/policy.yml", with_tour("./price 1")).commit("Mend the tour");
    till.verify_as(&refactoring([compares(PRICES, "pass")])).exits(0).says("a person must accept");
}

#[test]
fn the_report_names_each_file_that_a_comparison_leaves_out_whole() {
    let save =
        r"cd $PROOFRUN_ARTIFACTS; echo >export-$(date +%N); head -c99 /dev/urandom /dev/zero >a.gz";
    let till = comparing(&format!("./price 1; {save}"));
    till.charge("rate * $1");
    checks_only(&till).exits(0).says("they vary between runs of the base: a.gz, export-");
}

#[test]
fn a_head_that_crashes_differs_and_a_base_that_hangs_with_it_blames_nobody() {
    let till = comparing(PRICES);
    till.script("price", "exit 3").commit("Crash");
    checks_only(&till).exits(1).says("The head exits 3, and the base exits 0.");

    let check = json!({"name": "prices", "run": "sleep 60", "same": true, "timeout": "1s"});
    let till = crate::till(&json!({"checks": [check]}).to_string());
    till.discount();
    checks_only(&till).exits(2);
    assert_eq!(cause(&till), "base-broken");
}

#[test]
fn a_seeds_ids_are_compared_and_seeding_afresh_does_not_hide_a_difference_beside_them() {
    let till = till("seed: date +%s%N >$PROOFRUN_DATA/id");
    till.overcharge();
    let order = compares("echo Orders; echo $(<$PROOFRUN_DATA/id) $(./price 1)", "pass");
    // The second answer has a new check, so it is replayed on other data.
    let first = answer(&refactoring([order.clone()]));
    let second = answer(&refactoring([order, passes("./price 1", "cents")]));
    let agent = format!("if mkdir $PROOFRUN_MEMORY/asked; then\n{first}\nelse\n{second}\nfi");
    till.verify_with(&agent).exits(2).says("differs from the base").says("cents 200");
}

#[test]
fn with_a_preview_a_comparison_is_skipped() {
    let preview = Server::start(|_| Some(Response::new(200, "text/plain", "cents 1900")));
    let till = comparing(PRICES);
    till.discount();
    let verify = till.verify_as(&verdict(CORRECT, [passes("curl -s $PREVIEW_URL", "1900")]));
    verify.flag("preview-url", preview.url()).exits(0).says("\"prices\" was skipped");
}

#[test]
fn a_policy_that_mixes_up_a_comparisons_keys_is_refused() {
    for (keys, why) in [
        ("same: true, expect: [100]", "both `same` and `expect`"),
        ("within: 2", "needs `same: true`"),
        ("same: true, within: 0.5", "a number above 1"),
        ("same: true, within: 50%", "like 1.5"),
    ] {
        let till = till(&format!("checks: [{{name: a, run: ./price 1, {keys}}}]"));
        till.discount();
        checks_only(&till).exits(2).says(why);
    }
}

#[test]
fn a_picture_is_the_evidence_of_a_finding_that_no_text_shows() {
    let setup = "node serve.cjs >/dev/null & until curl -s localhost:$PORT; do sleep 0.1; done";
    let till = Till::new(World::new().add_browser(), &json!({"setup": setup}).to_string());
    let serve = "require('http').createServer((_, response) => {
        const page = require('fs').readFileSync('page.html');
        response.setHeader('content-type', 'text/html').end(page + `<p>${Math.random()}`);
    }).listen(process.env.PORT);";
    let page = |gap| format!("<div style='display: flex; gap: {gap}px'><p>12<p>34</div><br><br>");
    till.rebase_on("serve.cjs", serve);
    till.rebase_on("page.html", &page(40));
    till.write("page.html", page(0)).commit("Tighten the row");

    let tour = "proofrun-browse --viewport 375x300 localhost:$PORT";
    let verify = till.verify_as(&verdict(INCORRECT, [compares(tour, "fail")]));
    verify.flag("artifacts-dir", till.world().path("out")).exits(1).says("-marked.png");
    let difference = &till.record()["results"][0]["observed"]["difference"];
    assert!(difference["changes"].is_null(), "{difference}");
    let versions = ["before", "after", "marked"].map(|version| {
        let path = difference["pictures"][0][version].as_str().unwrap();
        std::fs::read(till.world().path("out").join(path)).unwrap()
    });
    assert!(versions.iter().all(|png| png.starts_with(b"\x89PNG")));
    assert!(versions[0] != versions[1] && versions[1] != versions[2]);
}
