//! What becomes of a persona's `disallowedTools`.

use testkit::Step;
use testkit::till::*;

use crate::vendors::scene;

const VERIFIER: &str = ".proofrun/personas/verifier.md";

fn disallowing(rule: &str) -> String {
    format!("---\ndisallowedTools: [\"{rule}\"]\n---\nBe brief.")
}

#[test]
fn a_rule_against_merging_is_accepted_while_a_run_has_no_login_to_merge_with() {
    let look = "echo tokens: ${GH_TOKEN:-none} ${GITHUB_TOKEN:-none}; cat ~/.config/gh/hosts.yml";
    let (till, model) = scene("api", "", [Step::run(look), concludes(&discount_works())]);
    till.move_base(VERIFIER, &disallowing("Bash(gh pr merge*)"));
    till.world().set_env("GH_TOKEN", "dummy-one").set_env("GITHUB_TOKEN", "dummy-two");
    till.world().write("home/.config/gh/hosts.yml", "user: LOGGED-IN");
    till.verify().exits(0);
    assert!(model.saw("Run no command that matches: Bash(gh pr merge*)"));
    assert!(model.saw("tokens: none none") && !model.saw("LOGGED-IN"));

    let unconfined = till.verify().flag("sandbox", "false").exits(2);
    unconfined.says("`Bash(gh pr merge*)`").says("leave out `--sandbox false`");
    assert_eq!(model.calls(), 2);
}

#[test]
fn a_rule_that_would_not_hold_is_refused_by_name() {
    let (till, model) = scene("api", "", []);
    till.move_base(VERIFIER, &disallowing("Bash(curl *)"));
    till.verify().exits(2).says("`Bash(curl *)` would not hold");
    assert_eq!(model.calls(), 0);
}
