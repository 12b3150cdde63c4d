//! What must hold after every job. Each promise is checked against the world's truth and the
//! machine's own log, and its error completes the sentence "In this life, ...".

mod blame;
mod failures;
mod passes;

use crate::pull::{Job, Pull};

pub fn check_last_job(pull: &Pull) -> Result<(), String> {
    let job = pull.jobs.last().unwrap();
    passes::are_earned(pull, job)?;
    blame::is_deserved(pull, job)?;
    failures::are_recorded(job)?;
    if let Some(previous) = &job.previous {
        failures::do_not_vanish(pull, previous, &job.made.record)?;
    }
    if let Some(stored) = pull.stored.last().filter(|_| !job.plan.is_lost) {
        failures::do_not_vanish(pull, &job.made.record, &stored.record)?;
        if let [.., before, _] = &pull.stored[..] {
            failures::do_not_vanish(pull, &before.record, &stored.record)?;
        }
        // The gate can end accepted failures, and so pass what the job did not.
        if stored.record.standing().passes() {
            passes::are_backed(pull, job)?;
        }
    }
    Ok(())
}

/// The jobs on the same tree whose runs `job` knew of, and itself.
fn known_on_its_tree<'a>(pull: &'a Pull, job: &'a Job) -> impl Iterator<Item = &'a Job> {
    let known = job.made.knows.iter().map(|number| &pull.jobs[*number]);
    let preview = &job.made.record.subject.preview;
    known.filter(move |other| {
        other.tree == job.tree && other.made.record.subject.preview == *preview
    })
}
