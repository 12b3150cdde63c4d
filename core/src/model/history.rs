//! What each check has been seen to do on a tree, so that running a job again cannot erase a failure.

use serde::{Deserialize, Serialize};

use crate::model::suite::CheckId;

/// How many entries a record keeps. It has room for a policy's checks and several verdicts.
const MAX_ENTRIES: usize = 300;
/// How many of one check's runs are kept at each end. Those between them are dropped.
const MAX_RUNS_AT_EACH_END: usize = 100;

/// What a check did in one run that nothing hindered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    HeadPassed,
    HeadFailed,
    BasePassed,
    BaseFailed,
}

/// The letter with which a record writes each of them.
const LETTERS: [(Seen, char); 4] = [
    (Seen::HeadPassed, 'H'),
    (Seen::HeadFailed, 'h'),
    (Seen::BasePassed, 'B'),
    (Seen::BaseFailed, 'b'),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored")]
struct Entry {
    /// A hash of the tree, the policy and the preview.
    tree: String,
    check: CheckId,
    /// One of the [`LETTERS`] for each run, in order.
    runs: String,
    /// The change makes it fail in some runs, and no later tree has been seen to fix that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    intermittent: bool,
    /// If it has failed on this tree and passed on the base, a hash of that base and the policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    passed_on: Option<String>,
}

/// The entry that was added to last comes last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct History(Vec<Entry>);

impl History {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A check's runs on one tree, in order.
    pub fn runs(&self, tree: &str, check: &CheckId) -> Vec<Seen> {
        let letters = self.entry(tree, check).into_iter().flat_map(|entry| entry.runs.chars());
        let seen = |letter| LETTERS.iter().find(|(_, it)| *it == letter).map(|(seen, _)| *seen);
        letters.filter_map(seen).collect()
    }

    /// Adds to a check's runs on one tree.
    pub fn add(&mut self, tree: &str, check: &CheckId, runs: &[Seen]) {
        let letter = |seen| LETTERS.iter().find(|(it, _)| it == seen).map(|(_, letter)| letter);
        self.take(tree, check, |entry| entry.runs.extend(runs.iter().filter_map(letter)));
        // A pass on another tree is of no further use. A failure is, if that tree is pushed again.
        self.0.retain(|entry| entry.tree == tree || entry.has_failure());
    }

    /// Adds what another job saw, without counting twice the runs that both jobs knew of.
    pub fn absorb(&mut self, other: &Self) {
        for theirs in &other.0 {
            self.take(&theirs.tree, &theirs.check, |ours| {
                let pairs = ours.runs.chars().zip(theirs.runs.chars());
                let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();
                ours.runs.extend(theirs.runs.chars().skip(shared));
                ours.intermittent |= theirs.intermittent;
                ours.passed_on = ours.passed_on.take().or(theirs.passed_on.clone());
            });
        }
    }

    /// Whether the change was shown, on this tree, to make a check fail in some runs.
    pub fn is_intermittent_on(&self, tree: &str, check: &CheckId) -> bool {
        self.entry(tree, check).is_some_and(|entry| entry.intermittent)
    }

    /// The same for any tree that has not been fixed since.
    pub fn is_intermittent(&self, check: &CheckId) -> bool {
        self.0.iter().any(|entry| entry.check == *check && entry.intermittent)
    }

    pub fn mark_intermittent(&mut self, tree: &str, check: &CheckId) {
        self.take(tree, check, |entry| entry.intermittent = true);
    }

    pub fn mark_fixed(&mut self, check: &CheckId) {
        for entry in self.0.iter_mut().filter(|entry| entry.check == *check) {
            entry.intermittent = false;
        }
    }

    /// Notes that a check which failed on `tree` has passed on its base.
    pub fn mark_passed_on(&mut self, tree: &str, check: &CheckId, base: &str) {
        self.take(tree, check, |entry| entry.passed_on = Some(base.to_owned()));
    }

    /// Whether that was so on any tree that had this base.
    pub fn has_passed_on(&self, base: &str, check: &CheckId) -> bool {
        self.0.iter().any(|entry| entry.check == *check && entry.passed_on.as_deref() == Some(base))
    }

    /// Gives a check's entries the identity that it has in this release.
    pub fn rename(&mut self, old: &CheckId, new: &CheckId) {
        for entry in self.0.iter_mut().filter(|entry| entry.check == *old) {
            entry.check = new.clone();
        }
    }

    fn entry(&self, tree: &str, check: &CheckId) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.tree == tree && entry.check == *check)
    }

    /// Edits an entry, which is made if there is none, and puts it last.
    fn take(&mut self, tree: &str, check: &CheckId, edit: impl FnOnce(&mut Entry)) {
        let known = self.0.extract_if(.., |it| it.tree == tree && it.check == *check).next();
        let mut entry = known.unwrap_or_else(|| Entry {
            tree: tree.to_owned(),
            check: check.clone(),
            runs: String::new(),
            intermittent: false,
            passed_on: None,
        });
        edit(&mut entry);
        entry.shorten();
        if self.0.len() >= MAX_ENTRIES {
            let oldest_pass = self.0.iter().position(|entry| !entry.has_failure());
            self.0.remove(oldest_pass.unwrap_or(0));
        }
        self.0.push(entry);
    }
}

