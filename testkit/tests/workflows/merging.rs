//! What a workflow checks out, and what it merges once the base has moved.

use testkit::github::Pull;
use testkit::http::{Response, Server};

use crate::stage::{LOCAL, Stage, discount_works, merged_heads, status};

const TEMPLATE: &str = include_str!("../../../verdict-gate/templates/workflow.yml");
const OWN_STEPS: &str = "      # Install toolchains here.";

/// The workflow that `init` writes, with what its first comment says that merging needs.
fn merging_template() -> String {
    let record = "          record: ${{ needs.verify.outputs.record }}\n";
    let token = "          merge-token: ${{ secrets.PROOFRUN_MERGE_TOKEN }}\n";
    TEMPLATE.replace(record, &format!("{record}{token}")).replace(
        "{contents: read, pull-requests: write",
        "{actions: write, checks: read, contents: read, pull-requests: write",
    )
}

/// A pull request that passes while `files` reach the base.
fn overtaken(it: &Stage, files: &'static [(&str, &str)], reason: &str) -> Pull {
    let pull = it.open("shop-discount");
    it.model.push([discount_works(&pull.head(), LOCAL)]);
    let github = it.github.clone();
    let push = testkit::github::Effect::before(move || drop(github.commit("main", files)));
    it.github.fault("POST /comments", 1, push);
    it.merging_on(&pull.event("opened")).exits(0).says(&format!("reason={reason}"));
    assert!(pull.merges().is_empty());
    pull
}

#[test]
fn a_moved_base_is_replayed_with_no_model_and_then_merged() {
    let it = Stage::with(&merging_template());
    let pull = overtaken(&it, &[("shop/unrelated.py", "")], "replaying");
    let [replay] = it.github.take_dispatches().try_into().unwrap();
    it.merging_on(&replay).exits(0);
    assert_eq!((merged_heads(&pull), it.model.calls()), (vec![pull.head()], 1));
}

#[test]
fn a_base_that_renames_what_the_change_calls_is_replayed_and_blocks_it() {
    let it = Stage::new("verify-and-merge");
    it.shop.write("shop/rounding.py", "def whole(cents):\n    return cents\n");
    it.push("Add a helper");
    let pull = it.open("shop-discount");
    it.shop.write("shop/__init__.py", "from shop.rounding import whole\n");
    it.model.push([discount_works(&it.push("Use the helper"), LOCAL)]);
    it.on(&pull.event("opened")).exits(0);

    it.github.commit("main", &[("shop/rounding.py", "def rounded(cents):\n    return cents\n")]);
    it.merging_on(&pull.event("unlabeled")).exits(0).says("reason=replaying");
    let [replay] = it.github.take_dispatches().try_into().unwrap();
    it.merging_on(&replay).exits(1);
    assert_eq!((status(&pull).as_str(), pull.merges().len(), it.model.calls()), ("failure", 0, 1));
}

#[test]
fn a_workflow_that_cannot_be_dispatched_updates_the_branch_and_says_how_to_upgrade() {
    let it = Stage::with(&merging_template().replace("actions: write,", "actions: read,"));
    let pull = overtaken(&it, &[("shop/unrelated.py", "")], "branch-updated");
    it.merging_on(&pull.event("synchronize")).exits(0);
    assert_eq!((merged_heads(&pull), it.model.calls()), (vec![pull.head()], 1));
    assert!(pull.report().body.contains("`actions: write`"), "{}", pull.report().body);
}

#[test]
fn a_request_to_verify_checks_out_the_head_unless_it_is_an_outsiders_or_a_forks() {
    let own_step = "      - run: echo \"workspace at $(git rev-parse HEAD)\"\n";
    let workflow = TEMPLATE.replace(OWN_STEPS, &format!("{own_step}{OWN_STEPS}"));
    let it = Stage::with(
        &workflow.replace("          api-key:", "          agent: none\n          api-key:"),
    );
    it.shop.write(".proofrun/policy.yml", format!("{}forks: true\n", crate::stage::POLICY));
    let main = it.push("Run forks on request");
    let (pull, fork) = (it.open("shop-discount"), it.github.open_fork("theirs", &[("a.py", "")]));
    for (pull, login, commit) in [
        (&pull, "outsider", &main),
        (&pull, "maintainer", &pull.head()),
        (&fork, "maintainer", &main),
    ] {
        let request = pull.comment_event(login, &format!("/proofrun verify {}", pull.head()));
        it.on(&request).flag("job", "verify").exits(0).says(&format!("workspace at {commit}"));
    }
}

#[test]
fn a_protected_previews_header_reaches_the_wait_and_the_checks_and_is_redacted() {
    const BYPASS: &str = "Zx81-bypass-Qw47";
    let preview = Server::start(|request| {
        let given = request.header("x-bypass");
        Some(Response::new(
            if given == BYPASS { 200 } else { 401 },
            "text/plain",
            format!("latte for {given}"),
        ))
    });
    let inputs = format!(
        "          agent: none\n          preview-url: {}\n          preview-timeout: ${{{{ vars.WAIT }}}}\n          preview-headers: \"X-Bypass: ${{{{ secrets.BYPASS }}}}\"\n          api-key:",
        preview.url()
    );
    let it = Stage::with(&TEMPLATE.replace("          api-key:", &inputs));
    let check =
        r#"{name: menu, run: 'curl -sf -H "$PREVIEW_HEADERS" $PREVIEW_URL/menu', expect: [latte]}"#;
    it.shop.write(
        ".proofrun/policy.yml",
        format!("sandbox: {{env: [PREVIEW_HEADERS]}}\nchecks: [{check}]\n"),
    );
    it.push("Check the preview");
    let pull = it.open("shop-discount");

    let run = |secret: &str, wait: &str| {
        it.on(&pull.event("opened"))
            .flag("secret", format!("BYPASS={secret}"))
            .flag("var", format!("WAIT={wait}"))
    };
    run("An0ther-value-77", "0s").exits(1).says("reason=no-verdict");
    assert!(pull.report().body.contains("The preview was not ready"), "{}", pull.report().body);

    run(BYPASS, "10m").exits(0);
    let report = pull.report().body;
    assert!(report.contains("latte for") && !report.contains(BYPASS), "{report}");
    assert_eq!(status(&pull), "success");
}

#[test]
fn a_retarget_is_verified_on_its_new_base_and_any_other_edit_runs_nothing() {
    let it = Stage::with(
        &merging_template()
            .replace("          api-key:", "          agent: none\n          api-key:"),
    );
    it.shop.write(
        ".proofrun/policy.yml",
        "checks: [{name: menu, run: cat shop/menu.txt, expect: [latte]}]\n",
    );
    it.shop.write("shop/menu.txt", "tea\n");
    let main = it.push("Check the menu");
    it.github.state().git.set("refs/heads/staging", &main);
    let pull = it.github.open("latte", &[("shop/menu.txt", "tea\nlatte\n")]);
    pull.retarget("staging");

    let mut renamed = pull.event("edited");
    renamed.payload["changes"] = testkit::json!({"title": {"from": "Untitled"}});
    it.merging_on(&renamed).exits(0);
    assert_eq!(it.github.count("GET /pulls/"), 0);

    it.merging_on(&pull.retarget_event("main")).exits(0);
    let [merge] = pull.merges().try_into().unwrap();
    assert_eq!((status(&pull).as_str(), merge.base.as_str()), ("success", "main"));
}
