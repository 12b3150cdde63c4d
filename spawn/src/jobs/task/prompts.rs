//! What the writer and the reviewers are told. Nothing that the writer says is ever passed on.

use proofrun_core::Cause;
use proofrun_core::model::agent_kind::word;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::project::{PolicyCheck, Project, Touched};
use proofrun_core::model::record::{Observed, Outcome, Record, Source, Standing};
use proofrun_core::model::task::Task;
use proofrun_core::model::text::{self, fenced};
use proofrun_core::model::verdict::{Check, Preparation};
use proofrun_core::model::wording;

/// The task, in the person's own words.
pub fn statement(task: &Task) -> String {
    let kind = word(task.kind);
    let owned = task.owned.join(", ");
    let prompts = task.prompts.join("\n\nA follow-up, which wins over what is above it:\n");
    format!("Kind: {kind}\nOwned paths: {owned}\n\n{prompts}")
}

/// The writer's prompt. It repeats the whole task each time, in case the conversation was lost.
/// `last` is the record of the latest review.
pub fn for_writer(task: &Task, policy: &Policy, last: Option<&Record>) -> String {
    let mut sections = vec![format!("# The task\n\n{}", statement(task))];
    if !policy.contract.is_empty() {
        sections.push(format!("These files say what is right: {}.", policy.contract.join(", ")));
    }
    for (about, script) in [
        ("The policy's `build` installs and compiles. It has not run here.", &policy.build),
        ("The policy's `setup` starts the software. It has not run here.", &policy.setup),
        (
            "Its `seed` fills $PROOFRUN_DATA on the base, and the change must work with that data.",
            &policy.seed,
        ),
        ("If you run the setup, run its `teardown` before you finish.", &policy.teardown),
        ("The policy's checks must pass.", &as_script(&policy.checks)),
    ] {
        if let Some(script) = script {
            sections.push(format!("{about}\n{}", fenced(script)));
        }
    }
    for (name, project) in &policy.projects {
        if may_touch(task, project) {
            sections.push(about_project(name, project));
        }
    }
    if let Some(last) = last
        && (has_findings(last) || last.standing() == Standing::Untestable)
    {
        sections.push(findings(last));
    }
    sections.join("\n\n")
}

/// Whether the project lies within an owned path, or an owned path within the project.
fn may_touch(task: &Task, project: &Project) -> bool {
    let holds_project = task.owned.iter().any(|owned| {
        let before_glob = owned.split(['*', '?', '[', '{']).next().unwrap_or_default();
        project.paths.iter().any(|path| path.starts_with(before_glob))
    });
    holds_project || Touched::by(&task.owned).project(project).unwrap_or(true)
}

/// The checks' commands, each under its name. `None` if there are no checks.
fn as_script(checks: &[PolicyCheck]) -> Option<String> {
    let commands = checks.iter().map(|check| format!("# {}\n{}\n", check.name, check.run));
    (!checks.is_empty()).then(|| commands.collect())
}

/// Whether the writer may be able to fix what kept a record from passing. A check of the policy's
/// that the base fails too counts, since it is often the very thing that the task is to fix.
pub fn has_findings(record: &Record) -> bool {
    match &record.outcome {
        Outcome::Error(error) => error.cause == Cause::BaseBroken,
        _ => matches!(record.standing(), Standing::Incorrect | Standing::Unresolved),
    }
}

fn about_project(name: &str, project: &Project) -> String {
    let mut parts = vec![format!(
        "A change to {} selects the project `{name}`, whose checks must then pass. Its scripts have not run here.",
        project.paths.join(", ")
    )];
    if !project.contract.is_empty() {
        parts.push(format!(
            "These files say what is right for it: {}.",
            project.contract.join(", ")
        ));
    }
    let checks = as_script(&project.checks);
    for (key, script) in [
        ("build", &project.build),
        ("setup", &project.setup),
        ("seed", &project.seed),
        ("checks", &checks),
    ] {
        if let Some(script) = script {
            parts.push(format!("Its `{key}`:\n{}", fenced(script)));
        }
    }
    parts.join("\n")
}

fn findings(record: &Record) -> String {
    let mut parts =
        vec!["# The last review refused the change".into(), wording::summary(record).into()];
    let own = record.results.iter().filter(|it| it.source == Source::Policy && it.check.fails());
    parts.extend(own.map(|it| evidence("", &it.check, &it.observed)));
    parts.extend(
        record.failures.iter().map(|it| evidence(&scripts(&it.preparation), &it.check, &it.now)),
    );
    parts.join("\n\n")
}

/// A reviewer's preparation, for the writer to repeat.
fn scripts(Preparation { build, setup, seed, files }: &Preparation) -> String {
    let files = files.iter().map(|it| format!("# $PROOFRUN_FILES/{}:\n{}", it.path, it.content));
    let seed = match seed.trim() {
        "" => String::new(),
        seed => {
            format!("# $PROOFRUN_DATA started with what this had left there on the base:\n{seed}")
        }
    };
    let parts: Vec<_> =
        files.chain([build.clone(), setup.clone(), seed]).filter(|it| !it.is_empty()).collect();
    parts.join("\n")
}

fn evidence(setup: &str, check: &Check, observed: &Observed) -> String {
    let Check { name, run, expect, detail, .. } = check;
    let expect = text::quoted(expect);
    let how = observed.describe();
    let transcript = fenced(format!("{setup}\n$ {run}\n{}", observed.output).trim_start());
    format!("{name:?} expects [{expect}], but it {how}. {detail}\n{transcript}")
}
