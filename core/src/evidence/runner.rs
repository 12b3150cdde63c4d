//! What the rules ask of whoever makes the runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::probe::FileToCover;
use super::trial::{RecordingId, Trial};
use crate::model::difference::{Comparison, Difference};
use crate::model::suite::{Place, Step, Suite};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum On {
    Head,
    Base,
}

/// How long each command takes when it works, where that is known.
pub type Times = BTreeMap<Place, Duration>;

/// The run that the judge needs next.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub suite: &'a Suite,
    pub on: On,
    /// The last command to run.
    pub through: Place,
    /// It is this side's first run that far, so it is one that a report may show.
    pub is_first: bool,
    /// This build is in question, so it must be made again even if there is one already.
    pub rebuild: Option<Step>,
    /// The project whose script failed on the head, and which the base must therefore have.
    pub failed_project: Option<String>,
    /// The suite has failed, so this run must not differ from the machine in any way that it need not.
    pub plain_copy: bool,
    /// The head's test files are to be copied over the built base.
    pub with_head_tests: bool,
    /// A command that takes far longer than this has hung.
    pub usual: Times,
}

impl<'a> Request<'a> {
    /// One run of a whole suite on the head, for a person who only wants to see what it does.
    pub fn whole(suite: &'a Suite) -> Self {
        let last_check = suite.checks.len().checked_sub(1).map(Place::Check);
        Self {
            suite,
            on: On::Head,
            through: last_check.unwrap_or(Place::Step(Step::Setup)),
            is_first: true,
            rebuild: None,
            failed_project: None,
            plain_copy: true,
            with_head_tests: false,
            usual: Times::new(),
        }
    }
}

/// Makes runs and reports what it saw. It decides nothing.
pub trait Runner: Sync {
    fn run(&self, request: &Request<'_>) -> Result<Trial>;

    /// Runs a suite's checks where the software cannot work, once for each way of spoiling it.
    fn controls(&self, suite: &Suite, head: &Trial) -> Result<Vec<Trial>>;

    /// Each changed file outside the policy's `skip` that has something to run or to open.
    fn files_to_cover(&self) -> Result<Arc<[FileToCover]>>;

    /// Runs a suite on the head with the probes of those files in place.
    fn run_probed(&self, suite: &Suite, head: &Trial) -> Result<Trial>;

    /// Compares one run of a command with others, which all ended in one way. There is at least one.
    fn compare(&self, run: RecordingId, with: &[RecordingId]) -> Result<Comparison>;

    /// Keeps the pictures that a difference names, because the report shows it.
    fn keep_pictures(&self, difference: &Difference);

    /// Keeps what a run saved, because the report is about that run.
    fn keep_artifacts(&self, suite: &Suite, on: On, trial: &Trial);

    /// The change's files that are taken for tests.
    fn test_files(&self) -> &[String];

    /// A sentence on a submodule or an LFS file that the runs have lacked, if there is one.
    fn gap(&self) -> Option<String>;

    /// The error for `what` having been ended by the job's limit.
    fn timed_out(&self, what: &str) -> Error;

    /// Does both, at the same time if runs cannot disturb each other and otherwise in this order.
    fn overlap(&self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
        first();
        second();
    }
}
