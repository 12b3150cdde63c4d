//! The projects, checks and kept checks that a change's paths select.

use std::path::Path;

use proofrun_core::model::paths::Patterns;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::scope::{self, Scope};
use proofrun_core::model::suite::{Origin, Suite};
use proofrun_core::model::text::{self, fenced};
use proofrun_core::model::verdict::Check;
use proofrun_core::model::{Sha, sha256};
use proofrun_core::{Error, Result};
use serde_json::json;

use super::diff::Diff;
use super::kept_selection::KeptSelection;
use crate::replay::POLICY_FOLDER;

pub struct Selection {
    pub scope: Scope,
    /// The policy's own checks, and then each selected project's. Each group has its own runs.
    pub groups: Vec<Group>,
    /// The default branch's files that guard the change.
    pub kept: Vec<Suite>,
    /// The files that the change adds or edits.
    pub own_kept: Vec<Suite>,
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
    /// Kept checks are read from `trusted`. `own` is the policy as the change would leave it.
    pub fn of(diff: &Diff, trusted: &Sha, policy: &Policy, own: &Policy) -> Result<Self> {
        let mut touched = diff.touched();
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
        let has_scripts =
            [&policy.build, &policy.setup, &policy.seed].iter().any(|it| it.is_some());
        if !checks.is_empty() || has_scripts && projects.is_empty() {
            groups.insert(0, Group { project: None, checks });
        }

        let mut files = KeptSelection::default();
        files.add_edited(diff, own)?;
        files.add_trusted(diff, trusted, [policy, own], &mut touched)?;
        let KeptSelection { kept, own: own_kept, objects, broken: broken_kept } = files;
        // The policy's hash covers the scripts, so their places in it are enough here.
        let mut conditional = Vec::new();
        let of_projects = projects.iter().flat_map(|name| &policy.projects[name].checks);
        for (place, check) in policy.checks.iter().chain(of_projects).enumerate() {
            if touched.any(&check.paths)? {
                conditional.push(place);
            }
        }
        let kept_runs: Vec<_> = kept.iter().chain(&own_kept).map(|it| &it.checks).collect();
        let hash = match projects.is_empty() && conditional.is_empty() && objects.is_empty() {
            true => String::new(),
            false => sha256(json!([projects, conditional, objects, kept_runs]).to_string()),
        };
        let scope = Scope { projects, paths: scope::covering(&diff.paths, &policy.skip)?, hash };
        Ok(Self { scope, groups, kept, own_kept, contract, broken_kept })
    }

    /// The changed files that need verifying, and that none of the selected projects lists. There
    /// are none if the policy has no projects.
    pub fn unlisted(&self, policy: &Policy, diff: &Diff) -> Result<Vec<String>> {
        if policy.projects.is_empty() {
            return Ok(Vec::new());
        }
        let projects = self.scope.projects.iter().map(|name| &policy.projects[name]);
        let listed = projects.flat_map(|project| project.paths.iter().chain(&project.contract));
        let listed: Vec<_> = listed.cloned().collect();
        let patterns = Patterns::new(&[&listed[..], &policy.skip].concat())?;
        let is_listed = |path: &String| {
            patterns.matches(path)
                || diff.submodules.contains(path)
                    && listed.iter().any(|pattern| Patterns::may_match_inside(pattern, path))
                || Path::new(path).starts_with(POLICY_FOLDER)
        };
        Ok(diff.paths.iter().filter(|path| !is_listed(path)).cloned().collect())
    }

    /// A project's checks, or else the policy's own. A name that another group has too gets the project's.
    pub fn suite(&self, project: Option<&String>, mut checks: Vec<Check>) -> Suite {
        let others = self.groups.iter().filter(|other| other.project.as_ref() != project);
        for check in &mut checks {
            if let Some(project) = project
                && others.clone().flat_map(|other| &other.checks).any(|it| it.name == check.name)
            {
                check.name = format!("{project}: {}", check.name);
            }
        }
        let projects = project.cloned().into_iter().collect();
        Suite { origin: Origin::Policy, projects, checks, ..Suite::default() }
    }

    /// A sentence for each file that the change edits and a check of the policy's names.
    pub fn edited_scripts(&self, paths: &[String]) -> Vec<String> {
        let mut notes = Vec::new();
        for check in self.groups.iter().flat_map(|group| &group.checks) {
            let named = paths.iter().filter(|path| text::names_path(&check.run, path));
            let named: Vec<_> =
                named.filter(|it| !Path::new(it).starts_with(POLICY_FOLDER)).collect();
            if !named.is_empty() {
                notes.push(format!(
                    "This change edits {}, which the policy's check {:?} names.",
                    text::some_of(&named),
                    check.name
                ));
            }
        }
        notes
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
            for (key, script) in
                [("build", &project.build), ("setup", &project.setup), ("seed", &project.seed)]
            {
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
