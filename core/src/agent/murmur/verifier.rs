//! What Murmur is sent to verify a change.
//!
//! Murmur's system prompt is its own, so the prompt carries the persona too. It names the diff and the
//! contract rather than quoting them: the agent has the repository, and the CLI takes 128 KiB.

use serde_json::json;

use crate::agent::request::{Change, Settings};
use crate::cli::log;
use crate::git::SCRATCH_EMAIL;
use crate::model::Slug;
use crate::model::agent_kind::Effort;
use crate::model::persona::Persona;
use crate::model::policy::Policy;
use crate::model::project::{Project, Touched};
use crate::model::sandbox_mode::SandboxMode;
use crate::model::text::{fenced, quoted, shorten};
use crate::model::verdict::Verdict;
use crate::secrets::redact;
use crate::{Error, Result};

const MAX_PART: usize = 8000;

/// The prompt that asks for a verdict on `change`, and `settings` with the verifier's model and schema.
pub fn verifier(change: &Change, mut settings: Settings) -> Result<(String, Settings)> {
    check_pushed(change)?;
    let options = &mut settings.options;
    let persona = match options.agent_persona {
        // A named persona is in Murmur's catalog, and Murmur applies it.
        Some(_) => Persona::default(),
        // Murmur's agent is outside proofrun's sandbox, and is given only this one's prompt.
        None => change
            .trusted
            .find_persona(&Slug::nearest("verifier"), SandboxMode::Off)?
            .unwrap_or_default(),
    };
    options.model = options.model.take().or(persona.model.clone());
    // Only Murmur's Claude agents take a schema. The prompt has it too, for the others.
    let is_codex = options.reasoning_effort == Some(Effort::None)
        || options.model.as_ref().is_some_and(|it| it.contains("gpt") || it.contains("codex"));
    settings.output_schema = (!is_codex).then(|| Verdict::schema().to_string());
    Ok((prompt(change, &persona)?, settings))
}

/// Refuses uncommitted work, because Murmur fetches the change from the remote.
fn check_pushed(change: &Change) -> Result<()> {
    if change.pull.is_some() || change.merge_queue {
        return Ok(());
    }
    let git = change.git()?;
    let head = change.head.as_str();
    if git.text(&["rev-list", "-1", "--no-commit-header", "--format=%ce", head])? == SCRATCH_EMAIL {
        return Err(Error::input(
            "an agent on Murmur cannot see uncommitted changes",
            "commit and push them, or name a pushed commit with `--head`",
        ));
    }
    if git.text(&["for-each-ref", "--count=1", "--contains", head, "refs/remotes"])?.is_empty() {
        log::warn(&format!("{} is on no remote branch, so Murmur may not find it", change.head));
    }
    Ok(())
}

fn prompt(change: &Change, persona: &Persona) -> Result<String> {
    let Change { head, base, .. } = change;
    let policy = change.trusted.policy()?;
    let repository = change.repository.as_deref().unwrap_or("your workspace's repository");
    let pull = change.pull.map(|number| format!(", from `refs/pull/{number}/head` if need be"));
    let mut sections = vec![
        persona.as_verifier(),
        format!(
            "# This request\n\nVerify commit {head} of {repository}, merged into the base {base}. \
             Drop any earlier request.\n\nThis machine has neither the tools nor the run described \
             above, so prepare it first. Fetch both commits{}. Merge the head into the base in one clean \
             checkout, check the base out in another, and set those variables yourself. Read the \
             change with `git diff {base}...{head}`. Push nothing, and post nothing.",
            pull.unwrap_or_default()
        ),
    ];
    if !policy.env.is_empty() {
        sections
            .push(format!("Set the policy's `env` too:\n{}", part(&json!(policy.env).to_string())));
    }
    for (key, script) in [("build", &policy.build), ("setup", &policy.setup)] {
        if let Some(script) = script {
            sections.push(format!("Then run the policy's `{key}`:\n{}", part(script)));
        }
    }
    if let Some(seed) = &policy.seed {
        sections.push(format!(
            "On the base, run the policy's `seed` after that, and then stop its servers. Start each \
             side with a copy of what it has left in $PROOFRUN_DATA:\n{}",
            part(seed)
        ));
    }
    let projects = touched_projects(change, &policy)?;
    let scripts = scripts_of(&projects);
    if !scripts.is_empty() {
        sections.push(format!(
            "The change touches these projects. For each, run its `build` after the policy's, and \
             its `setup` and any `seed` after the policy's:\n{}",
            part(&scripts)
        ));
    }
    if let Some(url) = &change.preview {
        sections.push(format!("$PREVIEW_URL is {url}."));
    }
    let mut contract = policy.contract.clone();
    contract.extend(projects.iter().flat_map(|(_, project)| project.contract.clone()));
    if !contract.is_empty() {
        let trusted = change.trusted.commit.as_ref().map_or(base, |(_, commit)| commit);
        let paths = part(&quoted(&contract));
        sections.push(format!("The contract is these paths, as they are in {trusted}:\n{paths}"));
    }
    sections.push(match &change.claim {
        Some(claim) => format!("# What its author says\n\n{}", part(claim)),
        None => "What its author says is in the commits' messages.".into(),
    });
    sections.push(Verdict::request(head));
    Ok(sections.join("\n\n"))
}

/// Text from the repository or the change, as it is quoted in the prompt.
fn part(text: &str) -> String {
    fenced(&shorten(&redact::text(text), MAX_PART))
}

/// The projects that the replay will build and start, with their names.
fn touched_projects<'a>(
    change: &Change,
    policy: &'a Policy,
) -> Result<Vec<(&'a str, &'a Project)>> {
    let mut projects = Vec::new();
    if policy.projects.is_empty() {
        return Ok(projects);
    }
    let git = change.git()?;
    let paths = git.changed_paths(&git.merge_base(&change.base, &change.head)?, &change.head)?;
    let mut touched = Touched::by(&paths);
    for (name, project) in &policy.projects {
        if touched.project(project)? {
            projects.push((name.as_str(), project));
        }
    }
    Ok(projects)
}

fn scripts_of(projects: &[(&str, &Project)]) -> String {
    let mut scripts = String::new();
    for (name, project) in projects {
        for (key, script) in
            [("build", &project.build), ("setup", &project.setup), ("seed", &project.seed)]
        {
            if let Some(script) = script {
                scripts += &format!("# The {key} of {name}\n{}\n", script.trim_end());
            }
        }
    }
    scripts
}
