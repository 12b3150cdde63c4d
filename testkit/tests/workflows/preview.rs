//! The Miren pipeline. A stand-in records each deploy, and the test serves the shop as the preview.

use std::net::TcpListener;

use testkit::github::{Event, Pull};
use testkit::{Run, json, project_root};

use crate::stage::{Stage, discount_works, field_is_gone, merged_heads, status};

const PREVIEW: &str = "$PREVIEW_URL";

/// Takes the inputs of `mirendev/actions/deploy` at the commit that the example pins.
const DEPLOY: &str = r#"name: deploy
description: Records what was deployed.
inputs:
  cluster: {description: The cluster., required: true}
  app: {description: The app., required: true}
  args: {description: Arguments of `miren deploy`., default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        DEPLOY: ${{ inputs.cluster }} ${{ inputs.app }} ${{ inputs.args }}
      run: echo "$DEPLOY $(git rev-parse 'HEAD^{tree}')" >>"$HOME/deploys"
"#;

fn stage() -> Stage {
    let mut it = Stage::new("miren");
    it.runner = it.runner.stand_in("mirendev/actions/deploy", DEPLOY);
    it.world.write("home/deploys", "");
    it
}

/// Runs the pipeline while the pull request's head is being served.
fn pipeline(it: &Stage, pull: &Pull) -> Run {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    it.shop.git(["fetch", "--quiet"]);
    it.shop.checkout(&pull.head());
    let _preview = it.shop.sh(&format!("exec python3 -m shop --port {port}")).start();
    (it.merging_on(&pull.event("opened")).flag("secret", "MIREN_CLUSTER=cluster"))
        .flag("var", format!("PREVIEW_URL=http://127.0.0.1:{port}"))
        .run()
}

#[test]
fn a_good_change_is_previewed_verified_merged_and_deployed() {
    let it = stage();
    let pull = it.open("shop-discount");
    it.model.push([discount_works(&pull.head(), PREVIEW)]);
    pipeline(&it, &pull).exits(0);
    assert_eq!(merged_heads(&pull), [pull.head()]);

    let repository = pull.event("closed").payload["repository"].clone();
    let payload = json!({"ref": "refs/heads/main", "repository": repository});
    it.on(&Event { name: "push", payload }).flag("secret", "MIREN_CLUSTER=cluster").exits(0);
    let tree = it.shop.rev("HEAD^{tree}");
    assert_eq!(
        it.world.read("home/deploys"),
        format!("cluster shop-staging --ephemeral run-1 --ttl 4h {tree}\ncluster shop  {tree}\n")
    );
}

#[test]
fn the_scripts_breaking_pull_request_is_stopped_at_its_preview() {
    let it = stage();
    it.world.script("bin/gh", "echo \"gh $*\"");
    it.shop.write("notes.txt", "Unsaved work.");
    let script = it.world.command(project_root().join("examples/open-breaking-pull-request"));
    script.cwd(&it.shop).exits(0).says("gh pr create --base main --head rename-fields");
    assert_eq!(it.shop.git(["status", "--short", "--branch"]), "## main\n?? notes.txt");

    let pull = it.github.open_branch("rename-fields");
    it.model.push([field_is_gone(&pull.head(), PREVIEW)]);
    pipeline(&it, &pull).exits(1);

    assert_eq!(status(&pull), "failure");
    assert!(pull.report().body.contains("\"total_cents\":900"), "{}", pull.report().body);
    assert!(pull.merges().is_empty());
    assert_eq!(it.world.read("home/deploys").lines().count(), 1);
}

#[test]
fn failing_unit_tests_mean_no_preview_and_no_pass() {
    let it = stage();
    let pull = it.open("shop-discount");
    it.shop.replace("shop/pricing.py", "450", "460");
    it.push("Break a unit test");
    pipeline(&it, &pull).exits(1).says("reason=no-record");

    assert_eq!(it.world.read("home/deploys"), "");
    assert!(["error", "failure"].contains(&status(&pull).as_str()));
    assert_eq!((it.model.calls(), pull.merges().len()), (0, 0));
}
