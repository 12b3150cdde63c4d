//! An artifact that cannot be kept costs no verdict.

use testkit::till::*;

use crate::{as_ordinary_user, till};

const SAVE: &str = "./price 20 && cd $PROOFRUN_ARTIFACTS && echo a >first && echo b >second";

#[test]
fn a_verdict_stands_if_the_artifacts_folder_cannot_be_made() {
    let till = till(&format!("build: echo built\nchecks: [{{name: saves, run: '{SAVE}'}}]"));
    till.discount();
    let agent = format!(
        "touch $PROOFRUN_ARTIFACTS/own; {}",
        answer(&verdict(CORRECT, [passes(SAVE, "1900")]))
    );
    let folder = till.world().write("file", "").join("artifacts");
    till.verify_with(&agent).flag("artifacts-dir", folder).exits(0);
    let notes = till.record()["notes"].to_string();
    for name in ["logs/head-build.log", "head/policy/first", "command/own", "head/agent/second"] {
        assert!(notes.contains(name), "{name}: {notes}");
    }
}

#[test]
fn the_other_artifacts_are_kept_and_the_report_names_those_that_are_missing() {
    let till = till("");
    till.discount();
    till.world().mkdir("out/head/agent/first");
    let check = passes(&format!("{SAVE} && touch closed && chmod 0 closed"), "1900");
    let verify = till.verify_as(&verdict(CORRECT, [check]));
    let verify = verify.flag("artifacts-dir", till.world().path("out"));
    let run = as_ordinary_user(till.world(), verify).exits(0);
    run.says("Missing from the artifacts").says("head/agent/first");
    assert!(till.record()["notes"].to_string().contains("head/agent/closed"));
    let listed = till.record()["artifacts"]["files"].to_string();
    assert!(listed.contains("head/agent/second") && !listed.contains("head/agent/first"));
    assert_eq!(till.world().read("out/head/agent/second"), "b\n");
}
