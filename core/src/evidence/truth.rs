//! What the judge can say of a check. A build or a setup is judged as a check is.

use std::sync::Arc;

use super::refusal::{HiddenFailure, Refusal};
use super::seeding::BadData;
use super::trial::{Executed, RecordingId, Trial};
use crate::Error;
use crate::model::suite::{Place, Step};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Truth {
    /// Something stopped it that says nothing about the change, or about the base.
    Hindered(Hindrance),
    /// It has both passed and failed on one tree, and has not settled as a pass or a regression. Or
    /// it fails on both sides, and the runs of one side disagree.
    Unsteady,
    /// It passes, and failed twice on the base.
    New,
    Passes,
    /// It failed twice on the head and passed on the base in between, or it is unsteady only on the head.
    Regression,
    /// `alike` is false too if the question did not need it.
    FailsOnBoth {
        alike: bool,
    },
    /// It failed on the head, and the question did not need to know more.
    Fails,
    /// It is a comparison that found no difference, and could not have found one.
    Unproven(Unproven),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unproven {
    NoBase,
    /// The base does not get as far as the command, cannot start it, or hangs in it.
    BaseCannotRunIt,
    /// Both sides exit with this status, which is not the one that the check names.
    BothExit(i32),
    /// Next to nothing is left once what varies on the base is left out.
    NothingLeft,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hindrance {
    Refused(Refusal),
    /// The job's limit ended it.
    OutOfTime,
    /// The change adds a submodule or an LFS file that nobody fetched.
    Unfetched(Error),
    /// Its suite wrote to these tracked files, so what ran was not the change.
    Overwrote {
        files: Vec<String>,
        advice: Option<String>,
    },
    /// It is a seed, and what it left cannot be used.
    BadData(BadData),
    /// A step or an earlier check kept it from running.
    NotReached,
}

/// How often an unsteady check has been run on its tree, in every job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub head_runs: usize,
    pub head_failures: usize,
    pub base_runs: usize,
    pub base_failures: usize,
    /// Its passes on the head since it last failed there.
    pub passes_running: usize,
}

/// What is true of one command, and the runs that show it.
#[derive(Clone, Debug)]
pub struct Judged {
    pub truth: Truth,
    pub head: Executed,
    /// Absent if it did not run on the base, or if it passes, is not new and never passed there.
    pub base: Option<Executed>,
    /// It passes, and did so on the base only once the change's test files were copied there.
    pub needs_copied_tests: bool,
    /// Present if it failed twice on the base, with an output that a later job would see again.
    pub base_digest: Option<String>,
    /// The step that kept it from running on the base.
    pub base_stopped: Option<(Step, Executed)>,
    /// Present if it has both passed and failed on one tree, unless it is a regression that has never
    /// passed on the head.
    pub tally: Option<Tally>,
    /// What a pipe hid in any of its runs on the head.
    pub hidden: Option<HiddenFailure>,
    /// For a comparison, the runs that did as the head does: the base's if it passes, or else its own.
    pub peers: Vec<RecordingId>,
    /// For a comparison, the pages and files of which all or most varies on the base.
    pub left_out: Vec<String>,
}

/// What is true of a suite.
#[derive(Clone, Debug)]
pub struct Judgement {
    /// The steps, as far as the first that does not pass.
    pub steps: Vec<(Step, Judged)>,
    /// The checks that were asked about, with their places.
    pub checks: Vec<(usize, Judged)>,
    /// A run of the whole suite on each side, for artifacts, controls and coverage.
    pub head: Arc<Trial>,
    pub base: Option<Arc<Trial>>,
}

impl Truth {
    pub fn passes(&self) -> bool {
        matches!(self, Self::Passes | Self::New)
    }

    pub fn is_unproven(&self) -> bool {
        matches!(self, Self::Unproven(_))
    }

    /// Whether it is known to fail on the head, whoever is to blame.
    pub fn fails(&self) -> bool {
        matches!(self, Self::Regression | Self::FailsOnBoth { .. } | Self::Fails)
    }
}

impl Judged {
    /// A command that has no run worth showing.
    pub fn hindered(hindrance: Hindrance, why: String) -> Self {
        Self {
            truth: Truth::Hindered(hindrance),
            head: Executed::not_run(why),
            base: None,
            needs_copied_tests: false,
            base_digest: None,
            base_stopped: None,
            tally: None,
            hidden: None,
            peers: Vec::new(),
            left_out: Vec::new(),
        }
    }
}

impl Judgement {
    /// The step that keeps the checks from running on the head.
    pub fn stopped(&self) -> Option<(Step, &Judged)> {
        let (step, last) = self.steps.last()?;
        (!last.truth.passes()).then_some((*step, last))
    }

    pub fn first_not_passing(&self) -> Option<Place> {
        let check =
            self.checks.iter().find(|(_, it)| !it.truth.passes() && !it.truth.is_unproven());
        let step = self.stopped().map(|(step, _)| Place::Step(step));
        step.or(check.map(|(index, _)| Place::Check(*index)))
    }
}