impl Entry {
    fn has_failure(&self) -> bool {
        self.intermittent || self.runs.contains('h')
    }

    fn shorten(&mut self) {
        // Before the first failure, one pass says as much as many.
        while self.runs.starts_with("HH") {
            self.runs.remove(0);
        }
        let letters: Vec<_> = self.runs.chars().collect();
        if letters.len() > 2 * MAX_RUNS_AT_EACH_END {
            let last = &letters[letters.len() - MAX_RUNS_AT_EACH_END..];
            self.runs = letters[..MAX_RUNS_AT_EACH_END].iter().chain(last).collect();
        }
    }
}

/// An entry as a record of any format holds it.
#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Format3 {
        tree: String,
        check: CheckId,
        runs: String,
        #[serde(default)]
        intermittent: bool,
        #[serde(default)]
        passed_on: Option<String>,
    },
    Format2 {
        id: Format2Id,
        seen: Format2Seen,
        #[serde(default)]
        intermittent: bool,
        #[serde(default)]
        fixed_on: Option<String>,
    },
}

#[derive(Deserialize)]
struct Format2Id {
    tree: String,
    exact: CheckId,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Format2Seen {
    Passed,
    Failed,
    Both,
    /// It did not pass, and that was not held against the change.
    Doubtful,
}

impl From<Stored> for Entry {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Format3 { tree, check, runs, intermittent, passed_on } => {
                Self { tree, check, runs, intermittent, passed_on }
            }
            Stored::Format2 { id, seen, intermittent, fixed_on } => {
                let runs = match seen {
                    Format2Seen::Passed => "H",
                    Format2Seen::Failed => "hBh",
                    Format2Seen::Both => "Hh",
                    Format2Seen::Doubtful => "",
                };
                let intermittent = intermittent && fixed_on.is_none();
                Self {
                    tree: id.tree,
                    check: id.exact,
                    runs: runs.into(),
                    intermittent,
                    passed_on: None,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Seen::{BasePassed, HeadFailed, HeadPassed};
    use super::*;

    fn id(name: &str) -> CheckId {
        serde_json::from_value(name.into()).unwrap()
    }

    #[test]
    fn no_number_of_passes_pushes_a_failure_out() {
        let mut history = History::default();
        history.add("a", &id("x"), &[HeadPassed; 500]);
        history.add("a", &id("x"), &[HeadFailed]);
        history.add("a", &id("x"), &[HeadPassed; 500]);
        for number in 0..2 * MAX_ENTRIES {
            history.add("b", &id(&number.to_string()), &[HeadPassed]);
        }
        let runs = history.runs("a", &id("x"));
        assert_eq!((runs[1], runs.len()), (HeadFailed, 2 * MAX_RUNS_AT_EACH_END));
        assert_eq!(history.0.len(), MAX_ENTRIES);
    }

    #[test]
    fn two_jobs_that_started_from_one_record_each_add_their_own_runs() {
        let mut start = History::default();
        start.add("a", &id("x"), &[HeadFailed, BasePassed]);
        let (mut one, mut other) = (start.clone(), start.clone());
        one.add("a", &id("x"), &[HeadFailed]);
        other.add("a", &id("x"), &[HeadPassed]);
        one.absorb(&other);
        one.absorb(&start);
        assert_eq!(one.runs("a", &id("x")), [HeadFailed, BasePassed, HeadFailed, HeadPassed]);
    }

    #[test]
    fn format_2_keeps_its_failures_and_whether_a_race_was_fixed() {
        let entry = |exact: &str, seen: &str| json!({"id": {"tree": "a", "exact": exact, "similar": "s"}, "seen": seen});
        let (mut racing, mut fixed) = (entry("racing", "both"), entry("fixed", "both"));
        racing["intermittent"] = true.into();
        fixed["intermittent"] = true.into();
        fixed["fixed_on"] = "b".into();
        let stored = json!([entry("failed", "failed"), racing, fixed]);
        let history: History = serde_json::from_value(stored).unwrap();
        assert_eq!(history.runs("a", &id("failed")), [HeadFailed, BasePassed, HeadFailed]);
        assert!(history.is_intermittent(&id("racing")) && !history.is_intermittent(&id("fixed")));
        assert_eq!(serde_json::from_value::<History>(json!(history)).unwrap(), history);
    }
}
