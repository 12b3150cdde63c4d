//! Running the checks that an earlier record carries.

use super::inquiry::Inquiry;
use super::question::Depth;
use super::refusal::HiddenFailure;
use super::remark::Remark;
use super::runner::On;
use super::selection::Selection;
use super::table::Column;
use super::truth::{Judged, Judgement, Truth};
use super::wording;
use crate::Result;
use crate::model::record::{Failure, Observed, Subject};
use crate::model::suite::{CheckId, Origin, Place, Step, Suite, Version};
use crate::model::text;
use crate::model::verdict::{Check, Preparation};

/// One carried check or one of the policy's comparisons, and what is true of it now.
#[derive(Clone, Debug)]
pub struct Rerun {
    /// It ends with the check, and is as it was run.
    pub suite: Suite,
    /// It is a proven failure that has not ended, or a comparison of the policy's that differs.
    pub stands: bool,
    pub(super) judged: Judged,
}

/// What every suite of an agent's is run with, once the policy's have been screened.
pub struct Setting<'a> {
    pub inquiry: &'a Inquiry<'a>,
    pub subject: &'a Subject,
    pub version: Version,
    /// The projects that the change touches, as far as this version of the policy has them.
    pub projects: Vec<String>,
    known_projects: &'a [String],
}

impl<'a> Setting<'a> {
    pub fn new(
        inquiry: &'a Inquiry<'a>,
        subject: &'a Subject,
        selection: &'a Selection,
        version: Version,
    ) -> Self {
        let known_projects = match version {
            Version::Trusted => &selection.trusted_projects,
            Version::Own => &selection.own_projects,
        };
        // A project that the change's own policy lacks must not be started on the base alone.
        let (projects, gone): (Vec<_>, Vec<_>) =
            selection.projects.iter().cloned().partition(|name| known_projects.contains(name));
        if !gone.is_empty() {
            inquiry.remark(Remark::ProjectsNotStarted(gone));
        }
        Self { inquiry, subject, version, projects, known_projects }
    }

    /// A carried suite keeps the projects that it was proven with, unless one of them has gone.
    fn adopt(&self, suite: &Suite) -> Suite {
        let mut suite = Suite { origin: Origin::Carried, version: self.version, ..suite.clone() };
        if let Some(gone) = suite.projects.iter().find(|it| !self.known_projects.contains(it)) {
            self.inquiry.remark(Remark::ProjectGone(gone.clone()));
            suite.projects = self.projects.clone();
        }
        suite
    }

    /// Has the runs that proved these failures count. Call this before their checks are run.
    pub fn recall<'f>(&self, failures: impl IntoIterator<Item = &'f Failure>) {
        for failure in failures {
            if let Some(id) = failure.suite().and_then(|suite| self.adopt(&suite).last_id()) {
                self.inquiry.log().recall(&id, failure);
            }
        }
    }

    /// Judges a carried suite. If its own scripts no longer work, it runs under `verdicts`.
    ///
    /// `worked_on` is the base on which those scripts are known to work. If they fail on that base
    /// too, then something is down, and other scripts would only be another check.
    pub fn rerun(
        &self,
        suite: &Suite,
        depth: Depth,
        verdicts: Option<&Preparation>,
        worked_on: Option<&Subject>,
    ) -> Result<Vec<Rerun>> {
        let mut suite = self.adopt(suite);
        let mut judgement = self.inquiry.judge_to(&suite, depth)?;
        if let Some(verdicts) = verdicts
            && self.has_lost_its_scripts(&suite, &judgement, worked_on)?
        {
            let has_lost_seed = judgement.stopped().is_some_and(|(step, _)| step == Step::Seed);
            let seed = std::mem::take(&mut suite.preparation.seed);
            suite.preparation = under(verdicts, &suite);
            // A fault that needs its data would seem to have gone without it.
            if !has_lost_seed && !seed.trim().is_empty() {
                suite.preparation.seed = seed;
            }
            judgement = self.inquiry.judge_to(&suite, depth)?;
        }
        self.inquiry.runner.keep_artifacts(&suite, On::Head, &judgement.head);
        self.inquiry.keep_pictures(&judgement);
        let rerun = |(index, judged)| Rerun::of(&suite, index, judged);
        Ok(judgement.checks.into_iter().map(rerun).collect())
    }

    fn has_lost_its_scripts(
        &self,
        suite: &Suite,
        judgement: &Judgement,
        worked_on: Option<&Subject>,
    ) -> Result<bool> {
        if judgement.stopped().is_none_or(|(step, _)| !suite.may_have_broken(step)) {
            return Ok(false);
        }
        let judgement = self.inquiry.judge_to(suite, Column::Policy.depth())?;
        Ok(match judgement.stopped().map(|(_, judged)| &judged.truth) {
            Some(Truth::Regression) => true,
            Some(Truth::FailsOnBoth { .. }) => {
                worked_on.is_none_or(|it| it.base != self.subject.base)
            }
            _ => false,
        })
    }
}

/// A verdict's scripts, with the files of both. The ones that the suite's checks name stay its own.
fn under(verdicts: &Preparation, suite: &Suite) -> Preparation {
    let mut preparation = verdicts.clone();
    for file in &suite.preparation.files {
        if suite.checks.iter().any(|check| text::names_path(&check.run, &file.path)) {
            preparation.files.retain(|other| other.path != file.path);
        }
        if preparation.files.iter().all(|other| other.path != file.path) {
            preparation.files.push(file.clone());
        }
    }
    preparation
}

impl Rerun {
    pub(super) fn of(suite: &Suite, index: usize, judged: Judged) -> Self {
        let Suite { checks, preparation, projects, .. } = suite;
        let ending = Suite::ending_with(&checks[index], &checks[..index], preparation, projects);
        let suite = Suite { origin: suite.origin.clone(), version: suite.version, ..ending };
        Self { suite, stands: false, judged }
    }

    /// The check's place in its suite.
    pub(super) fn index(&self) -> usize {
        self.suite.checks.len() - 1
    }

    pub fn check(&self) -> &Check {
        &self.suite.checks[self.index()]
    }

    pub fn id(&self) -> CheckId {
        self.suite.id(Place::Check(self.index()))
    }

    pub(super) fn carried_id(&self) -> CheckId {
        self.suite.carried_id(Place::Check(self.index()))
    }

    /// Completes "It ...", if it is a comparison that shows nothing either way.
    pub fn why_unproven(&self) -> Option<String> {
        let Truth::Unproven(why) = self.judged.truth else { return None };
        Some(wording::unproven(why))
    }

    /// Whether it passes, as far as the judge is concerned.
    pub fn passes(&self) -> bool {
        self.judged.truth.passes()
    }

    /// What it did on the head.
    pub fn observed(&self) -> &Observed {
        &self.judged.head.observed
    }

    pub fn hidden(&self) -> Option<&HiddenFailure> {
        self.judged.hidden.as_ref()
    }
}
