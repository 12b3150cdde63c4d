//! Asking for a side's build.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use proofrun_core::Error;
use proofrun_core::git::Git;
use proofrun_core::model::Sha;
use proofrun_core::model::suite::Step;

use crate::replay::side::Side;
use crate::sandbox::RunContext;

/// Which builds will not do.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    /// This step is made again, from nothing.
    pub again: Option<Step>,
    /// This step is made again only if it has failed in this job.
    pub passing: Option<Step>,
    /// Only a build that this job made from nothing will do, for this reason.
    pub clean: Option<&'static str>,
    /// Something has failed, so a build that started from a cache will not do.
    pub without_cache: bool,
}

/// What to build.
#[derive(Clone, Copy)]
pub struct BuildRequest<'a> {
    pub context: &'a RunContext,
    pub git: &'a Git,
    pub side: &'a Side,
    /// The commit at which the search for a cache starts.
    pub base: &'a Sha,
    /// The files whose being opened is noted.
    pub watched: &'a [String],
    /// Set from another thread, this abandons the build.
    pub stop: &'a Arc<AtomicBool>,
    /// The build gets only what others leave of the machine, so a failure of it is not kept.
    pub yields: bool,
    pub demand: Demand,
}

impl BuildRequest<'_> {
    pub(super) fn timed_out(self) -> Error {
        let error =
            self.context.timed_out(&format!("the policy's build on the {}", self.side.name()));
        if self.side.is_head {
            return error;
        }
        let message = format!("{}, and the base may take half of what is left", error.message);
        let help = "if it hangs there and this change mends that, have a person accept the change; \
            otherwise raise `timeout` or the policy's `limits.minutes`";
        Error::new(error.cause, message, help)
    }
}
