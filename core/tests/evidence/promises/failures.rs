//! No proven failure vanishes: each one stays until something has really happened that ends it.

use proofrun_core::evidence::On;
use proofrun_core::model::record::{Basis, Failure, Record};
use proofrun_core::model::verdict::CheckResult;

use crate::machine::{Entry, OUTAGE, STUB, Why, digest};
use crate::pull::{Job, Pull};
use crate::world::Part;

/// Each check with which an agent blocks the change becomes a failure.
pub fn are_recorded(job: &Job) -> Result<(), String> {
    let record = &job.made.record;
    let blocking =
        record.results.iter().filter(|it| record.basis == Basis::Agent && it.check.fails());
    for result in blocking {
        if record.failures.iter().all(|failure| failure.check.run != result.check.run) {
            return Err(format!("{} blocked, and is no failure", result.check.run));
        }
    }
    Ok(())
}

pub fn do_not_vanish(pull: &Pull, earlier: &Record, later: &Record) -> Result<(), String> {
    for failure in &earlier.failures {
        if later.failures.iter().any(|other| is_same(failure, other)) || was_accepted(pull, failure)
        {
            continue;
        }
        let proved_it = |job: &Job| {
            let mut failures = job.made.record.failures.iter();
            failures.any(|other| is_same(failure, other) && other.subject == failure.subject)
        };
        let since = &pull.jobs[pull.jobs.iter().position(proved_it).unwrap()..];
        let proof =
            Proof { pull, failure, job: &since[0], part: Part::of(&failure.check.run).unwrap() };
        if !since[1..].iter().any(|job| proof.may_end_in(job)) {
            return Err(format!("the failure of {:?} vanished", proof.part));
        }
    }
    Ok(())
}

/// A full record keeps only a failure's command.
fn is_same(one: &Failure, other: &Failure) -> bool {
    let is_abridged = one.abridged.is_some() || other.abridged.is_some();
    one.check.run == other.check.run && (is_abridged || one.preparation == other.preparation)
}

fn was_accepted(pull: &Pull, failure: &Failure) -> bool {
    pull.accepted.iter().any(|(_, accepted)| {
        accepted.check.run == failure.check.run && accepted.subject.head == failure.subject.head
    })
}

/// A failure, and the job that proved it.
struct Proof<'a> {
    pull: &'a Pull,
    failure: &'a Failure,
    job: &'a Job,
    part: Part,
}

impl Proof<'_> {
    fn may_end_in(&self, job: &Job) -> bool {
        let is_overruled = job.made.record.subject.contract != self.failure.subject.contract;
        self.passes(job) || self.is_the_bases_now(job) || self.is_intended(job) || is_overruled
    }

    fn passes(&self, job: &Job) -> bool {
        if self.part == Part::Pages {
            return job.log.pages_agree(&job.tree);
        }
        let is_pass = |it: &Entry| match it.why {
            Why::Worked => true,
            Why::Stubbed => {
                self.failure.preparation.setup == STUB || self.has_lost_its_scripts(job)
            }
            _ => false,
        };
        job.log.entries.iter().any(|it| it.on == On::Head && it.part == self.part && is_pass(it))
    }

    fn has_lost_its_scripts(&self, job: &Job) -> bool {
        let scripts = [&self.failure.preparation.build, &self.failure.preparation.setup];
        let is_lost =
            |part| job.log.has(On::Head, part, Why::Fault) || self.looks_altered(job, part);
        // The policy's setup runs after the failure's own build, which may be why it fails.
        let has_build = !self.failure.preparation.build.is_empty();
        self.failure.abridged.is_some()
            || has_build && is_lost(Part::Setup)
            || scripts.into_iter().filter_map(|it| Part::of(it)).any(is_lost)
    }

    /// The change no longer makes a difference. Unless it was taken back, that needs a fresh look.
    fn is_the_bases_now(&self, job: &Job) -> bool {
        let both_had = |why| [On::Head, On::Base].iter().all(|on| job.log.has(*on, self.part, why));
        let symptom = |on| job.tree.health(on, self.part).symptom();
        let is_shared = both_had(Why::Fault) && symptom(On::Head) == symptom(On::Base);
        // What was proven may itself have been an outage.
        let was_outage = self.failure.check.saw == [OUTAGE] && both_had(Why::Outage);
        // If the base printed two things at the proof, only its status is kept to tell an outage by.
        let had_both =
            [Why::Fault, Why::Outage].iter().all(|why| self.job.log.has(On::Base, self.part, *why));
        let seems_shared =
            had_both && self.pull.project.has_one_exit_status && both_had(Why::Outage);
        let is_taken_back = job.tree.is_skipped() && !self.was_not_fixed();
        (is_shared || was_outage || seems_shared) && (job.plan.is_fresh || is_taken_back)
    }

    /// Every run of the proof showed one fault, on both sides.
    fn was_not_fixed(&self) -> bool {
        let mut runs = self.job.log.entries.iter().filter(|it| it.part == self.part);
        self.job.tree.shares_fault(self.part)
            && self.job.log.has(On::Base, self.part, Why::Fault)
            && runs.all(|it| it.why == Why::Fault)
    }

    /// The agent said so, and the fault that was proven has really gone.
    fn is_intended(&self, job: &Job) -> bool {
        let mut checks = job.made.record.results.iter().map(|result| &result.check);
        let is_said =
            checks.any(|it| it.result == CheckResult::Intended && it.run == self.failure.check.run);
        let symptom = match self.part {
            Part::Pages => Some(digest(job.tree.pages().each_ref())),
            part => job.tree.health(On::Head, part).symptom(),
        };
        let has_gone = symptom.is_none_or(|symptom| !self.failure.check.saw.contains(&symptom));
        // Only one of a task's reviews is shown.
        (is_said || self.pull.project.is_task) && (has_gone || self.looks_altered(job, self.part))
    }

    /// An outage looks like the change's doing if the base does not meet it, and like the base's
    /// doing if the base has moved since the proof.
    fn looks_altered(&self, job: &Job, part: Part) -> bool {
        let base_has_moved = job.tree.base != self.job.tree.base;
        job.log.has(On::Head, part, Why::Outage)
            && (base_has_moved || !job.log.has_any(On::Base, Why::Outage))
    }
}
