//! A record's checks, as every form of the report lists them.

use crate::model::difference::Difference;
use crate::model::location::Location;
use crate::model::record::{Basis, Failure, Label, Observed, Record, Replayed, Source, Subject};
use crate::model::text;
use crate::model::verdict::{Check, CheckResult, Conclusion, VerdictFile};

/// In the order in which a report lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Failure,
    /// A finding that does not block.
    Note,
    /// It fails, and the agent says that this is right.
    Intended,
    /// It did not pass, but it proves nothing or is not held against the change.
    Unproven,
    Pass,
}

pub struct Entry<'a> {
    pub kind: Kind,
    pub check: &'a Check,
    /// Absent for a check that was only claimed.
    pub head: Option<&'a Observed>,
    pub base: Option<&'a Observed>,
    /// Such as `regression, policy`.
    pub label: String,
    /// What was being tested when the check's `at` was written, if that is known.
    pub subject: Option<&'a Subject>,
    /// The files that it had in `$PROOFRUN_FILES`.
    pub files: &'a [VerdictFile],
}

/// Failures come first, then notes.
pub fn entries(record: &Record) -> Vec<Entry<'_>> {
    let files = record.verdict().map_or(&[][..], |verdict| &verdict.files);
    let subject_of = |check: &Check| match record.basis {
        Basis::SamePatch => None,
        Basis::StillFailing => {
            record.failures.iter().find(|it| it.check == *check).map(|it| &it.subject)
        }
        Basis::Agent | Basis::Policy | Basis::SameTree => Some(&record.subject),
    };
    // A check that a verdict gave by its name has files of its own.
    let files_of = |check: &Check| {
        let suite = record.suites.iter().find(|suite| suite.checks.contains(check));
        suite.map_or(files, |suite| &suite.preparation.files)
    };
    let replayed = record.results.iter().map(|result| Entry {
        subject: subject_of(&result.check),
        files: files_of(&result.check),
        ..Entry::of_result(result)
    });
    let claims = record.verdict().into_iter().flat_map(|verdict| &verdict.checks);
    let claims = claims.filter(|check| record.results.iter().all(|it| it.check.name != check.name));
    let claimed = claims.map(|check| Entry {
        kind: match check.result {
            CheckResult::Fail => Kind::Failure,
            CheckResult::Note => Kind::Note,
            CheckResult::Intended => Kind::Intended,
            CheckResult::Pass => Kind::Pass,
        },
        check,
        head: None,
        base: None,
        label: "claimed".into(),
        subject: subject_of(check),
        files,
    });
    // A record with no agent's verdict, or with one that blocks, only remembers them.
    let shows_withdrawn = record.basis != Basis::Policy
        && record.verdict().is_some_and(|it| it.verdict != Conclusion::ConfirmedIncorrect);
    let blocks = |check| record.earlier_failures().any(|it| it.check.has_same_command(check));
    let withdrawn =
        record.withdrawn.iter().filter(|it| shows_withdrawn && !blocks(&it.result.check));
    let withdrawn = withdrawn.map(|withdrawn| Entry {
        label: match withdrawn.result.label {
            Some(Label::Regression) => "regression, withdrawn by the agent".into(),
            _ => "passed earlier, withdrawn by the agent".into(),
        },
        ..Entry::of_result(&withdrawn.result)
    });
    let earlier = record.earlier_failures().map(Entry::of_failure);
    let mut entries: Vec<_> = replayed.chain(earlier).chain(claimed).chain(withdrawn).collect();
    entries.sort_by_key(|entry| entry.kind);
    entries
}

/// What the agent suspects and did not run, each with its place. Untrusted text.
pub fn concerns(record: &Record) -> impl Iterator<Item = (Location<'_>, &str)> {
    let subject = (record.basis != Basis::SamePatch).then_some(&record.subject);
    let concerns = record.verdict().into_iter().flat_map(|verdict| &verdict.concerns);
    concerns.map(move |concern| (Location { at: &concern.at, subject }, concern.text.as_str()))
}

impl<'a> Entry<'a> {
    pub fn of_result(result: &'a Replayed) -> Self {
        let label = match result.vacuous {
            true => Some("proves nothing"),
            false if result.check.result == CheckResult::Intended => None,
            false => result.label.map(|label| label.as_str()),
        };
        let policy = (result.source == Source::Policy).then_some("policy");
        let source = result.kept_in.as_deref().or(policy);
        let kind = match result.check.result {
            _ if result.observed.passed() => Kind::Pass,
            _ if result.vacuous => Kind::Unproven,
            CheckResult::Note => Kind::Note,
            CheckResult::Intended => Kind::Intended,
            CheckResult::Pass if result.base.as_ref().is_some_and(|it| !it.passed()) => {
                Kind::Unproven
            }
            CheckResult::Pass | CheckResult::Fail => Kind::Failure,
        };
        Self {
            kind,
            check: &result.check,
            head: Some(&result.observed),
            base: result.base.as_ref(),
            label: label.into_iter().chain(source).collect::<Vec<_>>().join(", "),
            subject: None,
            files: &[],
        }
    }

    fn of_failure(failure: &'a Failure) -> Self {
        Self {
            kind: Kind::Failure,
            check: &failure.check,
            head: Some(&failure.now),
            base: None,
            label: format!("proven at {}", failure.subject.head.short()),
            subject: Some(&failure.subject),
            files: &failure.preparation.files,
        }
    }

    pub fn location(&self) -> Location<'a> {
        Location { at: &self.check.at, subject: self.subject }
    }

    /// Whether a report shows it in full, with what each side printed.
    pub fn is_finding(&self) -> bool {
        matches!(self.kind, Kind::Failure | Kind::Note | Kind::Intended)
    }

    /// The texts of `saw` that the head printed.
    pub fn seen(&self) -> Vec<String> {
        let is_seen = |text: &&String| {
            self.head.is_none_or(|head| head.exit().is_some() && !head.unseen.contains(text))
        };
        // A comparison's is only the digest of its difference.
        self.check.saw.iter().filter(|_| !self.check.same).filter(is_seen).cloned().collect()
    }

    /// How the head differs from the base, if this is a comparison and it does.
    pub fn difference(&self) -> Option<&'a Difference> {
        self.head?.difference.as_deref()
    }

    /// What it did on the base and then on the head, as far as that is known.
    pub fn sides(&self) -> impl Iterator<Item = (&'static str, &'a Observed)> + use<'a> {
        let sides = [("base", self.base), ("head", self.head)].into_iter();
        sides.filter_map(|(side, observed)| Some((side, observed?)))
    }

    /// The files that its command names.
    pub fn named_files(&self) -> impl Iterator<Item = &'a VerdictFile> {
        let run = &self.check.run;
        self.files.iter().filter(|file| text::names_path(run, &file.path))
    }
}
