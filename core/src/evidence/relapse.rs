//! A failure that has ended is watched: its check is still run, in case the fault comes back.

use super::fate::base_fails_anew;
use super::question::Depth;
use super::remark::Remark;
use super::rerun::{Rerun, Setting};
use crate::Result;
use crate::model::record::{Ended, Ending, Failure, Record};

/// What a record keeps of a failure that has just ended. A fault that was let through cannot come back.
pub fn to_watch(failure: &Failure, how: Ending) -> Option<Failure> {
    let has_gone = match how {
        Ending::Passes | Ending::FailsAlike | Ending::Intended => !failure.now.shows_fault(),
        Ending::Accepted | Ending::Overruled | Ending::ProvenAgain => false,
    };
    let mut watched = has_gone.then(|| failure.clone())?;
    watched.now.output.clear();
    watched.now.difference = None;
    Some(watched)
}

/// Only the latest ending of a check says whether it is watched.
pub fn stop_watching(all: &mut [Ended], failure: &Failure) {
    for ended in all {
        ended.watched.take_if(|watched| watched.is_of_same_check(failure));
    }
}

/// Has `later` watch each failure that `earlier` does, unless it knows of that check itself.
pub fn carry(earlier: &Record, later: &mut Record) {
    let is_unknown = |ended: &&Ended| {
        ended.watched.as_ref().is_some_and(|watched| {
            later.failures.iter().all(|other| !other.is_of_same_check(watched))
                && later.ended.iter().all(|other| other.check != ended.check)
        })
    };
    let unknown: Vec<_> = earlier.ended.iter().filter(is_unknown).cloned().collect();
    later.ended.splice(..0, unknown);
}

impl Setting<'_> {
    /// Makes each watched failure that is back stand again, unless its id is `accepted`. Returns
    /// whether there was one.
    pub fn restore_relapses(&self, record: &mut Record, accepted: &[String]) -> Result<bool> {
        let known = record.failures.len();
        for ended in record.ended.clone() {
            let Some(failure) = ended.watched else { continue };
            let stands = record.failures.iter().any(|other| other.is_of_same_check(&failure));
            if stands || accepted.contains(&ended.id) || !self.is_back(&failure, ended.how)? {
                continue;
            }
            self.inquiry.remark(Remark::Returned(failure.check.name.clone()));
            record.ended.retain(|other| !other.is_of(&failure));
            record.failures.push(failure);
        }
        Ok(record.failures.len() > known)
    }

    /// It is back if its check shows the fault again. One that had come to pass is also back if it
    /// fails in another way, unless the base says that something else has changed.
    fn is_back(&self, failure: &Failure, how: Ending) -> Result<bool> {
        let Some(suite) = failure.suite() else { return Ok(false) };
        let fails_again = |rerun: &Rerun| {
            let fails_otherwise = how == Ending::Passes
                && rerun.judged.truth.fails()
                && !base_fails_anew(failure, &rerun.judged);
            rerun.observed().shows_fault() || fails_otherwise
        };
        for depth in [Depth::Head, Depth::Blame] {
            if !self.rerun(&suite, depth, None, None)?.last().is_some_and(fails_again) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
