//! Other tools' verdicts.

use testkit::Cmd;

use crate::scene::{CLAIM, GateCmd, Scene};

fn claim(pr: &Scene, verdict: &str) -> Cmd {
    pr.gate_on(&pr.event("opened")).merging().input("verdict", verdict).input("head", pr.head())
}

#[test]
fn a_claimed_rejection_blocks_and_a_claimed_pass_merges_marked_as_claimed() {
    let pr = Scene::new();
    claim(&pr, &CLAIM.replace("merge", "Reject").replace("pass", "FAIL")).gives(1, "incorrect");
    pr.shows(&["Ordered ten.", "Fails: <b>price</b> (claimed)"]);
    pr.push(&[("price.py", "print(102)\n")]);
    claim(&pr, &format!("\u{feff}{CLAIM}\r\n")).gives(0, "verified");
    pr.shows(&["Claimed: proofrun did not replay"]);
    assert_eq!(pr.merges().len(), 1);
}

#[test]
fn a_policy_that_wants_replayed_evidence_refuses_a_claim_in_either_format() {
    let pr = Scene::with_policy("evidence: replayed");
    claim(&pr, CLAIM).gives(1, "claimed");
    claim(&pr, &pr.pass()["outcome"]["verdict"].to_string()).gives(1, "claimed");
}

#[test]
fn a_claim_neither_outlives_its_commit_nor_clears_a_proven_failure() {
    let pr = Scene::new();
    pr.gate(&pr.fail()).gives(1, "incorrect");
    let stale = claim(&pr, CLAIM);
    pr.push(&[("price.py", "print(102)\n")]);
    stale.gives(1, "superseded");
    claim(&pr, CLAIM).gives(1, "earlier-failure");
}

#[test]
fn a_claim_that_is_prose_empty_or_at_odds_with_itself_never_passes() {
    let pr = Scene::new();
    let elsewhere = pr.pass()["outcome"]["verdict"].to_string().replace(&pr.head(), &pr.base());
    for (verdict, why) in [
        ("CONFIRMED CORRECT", "cannot be used"),
        (&CLAIM.replace("pass", "fail"), "none failing"),
        (&CLAIM.replace("pass", "skip"), "at least one passing check"),
        (&CLAIM.replace("merge", "maybe"), "not `merge` or `reject`"),
        (&CLAIM.replace("Works.", &"x".repeat(30_000)), "larger than the limit"),
        (&elsewhere, "but the head is"),
    ] {
        claim(&pr, verdict).gives(2, "gate-error").says(why);
    }
    claim(&pr, CLAIM).input("head", "").exits(2).says("--head");
    assert_eq!(pr.writes(), 0);
    claim(&pr, "").gives(2, "no-record");
}

#[test]
fn a_secret_in_a_claim_is_redacted_everywhere() {
    let pr = Scene::new();
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    claim(&pr, &CLAIM.replace("Works.", &secret)).gives(0, "verified").never_says(&secret);
    assert!(!format!("{}{}", pr.report().body, pr.stored()).contains(&secret));
}

#[test]
fn rerunning_an_older_claims_job_leaves_the_newer_rejection_standing() {
    let pr = Scene::new();
    let report = |verdict: &str| claim(&pr, verdict).env_remove("PROOFRUN_MERGE_TOKEN");
    report(CLAIM).gives(0, "verified");
    report(&CLAIM.replace("merge", "reject")).gives(1, "incorrect");
    claim(&pr, CLAIM).env("GITHUB_RUN_ATTEMPT", "2").gives(1, "incorrect");
    // A new run that says the same is a new opinion.
    claim(&pr, CLAIM).env("GITHUB_RUN_ATTEMPT", "1").gives(0, "verified");
}
