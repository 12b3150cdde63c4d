//! What one command did in one run, and how to read that beside its other runs.

use std::sync::Arc;

use super::refusal::{HiddenFailure, Refusal};
use super::runner::On;
use super::trial::{Executed, Trial};
use super::truth::Hindrance;
use crate::model::difference::Comparison;
use crate::model::history::Seen;
use crate::model::record::Observed;
use crate::model::suite::{Place, Step};

#[derive(Clone, Debug)]
pub struct Sighting {
    pub on: On,
    pub trial: Arc<Trial>,
    pub place: Place,
    /// The texts of `saw` that its output was searched for.
    pub looked_for: Vec<String>,
    pub plain_copy: bool,
    pub with_head_tests: bool,
    /// Present for a comparison that ran to its end, or to its own time limit.
    pub compared: Option<Compared>,
}

/// One run of a comparison, beside the base's runs so far.
#[derive(Clone, Debug)]
pub struct Compared {
    /// What it did, but passing or failing as a comparison does.
    pub executed: Executed,
    pub comparison: Option<Comparison>,
    /// The base's runs are enough to say whether it passed.
    pub counts: bool,
    /// It will count once the base has been run again.
    pub awaits_base: bool,
    /// It took too long only beside the best of the base's runs.
    pub is_close: bool,
}

