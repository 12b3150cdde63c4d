//! How much is to be found out about a suite, so that no run is made that could not change the outcome.

use crate::model::suite::{Place, Step, Suite};

/// What is so of every run of one evaluation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// Why checks are not run on the base, if they are not.
    pub no_base: Option<NoBase>,
    /// One run can see what another left, as in a service.
    pub shares_state: bool,
    /// The change adds or edits a test file.
    pub changes_tests: bool,
    /// It changes nothing else, apart from what the policy skips.
    pub changes_only_tests: bool,
}

impl Conditions {
    /// If files that look like tests are all that could alter behaviour, they are the software.
    pub fn tests_are_software(self, alters_behaviour: bool) -> bool {
        self.changes_only_tests && alters_behaviour
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoBase {
    /// The checks are about a deployment of the head. The base can still be built and started.
    Preview,
    /// The policy says `base: false`.
    Policy,
}

impl NoBase {
    /// Whether this step is run on the base all the same.
    pub fn spares(self, step: Step) -> bool {
        self == Self::Preview && step.is_policys()
    }

    /// Completes "nothing is run on the base:".
    pub fn reason(self) -> &'static str {
        match self {
            Self::Preview => "the preview has only the head",
            Self::Policy => "the policy says `base: false`",
        }
    }
}

/// How far a failure is looked into. The runs go in turns: head, base, head, base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// One failure on the head is enough.
    Head,
    /// The base is run too.
    Base,
    /// If the base passes, the head is run again. If it fails, nobody will be blamed.
    Blame,
    /// The head is run again whatever the base does.
    HeadAgain,
    /// If the base fails, it is run again too, to see whether the sides fail alike.
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question {
    pub depth: Depth,
    /// If it passes, is it `new`?
    pub is_new: bool,
    /// The old code is also run with the change's test files copied there. To be `new`, a command must
    /// fail with them too. One that fails on the head fails alike if it does so with them.
    pub copies_tests: bool,
    /// Without a base, the base counts as passing.
    pub has_base: bool,
}

/// A question about each step of a suite and each check of it that is judged, in the order in which they run.
pub type Questions = Vec<(Place, Question)>;

pub fn for_each(suite: &Suite, question: impl Fn(Place) -> Question) -> Questions {
    let checks = suite.judged().map(|(index, _)| Place::Check(index));
    let places = Step::ALL.into_iter().map(Place::Step).chain(checks);
    places.map(|place| (place, question(place))).collect()
}
