//! The errors that end an evaluation with no verdict, and blame nobody.

use super::inquiry::Inquiry;
use super::remark::Remark;
use super::truth::{Hindrance, Judged, Truth};
use super::wording::{
    BACKGROUND_HINT, UNSTEADY_BASE, UNSTEADY_REFERENCE, account, command, unsteady,
};
use crate::model::suite::{Origin, Place, Suite};
use crate::model::text;
use crate::{Cause, Error};

/// How a shell exits when there is no such program, or a required variable is not set.
const NOT_FOUND: i32 = 127;

impl Inquiry<'_> {
    /// The error for a command that was hindered or is unsteady.
    pub(super) fn no_verdict(&self, suite: &Suite, place: Place, judged: &Judged) -> Error {
        let what = command(suite, place);
        let account = account(&judged.head.observed);
        match &judged.truth {
            Truth::Hindered(Hindrance::Refused(refusal)) => {
                let message = format!("the sandbox stopped {what}. {account}");
                Error::new(Cause::Sandbox, message, &refusal.sentence)
            }
            Truth::Hindered(Hindrance::Unfetched(error)) => error.clone(),
            Truth::Hindered(Hindrance::BadData(bad)) => {
                Error::new(Cause::Setup, format!("{what} {}", bad.describe()), bad.help())
            }
            Truth::Hindered(Hindrance::Overwrote { files, .. }) => Error::new(
                Cause::Setup,
                format!("the run of {what} wrote to tracked files: {}", text::some_of(files)),
                "a check must run the change as it is, so have it write elsewhere, or remove it",
            ),
            Truth::Hindered(Hindrance::OutOfTime | Hindrance::NotReached) => {
                self.out_of_time(suite, place, judged)
            }
            _ => {
                let is_comparison = matches!(place, Place::Check(at) if suite.checks[at].same);
                let of_base = if is_comparison { UNSTEADY_REFERENCE } else { UNSTEADY_BASE };
                let how = judged.tally.as_ref().map_or(of_base.into(), unsteady);
                let help = "run the job again, which passes it if it then works often enough; or \
                    make the check or the software dependable, or have a person accept the change";
                Error::new(Cause::Flaky, format!("{what} is flaky: it {how}. {account}"), help)
            }
        }
    }

    fn out_of_time(&self, suite: &Suite, place: Place, judged: &Judged) -> Error {
        for refusal in &judged.head.refusals {
            self.remark(Remark::Advice(refusal.sentence.clone()));
        }
        if matches!(place, Place::Step(step) if !step.is_build()) {
            self.remark(Remark::Advice(BACKGROUND_HINT.into()));
        }
        let error = self.runner.timed_out(&command(suite, place));
        match suite.origin {
            Origin::Kept(_) => {
                let message = format!("{error}, and a kept check may take half of what is left");
                Error { message, ..error }
            }
            _ => error,
        }
    }

    /// The error for a command that fails on the base too.
    pub(super) fn base_broken(&self, suite: &Suite, place: Place, judged: &Judged) -> Error {
        if self.conditions.shares_state {
            self.remark(Remark::SharedState);
        }
        let is_policys = matches!(place, Place::Step(step) if step.is_policys());
        let help = match (self.runner.gap(), &suite.origin) {
            (None, Origin::Kept(path)) if !is_policys => format!(
                "run the job again if something was down; otherwise fix the base branch, or update \
                 or remove {path}"
            ),
            _ if judged.head.observed.exit() == Some(NOT_FOUND) => {
                "install what it lacks, in the policy's `build` or in a step before proofrun".into()
            }
            (Some(gap), _) => gap,
            (None, _) => {
                "fix the base branch, or whatever it needs on this machine, then run the job again"
                    .into()
            }
        };
        let how = match &judged.base_stopped {
            Some((step, _)) => {
                let step = command(suite, Place::Step(*step));
                format!("fails, and cannot be tried on the base, where {step} fails")
            }
            None => "does not pass on the base either".into(),
        };
        let message = format!(
            "{} {how}, so this change is not shown to be at fault. {}",
            command(suite, place),
            account(&judged.head.observed)
        );
        Error::new(Cause::BaseBroken, message, help)
    }
}

/// The error for a proven failure whose fault the base shows too, as it did not at the proof.
pub fn shown_by_the_base(suite: &Suite, index: usize, judged: &Judged) -> Error {
    let message = format!(
        "{} now fails on the base too, so nothing shows whether this change still has the fault. {}",
        command(suite, Place::Check(index)),
        account(&judged.head.observed)
    );
    let help = "run the job again if something was down; if the base has really come to have this \
        fault, fix it there, or have a person accept the change";
    Error::new(Cause::BaseBroken, message, help)
}
