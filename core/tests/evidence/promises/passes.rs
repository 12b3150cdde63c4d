//! No steady fault that a check shows is passed, and every pass rests on runs that were really made.

use proofrun_core::evidence::On;
use proofrun_core::model::record::{Basis, Label, Outcome};

use super::known_on_its_tree;
use crate::machine::{Entry, Why};
use crate::pull::{Job, Pull};
use crate::weather::Weather;
use crate::world::{Health, Part, PolicyEdit};

pub fn are_earned(pull: &Pull, job: &Job) -> Result<(), String> {
    if job.made.record.standing().passes() { are_backed(pull, job) } else { Ok(()) }
}

pub fn are_backed(pull: &Pull, job: &Job) -> Result<(), String> {
    let record = &job.made.record;
    match (&record.outcome, record.basis) {
        (Outcome::Error(_), _) | (_, Basis::StillFailing) => Err("a failed job passed".into()),
        (Outcome::StandDown, _) => stand_down(pull, job),
        (Outcome::Verdict(_), Basis::SameTree) if fails_kept_check(pull, job) => {
            Err("a pass was carried over without its stale check being run again".into())
        }
        (Outcome::Verdict(_), Basis::SameTree) => {
            let known = known_on_its_tree(pull, job).filter(|other| !std::ptr::eq(*other, job));
            let mut earlier = known.filter(|other| other.made.record.verdict().is_some());
            match earlier.any(|other| are_backed(pull, other).is_ok()) {
                true => Ok(()),
                false => Err("a pass was carried over from no pass of the same tree".into()),
            }
        }
        (Outcome::Verdict(_), Basis::Policy) if pull.project.has_agent => {
            Err("the policy's checks passed a change that has an agent".into())
        }
        (Outcome::Verdict(_), Basis::Agent | Basis::Policy | Basis::SamePatch) => {
            required_checks(pull, job)?;
            difference_is_explained(pull, job)?;
            own_evidence(job)
        }
    }
}

fn fails_kept_check(pull: &Pull, job: &Job) -> bool {
    pull.project.has_kept_file
        && !job.tree.is_skipped()
        && job.tree.patch.policy != PolicyEdit::ReplacesKeptFile
        && job.tree.health(On::Head, Part::Kept).always_fails()
}

fn stand_down(pull: &Pull, job: &Job) -> Result<(), String> {
    if !job.tree.is_skipped() {
        return Err("a change to the software got a stand-down".into());
    }
    let is_empty = job.tree.patch.skip_edits == 0;
    if is_empty || !pull.project.has_policy_checks { Ok(()) } else { required_checks(pull, job) }
}

/// Whatever the policy, a kept file or the change itself requires has worked on the head in this job.
fn required_checks(pull: &Pull, job: &Job) -> Result<(), String> {
    let (project, edit) = (&pull.project, job.tree.patch.policy);
    // Only an agent can confirm that a change is right to replace what it fails.
    let replaces = |what| edit == what && project.has_agent;
    let worked = |part| job.log.has(On::Head, part, Why::Worked);
    let has_kept_file =
        project.has_kept_file && !job.tree.is_skipped() && !replaces(PolicyEdit::ReplacesKeptFile);
    let has_own_build = replaces(PolicyEdit::EditsScripts) && worked(Part::OwnBuild);
    let required = [
        (Part::Build, !has_own_build),
        (Part::Setup, true),
        (Part::Unit, project.has_policy_checks && !replaces(PolicyEdit::ReplacesCheck)),
        (Part::Lint, project.has_policy_checks),
        (Part::KeptBuild, has_kept_file),
        (Part::KeptSetup, has_kept_file),
        (Part::Kept, has_kept_file && !may_seem_stale(pull, job)),
        (Part::Added, !matches!(edit, PolicyEdit::Nothing | PolicyEdit::EditsScripts)),
    ];
    for (part, _) in required.into_iter().filter(|(_, is_required)| *is_required) {
        if job.tree.health(On::Head, part).always_fails() {
            return Err(format!("a steady fault in {part:?} was passed"));
        }
        if !worked(part) {
            return Err(format!("a change passed though {part:?} never worked"));
        }
    }
    Ok(())
}

