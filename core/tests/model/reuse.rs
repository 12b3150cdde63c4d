use proofrun_core::Error;
use proofrun_core::model::Sha;
use proofrun_core::model::record::{Evidence, Outcome, Record, Standing, Subject};
use proofrun_core::model::reuse::{NO_AGENT, Now, Route, route};
use proofrun_core::model::verdict::Conclusion;

use crate::sample;

fn sha(digit: u8) -> Sha {
    digit.to_string().repeat(40).parse().unwrap()
}

fn passed() -> Record {
    let mut record = sample();
    record.failures.clear();
    if let Outcome::Verdict(verdict) = &mut record.outcome {
        verdict.verdict = Conclusion::ConfirmedCorrect;
    }
    record
}

fn after(previous: &Record, edit: impl FnOnce(&mut Subject)) -> Route {
    let mut subject = Subject { head: sha(1), ..previous.subject.clone() };
    edit(&mut subject);
    route(&Now { subject: &subject, fresh: false, skipped: false, has_agent: true }, Some(previous))
}

#[test]
fn each_row_of_the_table_applies() {
    let other_tree = |now: &mut Subject| now.tree = Some(sha(2));
    assert_eq!(after(&passed(), |_| ()), Route::CarryOver);
    assert_eq!(
        after(&passed(), |now| (now.tree, now.base) = (Some(sha(2)), sha(3))),
        Route::ReplayPass
    );
    assert_eq!(
        after(&passed(), |now| (now.tree, now.merge_queue) = (Some(sha(2)), true)),
        Route::ReplayPass
    );
    assert_eq!(after(&passed(), other_tree), Route::Ask);
    assert_eq!(after(&sample(), other_tree), Route::ReplayFailures);
    assert_eq!(after(&sample(), |now| now.contract.clear()), Route::Ask);
    let broke = Record { outcome: Outcome::Error(Error::system("broke")), ..sample() };
    assert_eq!(after(&broke, other_tree), Route::ReplayFailures);
}

#[test]
fn a_pass_is_reused_only_if_nothing_that_it_rests_on_has_changed() {
    let mut reused = 0;
    for seed in 0..5000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut previous, mut subject) = (passed(), sample().subject);
        let mut spoiled = false;
        for _ in 0..rng.u8(..3) {
            spoiled = true;
            match rng.u8(..12) {
                0 => previous.evidence = Evidence::Claimed,
                1 => previous.agent = NO_AGENT.into(),
                2 => previous.failures = sample().failures,
                3 => previous.outcome = sample().outcome,
                4 => previous.outcome = Outcome::StandDown,
                5 => previous.subject.preview = Some("http://a".into()),
                6 => subject.preview = Some("http://a".into()),
                7 => subject.policy.clear(),
                8 => subject.pull = Some(8),
                9 => subject.repository = Some("acme/billing".into()),
                10 => subject.base_branch = Some("staging".into()),
                _ => (subject.tree, subject.patch_id) = (Some(sha(4)), Some(sha(5))),
            }
        }
        if rng.bool() {
            (subject.tree, subject.base) = (Some(sha(2)), sha(3));
        }
        let (fresh, skipped) = (rng.u8(..5) == 0, rng.u8(..5) == 0);
        let next =
            route(&Now { subject: &subject, fresh, skipped, has_agent: true }, Some(&previous));
        let reuses = matches!(next, Route::CarryOver | Route::ReplayPass);
        assert_eq!(reuses, !(spoiled || fresh || skipped), "seed {seed}");
        assert!(!reuses || previous.standing() == Standing::Pass, "seed {seed}");
        assert_eq!(
            next == Route::StandDown,
            skipped && !fresh && previous.failures.is_empty(),
            "seed {seed}"
        );
        reused += usize::from(reuses);
    }
    assert!(reused > 500);
}
