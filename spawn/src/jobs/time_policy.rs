//! Running each of the policy's scripts once on the working tree, for `doctor`.

use std::path::Path;
use std::time::Duration;

use proofrun_core::agent::flags::ChangeArgs;
use proofrun_core::agent::request::SandboxMode;
use proofrun_core::evidence::{Executed, NoBase, Request, Runner, account};
use proofrun_core::git::Git;
use proofrun_core::git::kept::{KeptFile, kept_in};
use proofrun_core::model::Sha;
use proofrun_core::model::policy::{self, PolicyCheck};
use proofrun_core::model::suite::{Origin, Step, Suite};
use proofrun_core::model::timings::{ScriptKind, Timing};
use proofrun_core::os::files;
use proofrun_core::{Error, Result};

use crate::evaluate::Candidate;
use crate::replay::{Builds, Replayer, Scripts};
use crate::sandbox::RunContext;

/// Writes the timings to `report`, or the error that stopped them.
pub fn main(mode: &str, report: &Path) -> Result<()> {
    let mode = if mode == "files" { SandboxMode::Files } else { SandboxMode::Namespaces };
    let timings: Result<Vec<Timing>, Error> = measure(mode);
    files::store(report, &timings)
}

fn measure(mode: SandboxMode) -> Result<Vec<Timing>> {
    let policy = Some(Git::here()?.folder().join(policy::PATH));
    let change =
        ChangeArgs { base: Some("HEAD".into()), policy, ..Default::default() }.resolve(None)?;
    let git = change.git()?;
    let policy = change.trusted.policy()?;
    let candidate = Candidate::of(&git, &change, &policy)?;
    // Each project gets the time that a change to it alone would have.
    let minutes = policy.limits.minutes * (policy.projects.len() + 1) as f64;
    let context =
        RunContext::new(Some(&git), policy, mode, Duration::from_secs_f64(minutes * 60.0))?;
    let builds = Builds::default();
    let policy = &context.policy;
    let mut replayer = candidate.replayer(&context, &builds);
    replayer.why_clean = Some("it is being timed");
    replayer.head.scripts = Scripts::new(policy, &[]);
    // The working tree stands for the base that later changes will have, so it is what is seeded.
    replayer.no_base = Some(NoBase::Policy);

    let projects = policy.projects.iter().map(|(name, it)| (Some(name.clone()), &it.checks));
    let mut timings = Vec::new();
    for (project, checks) in [(None, &policy.checks)].into_iter().chain(projects) {
        let suite = Suite {
            origin: Origin::Policy,
            projects: project.iter().cloned().collect(),
            checks: checks.iter().map(PolicyCheck::claim).collect(),
            ..Suite::default()
        };
        let trial = replayer.run(&Request::whole(&suite))?;
        let owner = project.as_ref().map_or("the policy".into(), |it| format!("project `{it}`"));
        // The policy's own build comes first in every trial, and is reported once.
        let has_own_build = !Scripts::new(policy, &[]).builds().is_empty();
        let reported = usize::from(project.is_some() && has_own_build);
        for (step, executed) in trial.steps.iter().skip(reported) {
            let kind = match step {
                Step::PolicyBuild | Step::Build => ScriptKind::Build,
                Step::PolicySeed | Step::Seed => ScriptKind::Seed,
                Step::PolicySetup | Step::Setup => ScriptKind::Setup,
            };
            timings.push(timing(kind, format!("the {} of {owner}", step.kind()), executed));
        }
        if trial.stopped().is_none() {
            let replayer = replayer.with(suite.version, &suite.projects);
            let took = replayer.seeded(&replayer.head, &suite)?.time_of(project.as_ref());
            timings.extend(took.map(|took| Timing {
                kind: ScriptKind::Seed,
                name: format!("the seed of {owner}"),
                seconds: took.as_secs_f64(),
                failure: None,
            }));
        }
        for (check, executed) in checks.iter().zip(&trial.checks) {
            let is_selected = project.is_some() || !check.paths.is_empty();
            let kind = if is_selected { ScriptKind::SelectedCheck } else { ScriptKind::Check };
            timings.push(timing(kind, format!("the check {:?} of {owner}", check.name), executed));
        }
        if project.is_none() && trial.stopped().is_some() {
            return Ok(timings);
        }
    }
    if !replayer.head.scripts.builds().is_empty() {
        let name = "with probes in the code, the build of the policy";
        let failed = replayer.try_probes()?;
        timings.extend(failed.map(|it| timing(ScriptKind::ProbedBuild, name.into(), &it)));
    }
    timings.extend(kept_checks(&replayer, &change.head)?);
    Ok(timings)
}

/// One timing for each file of kept checks that loads, with its first failure.
fn kept_checks(replayer: &Replayer<'_>, commit: &Sha) -> Result<Vec<Timing>> {
    let mut timings = Vec::new();
    for KeptFile { path, content, .. } in kept_in(replayer.git, commit, |_| true)?? {
        let Ok(kept) = content else { continue };
        let suite = kept.suite(&path, kept.checks.iter().map(PolicyCheck::claim).collect());
        let trial = replayer.run(&Request::whole(&suite))?;
        let steps = trial.steps.iter().map(|(_, step)| step);
        let failed = steps.chain(&trial.checks).find(|it| !it.observed.passed());
        timings.push(Timing {
            kind: ScriptKind::KeptChecks,
            name: path,
            seconds: trial.checks.iter().map(|check| check.took.as_secs_f64()).sum(),
            failure: failed.map(|check| account(&check.observed)),
        });
    }
    Ok(timings)
}

fn timing(kind: ScriptKind, name: String, executed: &Executed) -> Timing {
    let refusals: String = executed.refusals.iter().map(|it| format!(" {}", it.sentence)).collect();
    let failure = (!executed.observed.passed()).then(|| account(&executed.observed) + &refusals);
    Timing { kind, name, seconds: executed.took.as_secs_f64(), failure }
}
