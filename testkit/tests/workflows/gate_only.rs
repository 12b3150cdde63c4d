//! The gate alone, over another tool's verdict.

use testkit::json;

use crate::stage::{Stage, status};

#[test]
fn another_tools_verdict_decides_and_is_marked_as_claimed() {
    let it = Stage::new("gate-only");
    let pull = it.open("shop-discount");
    let review = |decision: &str, result: &str, summary: &str| {
        let checks = [json!({"name": "totals", "result": result, "detail": "Tried ten."})];
        let verdict = json!({"decision": decision, "summary": summary, "checks": checks});
        it.world.add_tool("jq").script("bin/your-reviewer", &format!("echo '{verdict:#}'"));
        it.on(&pull.event("synchronize"))
    };

    review("reject", "fail", "The total is wrong.").exits(1);
    assert_eq!(status(&pull), "failure");
    assert!(pull.report().body.contains("The total is wrong"));

    pull.push(&[("shop/fix.py", "")]);
    review("merge", "pass", "The total is right.").exits(0);
    assert_eq!(status(&pull), "success");
    assert!(pull.report().body.to_lowercase().contains("claimed"), "{}", pull.report().body);

    pull.push(&[("shop/more.py", "")]);
    it.world.script("bin/your-reviewer", "exit 1");
    it.on(&pull.event("synchronize")).exits(1);
    assert_ne!(status(&pull), "success");

    let accept = format!("/proofrun accept {} tried it by hand", pull.head());
    it.on(&pull.comment_event("maintainer", &accept)).exits(0);
    assert_eq!(status(&pull), "success");
    assert_eq!(it.model.calls(), 0);
}
