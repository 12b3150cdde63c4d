//! The results that a record shows, and the verdicts that proofrun gives with no agent.

use super::table;
use super::truth::Judged;
use super::wording::MAX_SHOWN;
use crate::model::record::{Label, Replayed, Source};
use crate::model::suite::{Origin, Suite};
use crate::model::verdict::{Check, Conclusion, Verdict};
use crate::model::{Sha, text};

pub fn result(suite: &Suite, check: &Check, judged: &Judged) -> Replayed {
    let label = table::label(judged);
    let base = judged.base.as_ref().filter(|_| label.is_some_and(|it| it != Label::Unchanged));
    let (source, kept_in) = match &suite.origin {
        Origin::Policy => (Source::Policy, None),
        Origin::Kept(path) => (Source::Policy, Some(path.clone())),
        Origin::Verdict | Origin::Carried => (Source::Agent, None),
    };
    Replayed {
        source,
        kept_in,
        check: check.clone(),
        observed: judged.head.observed.shortened(check, MAX_SHOWN),
        base: base.map(|base| base.observed.shortened(check, MAX_SHOWN)),
        label,
        vacuous: judged.truth.is_unproven(),
    }
}

pub fn incorrect(head: &Sha, summary: String, results: &[Replayed]) -> Verdict {
    verdict(Conclusion::ConfirmedIncorrect, head, summary, results)
}

fn verdict(conclusion: Conclusion, head: &Sha, summary: String, results: &[Replayed]) -> Verdict {
    Verdict {
        alters_behaviour: conclusion == Conclusion::ConfirmedIncorrect,
        checks: results.iter().map(|result| result.check.clone()).collect(),
        ..Verdict::new(conclusion, head, summary)
    }
}

/// With no agent, nothing confirms that a change was right to replace a check which it fails.
pub fn unconfirmed(head: &Sha, results: &[Replayed]) -> Verdict {
    let summary =
        "This change fails a part of the policy that it also edits or removes, and there is \
        no agent to confirm that it should."
            .into();
    let missing = "An agent, or a person to accept the change.".into();
    Verdict { missing, ..verdict(Conclusion::NotLocallyTestable, head, summary, results) }
}

/// With no agent, nothing says whether the differences in these comparisons are meant.
pub fn unexplained(head: &Sha, names: &[String], results: &[Replayed]) -> Verdict {
    let names = text::some_of(&Vec::from_iter(names.iter().map(|name| format!("{name:?}"))));
    let summary = format!(
        "The head differs from the base in {names}, and there is no agent to say whether it should."
    );
    let missing = "An agent, or a person to look at the difference and accept the change.".into();
    Verdict { missing, ..verdict(Conclusion::NotLocallyTestable, head, summary, results) }
}

/// With no agent, the policy's checks are all the evidence that there is.
pub fn policy_alone(head: &Sha, results: &[Replayed]) -> Verdict {
    let passed = results.iter().filter(|result| result.observed.passed());
    if passed.clone().any(|result| !result.vacuous) {
        let summary = format!(
            "The policy's {} passed. Nothing else was tried.",
            text::count(passed.count(), "check")
        );
        return verdict(Conclusion::ConfirmedCorrect, head, summary, results);
    }
    let summary =
        "There is no agent, and for these files the policy has no check that runs the software."
            .into();
    let missing = "An agent, or a check in .proofrun/policy.yml that runs the software and whose \
        `paths`, if it or its project has any, cover this change."
        .into();
    Verdict { missing, ..verdict(Conclusion::NotLocallyTestable, head, summary, results) }
}
