//! Everything that has been seen of one verdict's evidence.

use proofrun_core::model::reach::FileReach;
use proofrun_core::model::record::Observed;

use super::trial::{Step, Trial};

/// How often an unsteady check is run on each side.
pub const STEADINESS_RUNS: u32 = 10;
/// How many of those it must fail on the head to be the change's fault.
pub const FAILURES_TO_BLAME: u32 = 3;

#[derive(Clone, Debug)]
pub struct Observations {
    pub head: HeadRuns,
    pub comparison: Option<Comparison>,
    /// Runs can leave state for each other, and the head has not yet been run again after the base.
    pub state_unchecked: bool,
    pub reach: Option<Vec<FileReach>>,
}

/// A plan's runs on the head.
#[derive(Clone, Debug)]
pub struct HeadRuns {
    pub first: Trial,
    /// The checks that have both passed and failed on this tree.
    pub unsteady: Vec<Unsteady>,
    /// A setup that worked in one run and not in another, and how it failed.
    pub flaky_step: Option<(Step, Observed)>,
}

#[derive(Clone, Debug)]
pub struct Comparison {
    /// The runs with spoiled files.
    pub controls: Vec<Trial>,
    /// The run on the base, or why there was none.
    pub base: Result<Trial, &'static str>,
}

#[derive(Clone, Debug)]
pub struct Unsteady {
    /// The check's place in its plan.
    pub index: usize,
    /// One of its failures. It is absent if they were all in an earlier job.
    pub failure: Option<Observed>,
    pub head: Tally,
    pub base: Tally,
    /// The runs share a service, so one may have seen what another left there.
    pub shared_state: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub runs: u32,
    pub failures: u32,
}

impl HeadRuns {
    /// Whether every run has come out as the first did.
    pub fn is_steady(&self) -> bool {
        self.unsteady.is_empty() && self.flaky_step.is_none()
    }
}

impl Unsteady {
    /// The failure that shows the change to be at fault, if it has been shown to be.
    pub fn regression(&self) -> Option<&Observed> {
        let base_is_steady = self.base.runs >= STEADINESS_RUNS && self.base.failures == 0;
        self.failure.as_ref().filter(|_| self.head.failures >= FAILURES_TO_BLAME && base_is_steady)
    }

    /// Completes the sentence "The check ...".
    pub fn describe(&self) -> String {
        let Self { head, base, .. } = self;
        let mut words = "has both passed and failed on this tree".to_owned();
        if head.runs > 0 {
            words +=
                &format!(", and then failed {} of {} runs on the head", head.failures, head.runs);
        }
        if base.runs > 0 {
            words += &format!(" and {} of {} on the base", base.failures, base.runs);
        }
        words
    }
}

pub const SHARED_STATE: &str = "Runs here have shared state, such as a service, so one run can see \
    what another left. Give each run a database of its own, named after $PROOFRUN_RUN_ID, or start \
    one in `setup`. docs/recipes.md shows both.";