/// A steady difference in the policy's comparison is reported, and an agent has seen that very one.
fn difference_is_explained(pull: &Pull, job: &Job) -> Result<(), String> {
    let is_steady = |on| !matches!(job.tree.health(on, Part::Pages), Health::Unsteady(..));
    let [base, head] = job.tree.pages();
    let is_compared = pull.project.has_comparison && pull.project.no_base.is_none();
    // A comparison that the base cannot make is no evidence, and blocks nobody.
    let stops_base = |it: &Entry| match it.part {
        Part::Build | Part::Setup => it.why != Why::Worked,
        part => part == Part::Pages && it.why == Why::Outage,
    };
    let is_skipped = job.log.entries.iter().any(|it| it.on == On::Base && stops_base(it));
    if !is_compared || base == head || !is_steady(On::Base) || !is_steady(On::Head) || is_skipped {
        return Ok(());
    }
    let explanation = |job: &Job| {
        let mut explained = job.made.record.results.iter().filter(|it| !it.check.detail.is_empty());
        explained.find_map(|it| Some(it.observed.difference.as_ref()?.digest.clone()))
    };
    let Some(digest) = explanation(job) else {
        return Err("a difference was passed with no explanation".into());
    };
    match pull.jobs.iter().any(|it| it.asked_model && explanation(it).as_ref() == Some(&digest)) {
        true => Ok(()),
        false => Err("an explanation was carried over to another difference".into()),
    }
}

/// A kept check that the base fails in the same way blocks nobody. An outage in each of its runs
/// looks just the same, unless this base is known to have passed it when the change did not.
fn may_seem_stale(pull: &Pull, job: &Job) -> bool {
    let both_had = |why| [On::Head, On::Base].iter().all(|on| job.log.has(*on, Part::Kept, why));
    let fails_alike =
        both_had(Why::Fault) && job.tree.shares_fault(Part::Kept) || both_had(Why::Outage);
    let was_regression = |other: &Job| {
        other.tree.base == job.tree.base
            && other.log.has(On::Head, Part::Kept, Why::Fault)
            && other.log.has(On::Base, Part::Kept, Why::Worked)
    };
    fails_alike && !job.made.knows.iter().any(|number| was_regression(&pull.jobs[*number]))
}

/// Each check that the record says passes has done so in this job, and one of them ran the software.
fn own_evidence(job: &Job) -> Result<(), String> {
    let record = &job.made.record;
    let claimed = record.results.iter().filter(|result| result.check.is_claimed_to_pass());
    let claimed = claimed.filter(|result| !(result.check.same && result.vacuous));
    let parts: Vec<_> = claimed.filter_map(|it| Some((Part::of(&it.check.run)?, it))).collect();
    if parts.is_empty() {
        return Err("a change passed with no check that runs the software".into());
    }
    for (part, result) in parts {
        if result.check.same {
            if !job.log.pages_agree(&job.tree) {
                return Err("the record says that the sides agree, and no run showed that".into());
            }
            continue;
        }
        if ![Why::Worked, Why::Stubbed].iter().any(|why| job.log.has(On::Head, part, *why)) {
            return Err(format!("the record says that {part:?} passes, and no run showed that"));
        }
        let is_unchanged = record.basis == Basis::Agent && result.label == Some(Label::Unchanged);
        if is_unchanged && job.log.has(On::Base, part, Why::NoTest) {
            return Err(format!("{part:?} was called unchanged, and it fails on the base"));
        }
        // Only an outage in two runs of the base and none of the head's looks like a new feature.
        let is_new = record.basis == Basis::Agent && result.label == Some(Label::New);
        let met_outage = |it: &&Entry| (it.on, it.part, it.why) == (On::Base, part, Why::Outage);
        let base_failures = job.log.entries.iter().filter(met_outage);
        let had_outage = matches!(job.plan.weather, Weather::Outage { .. })
            && base_failures.count() + usize::from(job.tree.patch.adds_tests) >= 2;
        if is_new && job.tree.health(On::Base, part) == Health::Sound && !had_outage {
            return Err(format!("{part:?} was called new, and it works on the base"));
        }
    }
    Ok(())
}
