//! What a record keeps for the report.

use testkit::till::{CORRECT, passes, verdict};
use testkit::{Value, json};

use crate::till;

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
