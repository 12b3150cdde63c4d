use testkit::{World, json};

#[test]
fn each_schema_accepts_a_good_document_and_refuses_a_bad_one() {
    let check = json!({"name": "menu", "run": "./menu", "expect": ["latte", 450]});
    let verdict = json!({
        "verdict": "not_locally_testable", "commit": crate::RELEASE, "summary": "Needs a phone.",
        "alters_behaviour": true, "setup": "", "checks": [], "missing": "A phone.",
    });
    for (name, good, bad) in [
        ("policy", json!({"checks": [check], "limits": {"minutes": 5}}), json!({"setpu": "make"})),
        ("verdict", verdict, json!({"verdict": "confirmed_correct"})),
    ] {
        let schema = World::new().verdict_gate().args(["schema", name]).exits(0).json();
        assert!(jsonschema::is_valid(&schema, &good) && !jsonschema::is_valid(&schema, &bad));
    }
}

#[test]
fn an_unknown_schema_is_refused_with_the_known_ones() {
    World::new().verdict_gate().args(["schema", "record"]).exits(2).says("policy, verdict");
}
