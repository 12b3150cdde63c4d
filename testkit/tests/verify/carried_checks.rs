//! What a record carries is not lost to a later verdict, a setup or an error.

use testkit::json;
use testkit::till::*;

use crate::network::Scene;
use crate::till;

const STANDS: &str = "An earlier failure still stands";
const ENDED: &str = "The earlier failure \"prints 1000\" has ended: its check passes.";

#[test]
fn a_failure_that_now_prints_another_fault_is_not_replaced_by_a_check_that_expects_the_same() {
    let answering = |quote: u32| format!("case $1 in /quote) echo {quote};; *) echo 200;; esac\n");
    // The page is one that the change has broken, or one that it adds.
    for on_the_base in [200, 404] {
        let till = till("");
        till.rebase_on("get.sh", &answering(on_the_base));
        till.write("get.sh", answering(500));
        till.discount();
        till.verify_as(&verdict(INCORRECT, [fails("bash get.sh /quote", "200", "500")])).exits(1);

        till.write("get.sh", answering(502)).commit("Try a fix");
        let healthy = [passes("./price 20", "1900"), passes("bash get.sh /healthz", "200")];
        let healthy = leaving_out(&verdict(CORRECT, healthy), &["get.sh"]);
        let run = till.verify_again_as(&healthy).exits(1);
        run.says(STANDS).says("│ 502").never_says("has ended");
    }
}

#[test]
fn a_failure_whose_setup_survives_a_refusal_is_not_ended_by_a_setup_that_hides_the_fault() {
    let Scene { till, internet } = Scene::new("sandbox: {hosts: []}");
    till.charge("$1 * rate + ${FEE:-100}");
    let reporting = with(&overcharges(), "setup", "curl -s other.test || true");
    internet.enter(till.verify_as(&reporting)).exits(1);

    let checks = [passes("./price 20", "1900"), passes("./price 10", "1000")];
    let hiding = with(&verdict(CORRECT, checks), "setup", "echo FEE=0 >>$PROOFRUN_ENV");
    for (fee, fresh) in [(100, "true"), (50, "false")] {
        till.charge(&format!("$1 == 20 ? 1900 : $1 * rate + ${{FEE:-{fee}}}"));
        let run = internet.enter(till.verify_again_as(&hiding).flag("fresh", fresh)).exits(1);
        run.says(STANDS).says(&format!("│ cents {}", 1000 + fee)).never_says("has ended");
    }
    till.discount();
    internet.enter(till.verify_again_as(&hiding)).exits(0).says(ENDED);
}

#[test]
fn a_failure_whose_setup_the_change_has_broken_runs_under_the_verdicts() {
    let till = till("");
    till.rebase_on("open.sh", "echo 10 >~/order\n");
    till.overcharge();
    let wrong = verdict(INCORRECT, [fails("./price $(cat ~/order)", "1000", "1100")]);
    till.verify_as(&with(&wrong, "setup", "bash open.sh")).exits(1);

    till.write("open.sh", "test \"$1\" = --till && echo 10 >~/order\n");
    till.charge("$1 == 20 ? 1900 : $1 * rate + 50");
    let works = with(&discount_works(), "setup", "bash open.sh --till");
    till.verify_again_as(&works).exits(1).says(STANDS).says("cents 1050");
    till.discount();
    till.verify_again_as(&works).exits(0).says(ENDED);
}

#[test]
fn a_pass_that_a_push_breaks_is_remembered_through_a_models_error() {
    let till = till("");
    till.discount();
    let both = verdict(CORRECT, [passes("./price 20", "1900"), passes("./price 1", "100")]);
    till.verify_as(&both).exits(0);
    till.charge("$1 >= 20 ? 1900 : 7");
    till.verify_again_with_no_answer().exits(2);

    let run = till.verify_again_as(&discount_works()).exits(0);
    run.says("note: prints 100  (regression, withdrawn by the agent)").says("│ cents 7");
    let prompts = till.prompts();
    assert!(prompts.contains("\"prints 100\", expecting [\"100\"], fails now"), "{prompts}");
}

#[test]
fn the_end_of_a_failure_is_reported_however_many_other_remarks_there_are() {
    let old_price = |n| json!({"name": format!("old {n}"), "run": "./price 20", "expect": [2000]});
    let till = till(&json!({"checks": Vec::from_iter((0..25).map(old_price))}).to_string());
    till.charge("$1 == 10 ? 1100 : $1 * rate");
    till.verify_as(&overcharges()).exits(1);

    till.write(".proofrun/policy.yml", "");
    till.discount();
    let run = till.verify_again_as(&discount_works()).exits(0).says(ENDED);
    assert!(run.text().matches("fails on this change, which removes it").count() >= 20, "{run}");
}
