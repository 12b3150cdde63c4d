//! Drawing one verdict from the reviews of a change.

use super::answer::Accepted;
use super::carrying::end;
use super::inquiry::Inquiry;
use super::{explanation, withdrawal};
use crate::model::record::{Ending, Failure, Record, Replayed, Source};
use crate::model::suite::Origin;
use crate::model::verdict::{Conclusion, Verdict};
use crate::{Error, Result};

/// The worst verdict counts. A proven fault is reported even if another review broke.
pub fn conclude(
    inquiry: &Inquiry<'_>,
    record: &mut Record,
    reviews: Vec<Result<Accepted>>,
) -> Result<Verdict> {
    let first_error = reviews.iter().find_map(|review| review.as_ref().err()).cloned();
    let mut all: Vec<_> = reviews.into_iter().flatten().collect();
    all.sort_by_key(|accepted| match accepted.verdict.verdict {
        Conclusion::ConfirmedIncorrect => 0,
        Conclusion::NotLocallyTestable => 1,
        Conclusion::ConfirmedCorrect => 2,
    });
    let counts = |worst: &&Accepted| first_error.is_none() || !worst.proofs.is_empty();
    let Some(worst) = all.first().filter(counts) else {
        return Err(first_error.unwrap_or_else(|| Error::system("no reviewer was asked")));
    };

    // A failure that ran under the verdict's scripts is reported with what it did there.
    for failure in &mut record.failures {
        if let Some(latest) = worst.standing.iter().find(|it| it.is_of_same_check(failure)) {
            failure.now = latest.now.clone();
        }
    }
    record.withdrawn.clear();
    for accepted in &all {
        let ending = |failure: &Failure| {
            let mut endings = accepted.endings.iter();
            endings.find(|(ended, _)| ended.is_of_same_check(failure)).map(|(_, how)| *how)
        };
        for remark in end(record, ending).into_iter().chain(accepted.remark.clone()) {
            inquiry.remark(remark);
        }
        withdrawal::add(&mut record.withdrawn, &accepted.withdrawn);
    }
    for accepted in &all {
        let suites = accepted.suites();
        record.withdrawn.retain(|withdrawn| !withdrawal::is_in(&suites, withdrawn));
        for proof in &accepted.proofs {
            add_proof(record, proof.clone());
        }
    }

    for (suite, judgement) in &worst.runs {
        inquiry.keep_artifacts(suite, judgement);
    }
    let (own, named): (Vec<_>, Vec<_>) =
        worst.suites().into_iter().partition(|suite| suite.origin == Origin::Verdict);
    if !own.is_empty() {
        record.suites = own;
    }
    for suite in &named {
        explanation::add(&mut record.explained, &record.subject, suite, &worst.results);
    }
    record.results.retain(|screened| !worst.results.iter().any(|it| takes_place_of(it, screened)));
    record.results.extend_from_slice(&worst.results);
    record.coverage = worst.coverage.clone();
    Ok(worst.verdict.clone())
}

/// Whether a verdict's result is that of one of the policy's comparisons, which it named.
fn takes_place_of(result: &Replayed, screened: &Replayed) -> bool {
    let (ours, theirs) = (&result.check, &screened.check);
    result.source == Source::Policy
        && result.kept_in == screened.kept_in
        && (&ours.name, &ours.run, ours.same) == (&theirs.name, &theirs.run, theirs.same)
}

fn add_proof(record: &mut Record, mut proof: Failure) {
    let mut earlier = record.failures.iter().filter(|it| it.is_of_same_check(&proof));
    proof.intermittent |= earlier.any(|earlier| earlier.intermittent);
    end(record, |earlier| earlier.is_of_same_check(&proof).then_some(Ending::ProvenAgain));
    record.failures.push(proof);
}
