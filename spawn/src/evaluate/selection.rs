//! The projects, checks and kept checks that a change's paths select.

use proofrun_core::git::kept::{KeptFile, kept_in};
use proofrun_core::model::kept::{KeptChecks, is_kept_file};
use proofrun_core::model::policy::{Policy, PolicyCheck};
use proofrun_core::model::project::Touched;
use proofrun_core::model::scope::{self, Scope};
use proofrun_core::model::text::{self, fenced};
use proofrun_core::model::verdict::Check;
use proofrun_core::model::{Sha, sha256};
use proofrun_core::{Error, Result};
use serde_json::json;

use super::diff::Diff;
use crate::replay::kept::Kept;

pub struct Selection {
    pub scope: Scope,
    /// The policy's own checks, and then each selected project's. Each group has its own runs.
    pub groups: Vec<Group>,
    /// The default branch's files, and then those that the change adds or edits.
    pub kept: Vec<Kept>,
    /// The patterns of the policy's contract and of the selected projects'.
    pub contract: Vec<String>,
    /// Why a kept file would not load after this change.
    pub broken_kept: Option<Error>,
}

pub struct Group {
    pub project: Option<String>,
    pub checks: Vec<Check>,
}

impl Selection {
    /// Kept checks are read from `trusted`.
    pub fn of(diff: &Diff, trusted: &Sha, policy: &Policy) -> Result<Self> {
        let mut touched = Touched::by(&diff.paths);
        let (mut projects, mut groups, mut contract) =
            (Vec::new(), Vec::new(), policy.contract.clone());
        for (name, project) in &policy.projects {
            if touched.project(project)? {
                let checks = touched.checks(&project.checks)?;
                groups.push(Group { project: Some(name.clone()), checks });
                projects.push(name.clone());
                contract.extend_from_slice(&project.contract);
            }
        }
        // A project's runs have the policy's own build and setup too.
        let checks = touched.checks(&policy.checks)?;
        let has_scripts = policy.build.is_some() || policy.setup.is_some();
        if !checks.is_empty() || has_scripts && projects.is_empty() {
            groups.insert(0, Group { project: None, checks });
        }

        let (kept, objects, broken_kept) = kept_checks(diff, trusted, &mut touched)?;
        // The policy's hash covers the scripts, so their places in it are enough here.
        let mut conditional = Vec::new();
        let of_projects = projects.iter().flat_map(|name| &policy.projects[name].checks);
        for (place, check) in policy.checks.iter().chain(of_projects).enumerate() {
            if touched.any(&check.paths)? {
                conditional.push(place);
            }
        }
        let kept_runs: Vec<_> = kept.iter().map(|it| &it.checks).collect();
        let hash = match projects.is_empty() && conditional.is_empty() && kept.is_empty() {
            true => String::new(),
            false => sha256(json!([projects, conditional, objects, kept_runs]).to_string()),
        };
        let scope = Scope { projects, paths: scope::covering(&diff.paths, &policy.skip)?, hash };
        Ok(Self { scope, groups, kept, contract, broken_kept })
    }

    pub fn has_checks(&self) -> bool {
        !self.kept.is_empty() || self.groups.iter().any(|group| !group.checks.is_empty())
    }

    /// The part of the agent's prompt that says how each selected project starts.
    pub fn briefing(&self, policy: &Policy) -> String {
        if policy.projects.is_empty() {
            return String::new();
        }
        let names = &self.scope.projects;
        let mut parts = vec![match &names[..] {
            [] => "This change touches none of the policy's projects, so none has been built or \
                started. Build and start whatever your checks need."
                .to_owned(),
            [name] => format!(
                "This change touches the project `{name}`. Its `build` and `setup` have run, and \
                 run before yours. Do not repeat them. No other project has been built."
            ),
            _ => format!(
                "This change touches {}. Each has been built, so do not repeat its `build`. None \
                 has been started, because each may want the same port. Start those that you need \
                 in your own `setup`, as shown below. To run two at once, put the second one's \
                 script in `(export PORT=$PORT2; ...)`.",
                text::count(names.len(), "project")
            ),
        }];
        for name in names {
            let project = &policy.projects[name];
            parts.push(format!("## `{name}`, in {}", text::quoted(&project.paths)));
            for (key, script) in [("build", &project.build), ("setup", &project.setup)] {
                parts.extend(script.as_deref().map(|it| format!("Its `{key}`:\n{}", fenced(it))));
            }
        }
        format!("# The projects\n\n{}", parts.join("\n\n"))
    }

    /// The same for an agent on another machine, with a blank line after it.
    pub fn remote_briefing(&self, policy: &Policy) -> String {
        if self.scope.projects.is_empty() {
            return String::new();
        }
        format!(
            "{}\n\nThat is how your verdict will be replayed. On your own machine, run those scripts \
             yourself. The contract is these paths: [{}].\n\n",
            self.briefing(policy),
            text::quoted(&self.contract)
        )
    }
}

/// The selected kept checks, the ids of their files, and what the change would break.
fn kept_checks(
    diff: &Diff,
    trusted: &Sha,
    touched: &mut Touched<'_>,
) -> Result<(Vec<Kept>, Vec<String>, Option<Error>)> {
    let edited: Vec<_> = diff.paths.iter().filter(|path| is_kept_file(path)).collect();
    let is_edited = |path: &str| edited.iter().any(|it| *it == path);
    let (mut kept, mut objects, mut broken) = (Vec::new(), Vec::new(), None);
    let entry = |path: String, file: &KeptChecks, checks, is_own| Kept {
        path,
        projects: file.projects.clone(),
        preparation: file.preparation(),
        checks,
        is_own,
    };

    // What is broken on the default branch must not stop the change that mends it.
    let files = match kept_in(&diff.git, trusted, |_| true)? {
        Err(_) if !edited.is_empty() => Vec::new(),
        files => files?,
    };
    for KeptFile { path, object, content } in files {
        let file = match content {
            Ok(file) => file,
            Err(_) if is_edited(&path) => continue,
            Err(error) => {
                let message = format!("on the default branch, {}", error.message);
                return Err(Error { message, ..error });
            }
        };
        let checks = if touched.any(&file.paths)? { touched.checks(&file.checks)? } else { vec![] };
        if !checks.is_empty() {
            kept.push(entry(path, &file, checks, false));
            objects.push(object);
        }
    }
    if edited.is_empty() {
        return Ok((kept, objects, None));
    }

    let files = match kept_in(&diff.git, &diff.tree, is_edited)? {
        Ok(files) => files,
        Err(error) => return Ok((kept, objects, Some(error))),
    };
    for KeptFile { path, object, content } in files {
        match content {
            Ok(file) => {
                let checks = file.checks.iter().map(PolicyCheck::claim).collect();
                kept.push(entry(path, &file, checks, true));
                objects.push(object);
            }
            Err(error) => broken = broken.or(Some(error)),
        }
    }
    Ok((kept, objects, broken))
}
