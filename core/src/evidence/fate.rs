//! Whether a proven failure stays or ends, now that its check has been run again.

use super::question::Depth;
use super::rerun::{Rerun, Setting};
use super::table::{Column, Consequence, consequence};
use super::truth::{Hindrance, Judged, Truth};
use super::wording::MAX_SHOWN;
use crate::model::record::{Ending, Failure, Observed};
use crate::model::suite::{Place, Suite};
use crate::model::text;
use crate::model::verdict::Preparation;
use crate::{Error, Result};

const NO_COMMANDS: &str = "The record had no room for its commands, so only a person can end it, by accepting the change.";

pub struct Fate {
    /// The failure, with what its check did just now.
    pub failure: Failure,
    /// Absent if its check cannot be run.
    pub rerun: Option<Rerun>,
    pub ending: Option<Ending>,
    /// The base has not moved since the proof, and yet fails as it did not then. Whatever is down
    /// may hide the fault on the head too.
    pub is_obscured: bool,
    /// Its check is unsteady, so there can be no verdict.
    pub error: Option<Error>,
}

impl Setting<'_> {
    /// `verdicts` has the scripts to fall back on, if there is a verdict.
    pub fn fate(
        &self,
        failure: &Failure,
        is_fresh: bool,
        verdicts: Option<&Preparation>,
    ) -> Result<Fate> {
        let mut fate = Fate {
            failure: failure.clone(),
            rerun: None,
            ending: None,
            is_obscured: false,
            error: None,
        };
        let Some(suite) = failure.suite() else {
            fate.failure.now = Observed::could_not_run(NO_COMMANDS.into());
            return Ok(fate);
        };
        let Some(mut rerun) = self.look_into(failure, &suite, is_fresh, verdicts)? else {
            return Ok(fate);
        };
        let judged = &rerun.judged;
        match consequence(Column::EarlierFailure, &judged.truth) {
            Consequence::Ends => fate.ending = Some(Ending::Passes),
            Consequence::MayEnd if self.ends_by_failing_alike(failure, judged, is_fresh) => {
                fate.ending = Some(Ending::FailsAlike);
            }
            Consequence::Error => {
                let place = Place::Check(rerun.index());
                fate.error = Some(self.inquiry.no_verdict(&rerun.suite, place, judged));
            }
            _ => {}
        }
        fate.is_obscured = fate.ending.is_none() && self.is_obscured(failure, judged);
        fate.failure.now = now(failure, judged).shortened(&failure.check, MAX_SHOWN);
        fate.failure.intermittent |= judged.tally.is_some_and(|it| it.head_failures < it.head_runs);
        rerun.stands = fate.ending.is_none();
        fate.rerun = Some(rerun);
        Ok(fate)
    }

    /// Goes only as deep as could end the failure. One that still shows needs no second look.
    fn look_into(
        &self,
        failure: &Failure,
        suite: &Suite,
        is_fresh: bool,
        verdicts: Option<&Preparation>,
    ) -> Result<Option<Rerun>> {
        let rerun = |depth| -> Result<Option<Rerun>> {
            Ok(self.rerun(suite, depth, verdicts, Some(&failure.subject))?.pop())
        };
        let shows_fault =
            |it: &Option<Rerun>| it.as_ref().is_some_and(|it| it.observed().shows_fault());
        let first = rerun(Depth::Head)?;
        if !shows_fault(&first) {
            return rerun(Column::EarlierFailure.depth());
        }
        // While the fault still shows, the base can have come to share it only by moving.
        let base_has_moved = failure.subject.base != self.subject.base;
        let may_end = is_fresh || base_has_moved && !failure.on_base;
        if !may_end {
            return Ok(first);
        }
        let beside_base = rerun(Depth::Base)?;
        let base = beside_base.as_ref().and_then(|it| it.judged.base.as_ref());
        if base.is_some_and(|base| base.observed.shows_fault()) {
            return rerun(Column::EarlierFailure.depth());
        }
        Ok(first)
    }

    fn ends_by_failing_alike(&self, failure: &Failure, judged: &Judged, is_fresh: bool) -> bool {
        let Some(base) = judged.base.as_ref().map(|base| &base.observed) else { return false };
        (is_as_at_the_proof(failure, base) || base.shows_fault())
            && (is_fresh || !failure.on_base)
            && !self.names_renamed_file(failure)
    }

    fn is_obscured(&self, failure: &Failure, judged: &Judged) -> bool {
        let has_changed = |base: &Observed| !base.passed() && !is_as_at_the_proof(failure, base);
        failure.subject.base == self.subject.base
            && judged.base.as_ref().is_some_and(|base| has_changed(&base.observed))
    }

    /// A file that was only renamed is as absent from the head as from the base, and no more fixed.
    fn names_renamed_file(&self, failure: &Failure) -> bool {
        let Preparation { build, setup, files } = &failure.preparation;
        let checks = failure.before.iter().chain([&failure.check]).map(|check| &check.run);
        let scripts: Vec<_> =
            checks.chain([build, setup]).chain(files.iter().map(|file| &file.content)).collect();
        let renamed = self.inquiry.runner.renamed_since(&failure.subject.head);
        renamed.iter().any(|old| scripts.iter().any(|script| text::names_path(script, old)))
    }
}

/// In an outage both sides fail alike too, but not as the base did at the proof.
fn is_as_at_the_proof(failure: &Failure, base: &Observed) -> bool {
    match &failure.base_digest {
        Some(digest) => *digest == base.digest(),
        None => failure.base_exit.is_some_and(|exit| base.exit() == Some(exit)),
    }
}

/// What a failure's check is recorded as doing now. It shows the fault only if that was really seen.
fn now(failure: &Failure, judged: &Judged) -> Observed {
    let observed = judged.head.observed.clone();
    match &judged.truth {
        Truth::Hindered(Hindrance::Refused(refusal)) => {
            Observed::could_not_run(refusal.sentence.clone())
        }
        Truth::Hindered(Hindrance::Unfetched(error)) => Observed::could_not_run(error.to_string()),
        // It passed in each of this job's runs, which does not clear it.
        Truth::Regression if observed.exit().is_none() && !observed.timed_out() => {
            failure.now.clone()
        }
        _ => observed,
    }
}
