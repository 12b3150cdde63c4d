//! Running the policy's build, setup and checks, and saying what would make them faster.

use std::process::{Command, Stdio};

use proofrun_core::git::Git;
use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::text;
use proofrun_core::model::timings::{ScriptKind, Timing};
use proofrun_core::os::{files, places};
use proofrun_core::{Error, OrFail, Result};

use super::args::Doctor;
use super::finding::{Finding, Level, or_ok};

/// From this many seconds on, a script is worth making faster.
const SLOW: f64 = 10.0;
const TOOLS: [&str; 16] = [
    "npm", "pnpm", "yarn", "bun", "pip", "pip3", "uv", "poetry", "bundle", "composer", "cargo",
    "go", "mvn", "mvnw", "gradle", "gradlew",
];
const BUILD_VERBS: [&str; 6] = ["install", "ci", "sync", "build", "package", "compile"];
const BUILD_FOLDERS: [&str; 5] = ["node_modules", "target", ".venv", "vendor", ".gradle"];

pub fn examine(doctor: &Doctor) -> Result<Vec<Finding>> {
    let git = Git::here()?;
    let path = git.folder().join(policy::PATH);
    if !path.exists() {
        return Ok(vec![Finding::ok("there is no policy file, so there is nothing to run")]);
    }
    let policy = Policy::parse(&files::read(&path, policy::MAX_BYTES)?, policy::PATH)?;
    let timings = run(&git, &doctor.sandbox)?;
    let mut findings: Vec<_> = timings.iter().map(finding).collect();
    findings.extend(building_setups(&policy));
    if timings.iter().any(|it| it.kind == ScriptKind::Build && it.seconds >= SLOW) {
        findings.extend(missing_cache(&git, &policy));
    }
    Ok(or_ok(findings, "the policy has no build, setup or check to run"))
}

/// This program never runs a project's code, so `proofrun-spawn` does, in its sandbox.
fn run(git: &Git, sandbox: &str) -> Result<Vec<Timing>> {
    let scratch = files::scratch()?;
    let report = scratch.path().join("timings.json");
    let mut spawn = Command::new(places::binary("proofrun-spawn")?);
    spawn.args(["time-policy", sandbox]).arg(&report).current_dir(git.folder());
    // It runs the working tree, and not the head that a workflow's event names.
    spawn.env_remove("GITHUB_EVENT_PATH").env("RUNNER_TEMP", scratch.path());
    let ran = spawn.stdin(Stdio::null()).output().or_fail("run proofrun-spawn")?;
    files::load::<Result<Vec<Timing>>>(&report)?.unwrap_or_else(|| {
        let said = text::one_line(&String::from_utf8_lossy(&ran.stderr), 1000);
        Err(Error::system(format!("the policy's scripts could not be run: {said}")))
    })
}

fn finding(Timing { kind, name, seconds, failure }: &Timing) -> Finding {
    if let Some(failure) = failure {
        let message = format!("{name} fails. {}", text::one_line(failure, 1000));
        return match kind {
            ScriptKind::KeptChecks => Level::Warning.finding(
                message,
                "it guards nothing while it fails, so fix the fault, or update or remove the file",
            ),
            ScriptKind::ProbedBuild => Level::Warning.finding(
                message,
                "nothing can then show which changed lines ran, so move any linter or formatter \
                 from `build` into a check",
            ),
            _ => Level::Problem
                .finding(message, "make it work from a clean checkout, under `set -eo pipefail`"),
        };
    }
    let message = format!("{name} took {seconds:.1} s");
    match kind {
        ScriptKind::Setup if *seconds >= SLOW => Level::Warning.finding(
            message,
            "it is repeated in every run, so move whatever only makes files into `build`",
        ),
        ScriptKind::Seed if *seconds >= SLOW => Level::Warning.finding(
            message,
            "it is repeated for every change and every verdict, so seed fewer rows",
        ),
        ScriptKind::Check if *seconds >= SLOW => Level::Warning.finding(
            message,
            "it runs on every change, so give it `paths`, or move it to a project",
        ),
        _ => Finding::ok(message),
    }
}

/// A warning for each setup that installs or compiles.
fn building_setups(policy: &Policy) -> Vec<Finding> {
    let projects =
        policy.projects.iter().map(|(name, it)| (format!("project `{name}`"), &it.setup));
    let mut findings = Vec::new();
    for (owner, setup) in [("the policy".to_owned(), &policy.setup)].into_iter().chain(projects) {
        let mut commands = setup.iter().flat_map(|script| script.split(['\n', ';', '&', '|']));
        if let Some(command) = commands.find(|command| builds(command)) {
            findings.push(Level::Warning.finding(
                format!(
                    "the setup of {owner} has `{}`, which every run repeats",
                    text::one_line(command, 100)
                ),
                "move it into `build`, which runs once for each tree",
            ));
        }
    }
    findings
}

fn builds(command: &str) -> bool {
    let words = command.split_whitespace().take_while(|word| !word.starts_with('#'));
    let is_tool = |word: &str| TOOLS.contains(&word.rsplit('/').next().unwrap_or(word));
    words.skip_while(|word| !is_tool(word)).any(|word| BUILD_VERBS.contains(&word))
}

fn missing_cache(git: &Git, policy: &Policy) -> Option<Finding> {
    let is_ignored = |folder: &&str| git.text(&["check-ignore", folder]).is_ok();
    let present = BUILD_FOLDERS.into_iter().filter(|folder| git.folder().join(folder).is_dir());
    let folders: Vec<_> = present.filter(is_ignored).collect();
    (policy.cache.is_empty() && !folders.is_empty()).then(|| {
        Level::Warning.finding(
            "each build starts from nothing",
            format!("add `cache: [{}]` to the policy", folders.join(", ")),
        )
    })
}
