//! The pins and permissions of the workflows that use proofrun.

use std::collections::BTreeSet;
use std::path::Path;

use proofrun_core::Result;
use proofrun_core::git::Git;
use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::{Sha, yaml};
use proofrun_core::os::files;

use super::args::Doctor;
use super::finding::{Finding, Level, or_ok};
use super::project::names_in;
use super::workflow_file::{Access, Action, Job, Permissions, Workflow};

const FOLDER: &str = ".github/workflows";
const MAX_BYTES: usize = 1024 * 1024;
const GATE: &str = "verdict-gate";

pub fn examine(_: &Doctor) -> Result<Vec<Finding>> {
    let git = Git::here()?;
    let folder = git.folder().join(FOLDER);
    // Another topic reports a policy that does not load.
    let policy = files::read(&git.folder().join(policy::PATH), policy::MAX_BYTES)
        .and_then(|bytes| Policy::parse(&bytes, policy::PATH))
        .unwrap_or_default();
    let mut findings = Vec::new();
    for name in names_in(&folder)?.iter().filter(|it| it.ends_with(".yml") || it.ends_with(".yaml"))
    {
        let shown = format!("{FOLDER}/{name}");
        let found = file(&folder.join(name), &shown, &policy);
        findings.extend(found.unwrap_or_else(|it| vec![it.into()]));
    }
    if findings.is_empty() {
        let fix = "run `proofrun-verdict-gate init --action OWNER/REPO@SHA`";
        findings.push(Level::Warning.finding("no workflow uses proofrun", fix));
    }
    Ok(findings)
}

/// Returns no findings for a workflow that does not use proofrun.
fn file(path: &Path, name: &str, policy: &Policy) -> Result<Vec<Finding>> {
    let text = files::read_text(path, MAX_BYTES)?;
    if !text.to_lowercase().contains("proofrun") && !text.contains(GATE) {
        return Ok(Vec::new());
    }
    let Some(mut findings) = review(&yaml::parse(&text, name)?, policy) else {
        return Ok(Vec::new());
    };
    for finding in &mut findings {
        finding.message = format!("{name}: {}", finding.message);
    }
    Ok(or_ok(findings, format!("{name} is pinned, and has the permissions that it needs")))
}

/// Returns `None` if no step uses proofrun.
fn review(workflow: &Workflow, policy: &Policy) -> Option<Vec<Finding>> {
    let all: Vec<_> = workflow.jobs.values().flat_map(Job::actions).collect();
    // A fork or a private copy may have any name, so it is recognised by its `verdict-gate` folder.
    let ours = all.iter().filter(|step| step.folder == GATE || step.source.ends_with("/proofrun"));
    let sources: BTreeSet<_> = ours.map(|step| step.source.as_str()).collect();
    let ours: Vec<_> = all.iter().filter(|step| sources.contains(&*step.source)).collect();
    if ours.is_empty() {
        return None;
    }

    let mut findings = Vec::new();
    let mut report = |found: bool, level: Level, message: String, fix: &str| {
        if found {
            findings.push(level.finding(message, fix));
        }
    };
    let pins: BTreeSet<_> = all.iter().filter_map(|it| Some((&it.source, it.reference?))).collect();
    for (source, reference) in &pins {
        report(
            reference.parse::<Sha>().is_err(),
            if sources.contains(source.as_str()) { Level::Problem } else { Level::Warning },
            format!("`{source}@{reference}` can move"),
            "pin it to a commit's 40 hex digits",
        );
    }
    report(
        pins.iter().filter(|(source, _)| sources.contains(source.as_str())).count() > 1,
        Level::Problem,
        "its steps use different releases of proofrun".into(),
        "pin them all to one commit",
    );
    let verifies = |step: &Action<'_>| sources.contains(&*step.source) && step.folder.is_empty();
    report(
        all.iter().any(verifies) && !ours.iter().any(|step| step.folder == GATE),
        Level::Problem,
        "it verifies, but has no gate, so a wrong change blocks nothing".into(),
        "add a job that gives the `record` output to the verdict-gate action",
    );
    report(
        all.iter().any(verifies) && workflow.runs_on("pull_request_target"),
        Level::Problem,
        "`pull_request_target` runs a stranger's change with this repository's secrets".into(),
        "use `pull_request`, and `forks: true` in the policy",
    );
    for (name, job) in &workflow.jobs {
        let permissions = job.permissions.as_ref().or(workflow.permissions.as_ref());
        let steps = job.actions();
        let gates = steps.iter().any(|step| step.folder == GATE);
        let mut problem = |found: bool, message: &str, fix: &str| {
            report(found, Level::Problem, format!("job `{name}` {message}"), fix);
        };
        let level = if gates { Access::Write } else { Access::Read };
        let mut needed = vec![("pull-requests", level), ("statuses", level)];
        let keeps_pictures = gates && policy.report.pictures;
        if keeps_pictures {
            needed.extend([("actions", Access::Read), ("contents", Access::Write)]);
        } else {
            needed.push(("contents", Access::Read));
        }
        for (scope, level) in needed.iter().filter(|_| gates || steps.iter().any(verifies)) {
            let lacks = permissions.is_none_or(|given| given.access(scope) < *level);
            problem(
                lacks,
                &format!("lacks `{scope}: {}`", level.as_str()),
                "add it to the job's `permissions`",
            );
        }
        problem(
            gates && job.is_skipped_after_a_failure(),
            "is skipped when the job before it fails",
            "start its `if` with `always() &&`",
        );
        problem(
            keeps_pictures && (!workflow.runs_on_closing() || job.is_skipped_on_closing()),
            "does not run when a pull request closes, so it cannot delete the pictures",
            "add `closed` to the `types` of `pull_request`, and let the job's `if` pass that event",
        );
        if steps.iter().any(verifies) {
            problem(
                permissions.is_some_and(Permissions::can_write),
                "runs the change, and can write",
                "give it only read permissions, and run the gate in a job of its own",
            );
            let checkout = steps.iter().find(|step| step.source == "actions/checkout");
            let set = |name, value| checkout.is_some_and(|step| step.has_input(name, value));
            problem(
                !set("fetch-depth", "0") || !set("persist-credentials", "false"),
                "does not check out the whole history without credentials",
                "give actions/checkout `fetch-depth: 0` and `persist-credentials: false`",
            );
        }
    }
    Some(findings)
}
