//! What is known of a change when its reviewers are asked, and what their drafts have shown since.

use std::sync::Mutex;

use super::fate::Fate;
use super::inquiry::lock;
use super::remark;
use super::rerun::{Rerun, Setting};
use super::table::Column;
use super::truth::{Judgement, Truth};
use super::wording::MAX_SHOWN;
use super::{claims, naming, withdrawal};
use crate::Result;
use crate::model::last_verdict::LastVerdict;
use crate::model::record::{Record, Replayed, Withdrawn};
use crate::model::suite::{Suite, Version};
use crate::model::verdict::{Preparation, Verdict};

pub struct Hearing<'a> {
    pub(super) setting: &'a Setting<'a>,
    /// The record so far. Its failures are those that still stand.
    pub(super) record: &'a Record,
    /// Every failure that was carried into this evaluation, ended or not.
    pub(super) earlier_fates: &'a [Fate],
    /// The policy's comparisons and the kept ones, which a verdict can name.
    pub(super) comparisons: &'a [Rerun],
    /// Those of them that differ in a way that no verdict has reported.
    pub(super) unexplained: &'a [Rerun],
    pub(super) is_fresh: bool,
    /// The regressions that the reviewers' drafts have shown.
    pub(super) drafted: Mutex<Vec<Withdrawn>>,
}

/// The carried checks, and what follows from them.
pub(super) struct Carried {
    /// The failures first, then the withdrawn checks, then the last verdict's. Each check is here once.
    pub reruns: Vec<Rerun>,
    /// One for each failure that stood when the reviewers were asked.
    pub fates: Vec<Fate>,
    /// The checks that the change has broken, in case the verdict leaves them out.
    pub broken: Vec<Withdrawn>,
}

impl Hearing<'_> {
    /// What the policy's checks and the kept ones did.
    pub fn policy_results(&self) -> &[Replayed] {
        &self.record.results
    }

    /// The comparisons that a verdict must report.
    pub fn differences(&self) -> Result<Vec<Rerun>> {
        let mut differing = Vec::new();
        for rerun in self.unexplained {
            // A run since then may have shown that the base varies there too.
            let judgement = self.setting.inquiry.judge_to(&rerun.suite, Column::Policy.depth())?;
            if judgement.checks.iter().any(|(_, judged)| judged.truth == Truth::Regression) {
                differing.push(rerun.clone());
            }
        }
        Ok(differing)
    }

    /// The checks that earlier records carry, and what each does now.
    pub fn reruns(&self) -> Result<Vec<Rerun>> {
        Ok(self.carried(None)?.reruns)
    }

    /// The verdict that an agent last gave on this pull request.
    pub fn last_verdict(&self) -> Option<&LastVerdict> {
        self.record.earlier_verdict.as_ref()
    }

    pub fn remarks(&self) -> Vec<String> {
        remark::sentences(&self.setting.inquiry.remarks())
    }

    /// Whose scripts a verdict runs after, and with which projects.
    pub fn scripts(&self) -> (Version, &[String]) {
        (self.setting.version, &self.setting.projects)
    }

    /// Looks for regressions among the checks of an answer that is refused without being weighed.
    pub fn find_regressions(&self, draft: &Verdict) -> Result<()> {
        for part in naming::parts(self.setting, draft, &[]).unwrap_or_default() {
            let judgement =
                claims::judge(self.setting.inquiry, &part.suite, claims::Labels::Without)?;
            self.note_regressions(&part.suite, &judgement);
        }
        Ok(())
    }

    /// Returns the names of the regressions that were claimed to pass.
    pub(super) fn note_regressions(&self, suite: &Suite, judgement: &Judgement) -> Vec<String> {
        let mut names = Vec::new();
        for (index, judged) in &judgement.checks {
            if let Some(found) = withdrawal::of_draft(suite, *index, judged) {
                withdrawal::add(&mut lock(&self.drafted), &[found]);
                let check = &suite.checks[*index];
                names.extend(check.is_claimed_to_pass().then(|| check.name.clone()));
            }
        }
        names
    }

    /// A carried check whose own scripts no longer work runs under `verdicts`.
    pub(super) fn carried(&self, verdicts: Option<&Preparation>) -> Result<Carried> {
        let Self { setting, record, is_fresh, .. } = *self;
        let mut carried = Carried { reruns: Vec::new(), fates: Vec::new(), broken: Vec::new() };
        for failure in &record.failures {
            let fate = setting.fate(failure, is_fresh, verdicts)?;
            carried.reruns.extend(fate.rerun.clone());
            carried.fates.push(fate);
        }
        let ended = self.earlier_fates.iter().filter(|fate| fate.ending.is_some());
        carried.reruns.extend(ended.filter_map(|fate| fate.rerun.clone()));

        let depth = Column::SaysPasses.depth();
        for old in &record.withdrawn {
            let reruns = match old.suite(&setting.projects) {
                Some(suite) => setting.rerun(&suite, depth, verdicts, None)?,
                None => Vec::new(),
            };
            // It stands until it is seen to pass.
            if !reruns.iter().any(Rerun::passes) {
                let mut still = old.clone();
                if let Some(rerun) = reruns.iter().find(|rerun| rerun.judged.truth.fails()) {
                    still.result.observed = rerun.observed().shortened(rerun.check(), MAX_SHOWN);
                }
                withdrawal::add(&mut carried.broken, &[still]);
            }
            carried.add(reruns);
        }
        for suite in &record.suites {
            // A check that failed then is carried as a failure.
            let mut suite = suite.clone();
            let failed = suite.judged().filter(|(_, check)| check.fails()).map(|(index, _)| index);
            suite.unjudged.extend(failed.collect::<Vec<_>>());
            let reruns = setting.rerun(&suite, depth, verdicts, None)?;
            let broken: Vec<_> = reruns.iter().filter_map(withdrawal::of_rerun).collect();
            withdrawal::add(&mut carried.broken, &broken);
            carried.add(reruns);
        }
        Ok(carried)
    }
}

impl Carried {
    fn add(&mut self, reruns: Vec<Rerun>) {
        let known: Vec<_> = self.reruns.iter().map(Rerun::id).collect();
        self.reruns.extend(reruns.into_iter().filter(|rerun| !known.contains(&rerun.id())));
    }
}
