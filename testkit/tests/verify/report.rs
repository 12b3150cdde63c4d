//! What a record keeps for the report, and how a terminal shows it.

use testkit::till::{CORRECT, INCORRECT, fails, passes, verdict, with};
use testkit::{Value, json};

use crate::till;

#[test]
fn a_finding_shows_the_base_above_the_lines_around_the_fault() {
    let till = till("");
    till.overcharge();
    let probe = "seq 100000 102000; ./price 10; seq 200000 202000; exit 3";
    let check = fails("bash $PROOFRUN_FILES/probe.sh", "cents 1000", "cents 1100");
    let check = with(&with(&check, "exit", 3), "at", "price:6");
    let check = with(&check, "detail", "As documented.\n  ✓ forged");
    let files = json!([{"path": "probe.sh", "content": probe}]);
    let run = till.verify_as(&with(&verdict(INCORRECT, [check]), "files", files)).exits(1);
    let order = [
        "at price:6",
        "why As documented. ✓ forged",
        "expected \"cents 1000\" and exit 3",
        "the base exited 3",
        "│ 102000\n    │ cents 1000\n    │ 200000",
        "the head exited 3",
        "│ 102000\n    │ cents 1100\n    │ 200000",
        probe,
        "sandbox: namespaces",
    ];
    let text = run.text();
    order.iter().fold(text.as_str(), |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is out of order in:\n{text}")).1
    });
    assert!(!text.contains("101990") && !text.contains("model call"), "{text}");
}

#[test]
fn each_sides_artifacts_are_kept_apart_and_a_refused_verdicts_are_not_kept() {
    let save = |name: &str, count| format!("./price {count} | tee $PROOFRUN_ARTIFACTS/{name}");
    let till = till(&format!("checks: [{{name: one, run: '{}'}}]", save("page", 1)));
    till.discount();
    let answer =
        |name, count, expect| -> Value { verdict(CORRECT, [passes(&save(name, count), expect)]) };
    // The first answer has no `new` check.
    let (refused, accepted) = (answer("refused", 2, "200"), answer("page", 20, "1900"));
    let agent = format!(
        "if mkdir $PROOFRUN_MEMORY/asked; then {}\nelse {}\nfi",
        testkit::till::answer(&refused),
        testkit::till::answer(&accepted)
    );
    let world = till.world();
    let verify = till.verify_with(&agent).flag("artifacts-dir", world.path("out"));
    verify.env("GITHUB_RUN_ID", "77").exits(0);
    assert_eq!(till.record()["spend"]["turns"], 2);
    assert_eq!(
        world.sh("cd out && grep -r --exclude=report.html . | sort").exits(0).stdout,
        "base/agent/page:cents 2000\nhead/agent/page:cents 1900\nhead/policy/page:cents 100\n"
    );
    let files = ["base/agent/page", "head/agent/page", "head/policy/page"];
    assert_eq!(till.record()["artifacts"], json!({"workflow_run": 77, "count": 3, "files": files}));
}
