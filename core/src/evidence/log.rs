//! The one ordered log of what every run on a tree was seen to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::comparison;
use super::question::Questions;
use super::runner::{On, Request, Runner};
use super::sighting::{Reading, Sighting, Sightings};
use super::trial::Trial;
use super::truth::Hindrance;
use crate::Result;
use crate::model::history::{History, Seen};
use crate::model::record::{Failure, Subject};
use crate::model::suite::{CheckId, Place, Step, Suite, short_hash};

pub struct Log {
    /// Tells this tree, policy and preview from any other.
    tree: String,
    /// The same for its base, which the trees of several pushes may share.
    base: String,
    /// What earlier jobs saw.
    history: History,
    sightings: BTreeMap<CheckId, Vec<Sighting>>,
    /// The runs that wrote to tracked files, by the identity of their last command.
    overwrites: BTreeMap<CheckId, Arc<Trial>>,
    /// The commands that have failed on the probed tree, with how many runs each had by then.
    doubted: BTreeMap<CheckId, usize>,
    /// The software has been seen to do something that works only in a plain copy.
    pub needs_plain_copy: bool,
}

/// A suite and the questions about it, with the identity of each command worked out once.
pub struct Inquest<'a> {
    pub suite: &'a Suite,
    pub questions: Questions,
    ids: BTreeMap<Place, CheckId>,
}

impl<'a> Inquest<'a> {
    pub fn new(suite: &'a Suite, questions: Questions) -> Self {
        let checks = (0..suite.checks.len()).map(Place::Check);
        let places = Step::ALL.into_iter().map(Place::Step).chain(checks);
        Self { suite, questions, ids: places.map(|place| (place, suite.id(place))).collect() }
    }

    pub fn id(&self, place: Place) -> &CheckId {
        &self.ids[&place]
    }

    /// The last command that is asked about.
    pub fn last(&self) -> Place {
        self.questions.last().map_or(Place::Step(Step::Setup), |(place, _)| *place)
    }

    pub fn saw(&self, place: Place) -> &[String] {
        match place {
            Place::Check(index) => &self.suite.checks[index].saw,
            Place::Step(_) => &[],
        }
    }
}

fn tree_of(subject: &Subject) -> String {
    short_hash(&json!([subject.tree, subject.policy, subject.preview]))
}

impl Log {
    pub fn new(subject: &Subject, history: History) -> Self {
        Self {
            tree: tree_of(subject),
            base: short_hash(&json!([subject.base, subject.policy])),
            history,
            sightings: BTreeMap::new(),
            overwrites: BTreeMap::new(),
            doubted: BTreeMap::new(),
            needs_plain_copy: false,
        }
    }

    pub fn add(&mut self, inquest: &Inquest<'_>, request: &Request<'_>, trial: Trial) {
        let trial = Arc::new(trial);
        self.needs_plain_copy |= trial.needs_plain_copy;
        // Which command wrote is not known, so the run says nothing about any of them.
        if !trial.touched.is_empty() {
            self.overwrites.insert(inquest.id(inquest.last()).clone(), trial);
            return;
        }
        // A build that passes from nothing shows that its failure was only the cache's doing.
        let build = trial.get(Place::Step(Step::PolicyBuild));
        if request.on == On::Head && build.is_some_and(|it| it.observed.passed()) {
            let is_void = |it: &Sighting| {
                let stopped_at = it.trial.stopped().map(|(step, _)| step);
                it.trial.is_from_cache && stopped_at == Some(Step::PolicyBuild)
            };
            for id in inquest.ids.values() {
                self.sightings.entry(id.clone()).and_modify(|all| all.retain(|it| !is_void(it)));
            }
        }
        for (&place, id) in inquest.ids.range(..=request.through) {
            let all = self.sightings.entry(id.clone()).or_default();
            // A failure in any other kind of run was then only the sandbox's doing.
            if trial.needs_plain_copy {
                let passed = |it: &Sighting| it.executed().is_some_and(|it| it.observed.passed());
                all.retain(|it| it.plain_copy || passed(it) || !is_in_a_run(it.place));
            }
            // A build that was only reused has not been seen again.
            let is_reused = !is_in_a_run(place)
                && request.rebuild.map(Place::Step) != Some(place)
                && all.iter().any(|it| it.on == request.on);
            if !is_reused {
                all.push(Sighting {
                    on: request.on,
                    trial: trial.clone(),
                    place,
                    looked_for: inquest.saw(place).to_vec(),
                    plain_copy: request.plain_copy,
                    with_head_tests: request.with_head_tests,
                    compared: None,
                });
            }
        }
    }

