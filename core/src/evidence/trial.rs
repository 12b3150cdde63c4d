//! What one run of a suite was seen to do.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::probe::ProbeId;
use super::refusal::{HiddenFailure, Refusal};
use super::seeding::{BadData, SeededOnHead};
use crate::Error;
use crate::model::record::Observed;
use crate::model::suite::{Place, Step};
use crate::model::usage::Usage;

/// Stands for all that a command printed and saved, which its runner has set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordingId(pub usize);

/// One command that was due to run.
#[derive(Clone, Debug)]
pub struct Executed {
    pub observed: Observed,
    pub took: Duration,
    /// It was ended by its own `timeout`, or for taking far longer than it usually does. Either is
    /// a failure, which being ended by the job's limit is not.
    pub overran: bool,
    /// What the sandbox refused to it, or to the setups that it relies on.
    pub refusals: Vec<Refusal>,
    /// It passed, but a pipe hid a failure in it.
    pub hidden: Option<HiddenFailure>,
    /// It is a seed that ran to its end, and failed only by what it left.
    pub bad_data: Option<BadData>,
    /// A step's scripts, for a person to read. It is empty for a check.
    pub scripts: String,
    /// Only a comparison has one.
    pub recording: Option<RecordingId>,
    /// Only a comparison with `within` is measured.
    pub usage: Option<Usage>,
    /// The changed files that were opened while it ran on the head.
    pub opened: BTreeSet<PathBuf>,
    /// The probes that were hit while it ran on the probed tree.
    pub hits: BTreeSet<ProbeId>,
}

/// One run.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// The steps that had a script, as far as the first that did not pass.
    pub steps: Vec<(Step, Executed)>,
    /// The project whose script did not pass, if it was a project's.
    pub failed_project: Option<String>,
    /// The checks that got their turn.
    pub checks: Vec<Executed>,
    /// How long it took, without any build that it did not have to make.
    pub took: Duration,
    /// Tracked files that the suite's own commands wrote to.
    pub touched: Vec<String>,
    /// How to leave those alone, if one of them is a lock file.
    pub lock_file_advice: Option<String>,
    /// Names a submodule or an LFS file that the change adds, and that this run did not have.
    pub unfetched: Option<Error>,
    /// It did something that works only in a plain copy, such as renaming a folder of the build's.
    pub needs_plain_copy: bool,
    /// Its build started from another commit's cache, which may be the cause of a failure.
    pub is_from_cache: bool,
    /// Present if its data is not the base's.
    pub seeded_on_head: Option<SeededOnHead>,
    /// Runs of different rounds had data that was seeded apart, with other ids and dates.
    pub seeding_round: usize,
    /// The changed files that the builds opened, if that is known.
    pub opened_by_builds: Option<BTreeSet<PathBuf>>,
    /// The number under which its runner has set aside what it left in `$PROOFRUN_ARTIFACTS`.
    pub artifacts: Option<usize>,
}

impl Executed {
    pub fn new(observed: Observed, took: Duration) -> Self {
        Self {
            observed,
            took,
            overran: false,
            refusals: Vec::new(),
            hidden: None,
            bad_data: None,
            scripts: String::new(),
            recording: None,
            usage: None,
            opened: BTreeSet::new(),
            hits: BTreeSet::new(),
        }
    }

    pub fn not_run(why: String) -> Self {
        Self::new(Observed::could_not_run(why), Duration::ZERO)
    }

    /// Whether it ran out of the time that the job had for it.
    pub fn was_cut_short(&self) -> bool {
        self.observed.timed_out() && !self.overran
    }
}

impl Trial {
    /// The step that kept the checks from running.
    pub fn stopped(&self) -> Option<(Step, &Executed)> {
        let (step, last) = self.steps.last()?;
        (!last.observed.passed()).then_some((*step, last))
    }

    pub fn get(&self, place: Place) -> Option<&Executed> {
        match place {
            Place::Step(wanted) => {
                self.steps.iter().rfind(|(step, _)| *step == wanted).map(|(_, executed)| executed)
            }
            Place::Check(index) => self.checks.get(index),
        }
    }
}