impl Compared {
    pub fn new(executed: Executed) -> Self {
        Self { executed, comparison: None, counts: true, awaits_base: false, is_close: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    Passed,
    Failed,
    Hindered(Hindrance),
    /// This step failed before it. The step is what has to be judged.
    Blocked(Step),
}

/// One command's runs on one tree and its base.
#[derive(Debug, Default)]
pub struct Sightings {
    /// Those of earlier jobs.
    pub earlier: Vec<Seen>,
    /// Those of this job, in order.
    pub now: Vec<(Sighting, Reading)>,
    /// A comparison's other runs on the head, which are neither passes nor failures.
    pub uncounted: Vec<Sighting>,
    /// It passed on this same base in an earlier job, for this tree or another.
    pub base_passed_earlier: bool,
    /// It has been shown on this tree to fail in some runs because of the change.
    pub is_proven_unsteady: bool,
    /// The same on any tree that has not been seen to be fixed.
    pub was_proven_unsteady: bool,
    /// It has failed on the probed tree, and has not been run on the head since.
    pub is_in_doubt: bool,
}

impl Sighting {
    /// Absent if it did not run, which is so for a step that has no script.
    pub fn executed(&self) -> Option<&Executed> {
        self.compared.as_ref().map(|it| &it.executed).or(self.trial.get(self.place))
    }

    pub fn counts(&self) -> bool {
        self.compared.as_ref().is_none_or(|it| it.counts)
    }

    /// What it did, for a check that has this `saw`. A failure that a pipe hid is shown as one.
    pub fn shown(&self, reading: &Reading, saw: &[String]) -> Option<Executed> {
        let mut executed = self.executed()?.clone();
        let Observed { unseen, difference, .. } = &executed.observed;
        let is_unseen = |text: &&String| match self.compared {
            Some(_) => difference.as_ref().is_none_or(|it| it.digest != **text),
            None => !self.looked_for.contains(text) || unseen.contains(text),
        };
        executed.observed.unseen = saw.iter().filter(is_unseen).cloned().collect();
        if let Some((command, exit)) = self.hidden_writer()
            && *reading == Reading::Failed
            && executed.observed.difference.is_none()
        {
            let Observed { output, unseen, .. } = executed.observed;
            let output = format!("{output}[A pipe hid that `{command}` exited {exit}.]\n");
            executed.observed = Observed::ran(Some(exit.into()), output, Vec::new(), unseen);
        }
        Some(executed)
    }

    pub fn has_looked_for(&self, saw: &[String]) -> bool {
        self.compared.is_some() || saw.iter().all(|text| self.looked_for.contains(text))
    }

    /// Whether both have the same status, and show the same of a `saw` that both were searched for.
    pub fn ends_like(&self, other: &Self) -> bool {
        let Some((ours, theirs)) = self.executed().zip(other.executed()) else { return false };
        let (ours, theirs) = (&ours.observed, &theirs.observed);
        ours.status == theirs.status
            && (self.looked_for != other.looked_for || ours.unseen == theirs.unseen)
    }

    fn hidden_writer(&self) -> Option<(&str, u8)> {
        self.executed()?.hidden.as_ref().and_then(HiddenFailure::writer)
    }

    /// `all` has every run of the same command in this job.
    pub fn read(&self, all: &[Self]) -> Reading {
        let Some(executed) = self.executed() else {
            return match (self.trial.stopped(), self.place) {
                (Some((step, _)), place) if Place::Step(step) < place => Reading::Blocked(step),
                (_, Place::Step(_)) => Reading::Passed,
                (_, Place::Check(_)) => Reading::Hindered(Hindrance::NotReached),
            };
        };
        if executed.observed.passed() && !self.hides_a_failure_of_its_own(all) {
            return Reading::Passed;
        }
        if let Some(bad) = executed.bad_data {
            return Reading::Hindered(Hindrance::BadData(bad));
        }
        let refusal = executed.refusals.iter().find(|refusal| self.is_hindered_by(refusal, all));
        match (refusal, &self.trial.unfetched) {
            _ if executed.was_cut_short() => Reading::Hindered(Hindrance::OutOfTime),
            (Some(refusal), _) => Reading::Hindered(Hindrance::Refused(refusal.clone())),
            (None, Some(error)) => Reading::Hindered(Hindrance::Unfetched(error.clone())),
            (None, None) => Reading::Failed,
        }
    }

    /// A command before a pipe may be meant to fail, and then it does so on the base too.
    fn hides_a_failure_of_its_own(&self, all: &[Self]) -> bool {
        let Some(writer) = self.hidden_writer().filter(|_| self.on == On::Head) else {
            return false;
        };
        let on_base = all.iter().filter(|other| other.on == On::Base);
        let mut hidden = on_base.filter_map(|other| other.executed()?.hidden.as_ref());
        !hidden.any(|failure| failure.is_of(writer))
    }

    /// A refusal is no hindrance if the command has been seen to pass in spite of it.
    fn is_hindered_by(&self, refusal: &Refusal, all: &[Self]) -> bool {
        // The base is often meant to fail, and then names all kinds of things that it lacks.
        if self.on == On::Base && !refusal.is_certain() {
            return false;
        }
        let mut passes = all.iter().filter_map(Self::executed).filter(|it| it.observed.passed());
        !passes.any(|pass| refusal.is_hint() || pass.refusals.contains(refusal))
    }
}

impl Sightings {
    /// This job's runs on one side. The head's are only those that got as far as the command, and the
    /// base's only those of the base as it is.
    pub fn on(&self, on: On) -> impl DoubleEndedIterator<Item = &(Sighting, Reading)> + Clone {
        self.now.iter().filter(move |(sighting, reading)| match on {
            On::Head => sighting.on == on && !matches!(reading, Reading::Blocked(_)),
            On::Base => sighting.on == on && !sighting.with_head_tests,
        })
    }

    pub fn has_run_on(&self, on: On) -> bool {
        self.now.iter().map(|(it, _)| it).chain(&self.uncounted).any(|it| it.on == on)
    }

    pub fn awaits_base(&self) -> bool {
        self.uncounted.iter().filter_map(|it| it.compared.as_ref()).any(|it| it.awaits_base)
    }

    /// This job's runs that were not hindered, in order.
    pub fn seen_now(&self) -> Vec<Seen> {
        let seen = |(sighting, reading): &(Sighting, Reading)| match (sighting.on, reading) {
            _ if sighting.with_head_tests => None,
            (On::Head, Reading::Passed) => Some(Seen::HeadPassed),
            (On::Head, Reading::Failed) => Some(Seen::HeadFailed),
            (On::Base, Reading::Passed) => Some(Seen::BasePassed),
            (On::Base, Reading::Failed) => Some(Seen::BaseFailed),
            (_, Reading::Hindered(_) | Reading::Blocked(_)) => None,
        };
        self.now.iter().filter_map(seen).collect()
    }

    /// The same for every job.
    pub fn seen(&self) -> Vec<Seen> {
        [self.earlier.clone(), self.seen_now()].concat()
    }

    /// The last two of this job's failures on one side, the later one first.
    pub fn last_two_failures(&self, on: On) -> Option<[&Observed; 2]> {
        let failures = self.on(on).rev().filter(|(_, reading)| *reading == Reading::Failed);
        let mut outputs = failures.filter_map(|(it, _)| Some(&it.executed()?.observed));
        Some([outputs.next()?, outputs.next()?])
    }

    pub fn hindrance(&self, on: On) -> Option<&Hindrance> {
        self.on(on).find_map(|(_, reading)| match reading {
            Reading::Hindered(hindrance) => Some(hindrance),
            _ => None,
        })
    }
}
