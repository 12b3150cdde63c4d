//! Records of format 2, as an earlier release wrote them, keep their failures and their passes.

use testkit::till::*;
use testkit::{Value, json, project_root};

use crate::till;

fn sample(name: &str) -> Value {
    let file = project_root().join("core/tests/samples").join(name);
    let record: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(record["format"], 2);
    record
}

#[test]
fn a_failure_still_blocks_until_its_check_passes() {
    let till = till("");
    let previous = till.world().write("previous.json", sample("record-2.json").to_string());
    till.charge("$1 == 10 ? 880 : $1 == 20 ? 1900 : $1 * rate");
    let run = till.verify_as(&discount_works()).flag("previous", previous).exits(1);
    run.says("✗ ten items get 10% off").says("cents 880");

    till.replace("price", "880", "990").commit("Take off 10%");
    till.verify_again_as(&discount_works()).exits(0).says("has ended: its check passes");
    assert_eq!(till.record()["failures"], json!([]));
}

#[test]
fn a_pass_is_still_carried_over_with_its_withdrawn_check() {
    let till = till("");
    let head = till.discount();
    // The sample's own repository is gone, so it is given the ids of this one.
    let mut record = sample("record-2-withdrawn.json");
    let patch = till.sh("git diff main...HEAD | git patch-id --verbatim").exits(0).stdout;
    record["subject"]["patch_id"] = patch[..40].into();
    for (field, revision) in [("head", "HEAD"), ("base", "main"), ("tree", "HEAD^{tree}")] {
        record["subject"][field] = till.rev(revision).into();
    }
    record["outcome"]["verdict"]["commit"] = head.into();
    let previous = till.world().write("previous.json", record.to_string());

    let is_carried_over = |basis: &str| {
        let run = till.verify_with("exit 1").flag("previous", &previous).exits(0);
        run.says("✓ twenty items cost 1900").says("note: thirty items cost 3000");
        assert_eq!(till.record()["basis"], basis);
    };
    is_carried_over("same_tree");
    till.move_base("other", "1");
    is_carried_over("same_patch");
}
