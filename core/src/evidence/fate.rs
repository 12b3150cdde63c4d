//! Whether a proven failure stays or ends, now that its check has been run again.

use super::errors;
use super::question::Depth;
use super::remark::Remark;
use super::rerun::{Rerun, Setting};
use super::table::{Column, Consequence, consequence};
use super::trial::Executed;
use super::truth::{Hindrance, Judged, Truth};
use super::wording::{self, MAX_SHOWN};
use crate::model::record::{Ending, Failure, Observed};
use crate::model::suite::{Place, Suite};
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
    /// Its check is unsteady, or the base has come to show the fault too, so there can be no verdict.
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
            _ if base_has_come_to_show(failure, judged) => {
                fate.error = Some(errors::shown_by_the_base(&rerun.suite, rerun.index(), judged));
            }
            Consequence::MayEnd if !judged.head.observed.shows_fault() => {
                self.inquiry.remark(Remark::OnlyFailsAlike(failure.check.name.clone()));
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
        // The proof already shows that these very files are to blame, or that the base fails too.
        let (then, now) = (&failure.subject, self.subject);
        let has_same_files = then.base == now.base && then.software == now.software;
        if !is_fresh && (has_same_files || failure.on_base) {
            return Ok(first);
        }
        let beside_base = rerun(Depth::Base)?;
        let base = beside_base.as_ref().and_then(|it| it.judged.base.as_ref());
        match base.is_some_and(|base| base.observed.shows_fault()) {
            true if self.may_end_by_failing_alike(failure, is_fresh) => {
                rerun(Column::EarlierFailure.depth())
            }
            true => Ok(beside_base),
            false => Ok(first),
        }
    }

    /// Both sides fail alike in an outage too, and once the check has lost its way to the fault, as
    /// after a rename. So the runs are not enough: the fault must have no place left in the change,
    /// or someone must have asked for a fresh look at a fault that is the base's.
    fn may_end_by_failing_alike(&self, failure: &Failure, is_fresh: bool) -> bool {
        if failure.on_base {
            return is_fresh;
        }
        let (then, now) = (&failure.subject, self.subject);
        let is_taken_back = now.software.is_none();
        then.software != now.software && (is_taken_back || is_fresh && then.base != now.base)
    }

    fn ends_by_failing_alike(&self, failure: &Failure, judged: &Judged, is_fresh: bool) -> bool {
        let Some(base) = judged.base.as_ref().map(|base| &base.observed) else { return false };
        let has_no_place = failure.on_base || self.subject.software.is_none();
        self.may_end_by_failing_alike(failure, is_fresh)
            && (base.shows_fault() || has_no_place && is_as_at_the_proof(failure, base))
    }

    fn is_obscured(&self, failure: &Failure, judged: &Judged) -> bool {
        failure.subject.base == self.subject.base && base_fails_anew(failure, judged)
    }
}

/// Whether the base fails the check, and not as it did at the proof.
pub fn base_fails_anew(failure: &Failure, judged: &Judged) -> bool {
    let base = judged.base.as_ref().map(|base| &base.observed);
    base.is_some_and(|base| !base.passed() && !is_as_at_the_proof(failure, base))
}

/// Whether both sides show a fault that was proven to be the change's, as an outage can make them.
fn base_has_come_to_show(failure: &Failure, judged: &Judged) -> bool {
    let shows_fault = |it: &Executed| it.observed.shows_fault();
    !failure.on_base
        && shows_fault(&judged.head)
        && judged.base.as_ref().is_some_and(shows_fault)
        && base_fails_anew(failure, judged)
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
        Truth::Unproven(why) => Observed::could_not_run(format!("It {}.", wording::unproven(*why))),
        // It passed in each of this job's runs, which does not clear it.
        Truth::Regression if observed.exit().is_none() && !observed.timed_out() => {
            failure.now.clone()
        }
        _ => observed,
    }
}