    /// Reads each comparison of a suite again, now that a run has been added.
    pub fn compare(&mut self, inquest: &Inquest<'_>, runner: &dyn Runner) -> Result<()> {
        for (index, check) in inquest.suite.checks.iter().enumerate().filter(|(_, it)| it.same) {
            if let Some(all) = self.sightings.get_mut(inquest.id(Place::Check(index))) {
                comparison::read(all, check, runner)?;
            }
        }
        Ok(())
    }

    pub fn sightings(&self, id: &CheckId) -> Sightings {
        let all = self.sightings.get(id).map_or(&[][..], Vec::as_slice);
        let since_doubt = self.doubted.get(id).map(|runs| all.get(*runs..).unwrap_or(all));
        Sightings {
            is_in_doubt: since_doubt.is_some_and(|runs| runs.iter().all(|it| it.on != On::Head)),
            earlier: self.history.runs(&self.tree, id),
            now: all.iter().filter(|it| it.counts()).map(|it| (it.clone(), it.read(all))).collect(),
            uncounted: all.iter().filter(|it| !it.counts()).cloned().collect(),
            base_passed_earlier: self.history.has_passed_on(&self.base, id),
            is_proven_unsteady: self.history.is_intermittent_on(&self.tree, id),
            was_proven_unsteady: self.history.is_intermittent(id),
        }
    }

    /// Has a command run on the head once more. Returns false if it was doubted before.
    pub fn doubt(&mut self, id: &CheckId) -> bool {
        let is_first = !self.doubted.contains_key(id);
        let runs = self.sightings.get(id).map_or(0, Vec::len);
        self.doubted.entry(id.clone()).or_insert(runs);
        is_first
    }

    /// The run in which a suite wrote to tracked files, if there was one.
    pub fn overwrite(&self, inquest: &Inquest<'_>) -> Option<(&Arc<Trial>, Hindrance)> {
        let trial = self.overwrites.get(inquest.id(inquest.last()))?;
        let (files, advice) = (trial.touched.clone(), trial.lock_file_advice.clone());
        Some((trial, Hindrance::Overwrote { files, advice }))
    }

    /// Makes sure that the runs which proved a failure count, even if the history has lost them.
    pub fn recall(&mut self, id: &CheckId, failure: &Failure) {
        let tree = tree_of(&failure.subject);
        if self.history.runs(&tree, id).is_empty() && tree == self.tree {
            let failed_on_base = failure.on_base || failure.base_exit.is_some();
            let base = if failed_on_base { Seen::BaseFailed } else { Seen::BasePassed };
            self.history.add(&tree, id, &[Seen::HeadFailed, base, Seen::HeadFailed]);
        }
        if failure.intermittent && !self.history.is_intermittent(id) {
            self.history.mark_intermittent(&tree, id);
        }
    }

    /// Notes that the change makes a check fail in some runs, or that it no longer does.
    pub fn set_proven_unsteady(&mut self, id: &CheckId, is_so: bool) {
        if is_so {
            self.history.mark_intermittent(&self.tree, id);
        } else {
            self.history.mark_fixed(id);
        }
    }

    /// What every job so far has seen.
    pub fn history(&self) -> History {
        let mut history = self.history.clone();
        for id in self.sightings.keys() {
            let sightings = self.sightings(id);
            let ran_on_head = |(sighting, reading): &(Sighting, Reading)| {
                sighting.executed().is_some() && !matches!(reading, Reading::Hindered(_))
            };
            if sightings.on(On::Head).any(ran_on_head) {
                history.add(&self.tree, id, &sightings.seen_now());
            }
            // An earlier job may have had the same tree on another base.
            let base_passed = sightings.seen_now().contains(&Seen::BasePassed);
            if base_passed && sightings.seen().contains(&Seen::HeadFailed) {
                history.mark_passed_on(&self.tree, id, &self.base);
            }
        }
        history
    }
}

/// A build is made once, apart from the runs that start from it.
fn is_in_a_run(place: Place) -> bool {
    !matches!(place, Place::Step(step) if step.is_build())
}
