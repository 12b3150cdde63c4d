//! Setting what a change does to the policy and its folder beside the suites that it has to pass.

use std::collections::BTreeMap;
use std::path::Path;

use proofrun_core::Result;
use proofrun_core::evidence::{self, Replacement, Required};
use proofrun_core::model::policy::{self, Policy, PolicyCheck};
use proofrun_core::model::suite::{Origin, Suite, Version};
use proofrun_core::model::text;
use proofrun_core::model::verdict::{Check, Preparation};

use super::diff::Diff;
use super::selection::{Group, Selection};
use crate::replay::{POLICY_FOLDER, Scripts};

/// The two versions of the policy, and the change between them.
pub struct Versions<'a> {
    pub diff: &'a Diff,
    pub selection: &'a Selection,
    pub trusted: &'a Policy,
    pub own: &'a Policy,
    /// Runs have the default branch's folder, which they do unless a person is trying a policy out.
    pub has_trusted_folder: bool,
}

impl Versions<'_> {
    /// The suites that the change has to pass.
    pub fn suites(&self) -> Result<evidence::Selection> {
        let is_reviewed = self.needs_a_person()?;
        let mut required = Vec::new();
        for group in &self.selection.groups {
            let suite = self.selection.suite(group.project.as_ref(), group.checks.clone());
            let replaced = if is_reviewed { self.replaced(group)? } else { BTreeMap::new() };
            let has_own_scripts = is_reviewed && self.edits_scripts(&suite.projects);
            required.push(Required { suite, replaced, has_own_scripts });
        }
        for suite in &self.selection.kept {
            // A change to a kept file always needs a person.
            let is_edited =
                matches!(&suite.origin, Origin::Kept(it) if self.diff.paths.contains(it));
            let replaced = if is_edited { self.replaced_kept(suite) } else { BTreeMap::new() };
            let has_own_scripts = is_reviewed && self.edits_scripts(&suite.projects);
            required.push(Required { suite: suite.clone(), replaced, has_own_scripts });
        }

        let mut own = self.own_checks()?;
        own.extend(self.selection.own_kept.iter().map(|suite| self.own_kept(suite)));
        let projects = self.selection.scope.projects.clone();
        let edits_scripts = self.edits_scripts(&projects)
            || required.iter().any(|required| self.edits_scripts(&required.suite.projects));
        Ok(evidence::Selection {
            required,
            own,
            projects,
            trusted_projects: self.trusted.projects.keys().cloned().collect(),
            own_projects: self.own.projects.keys().cloned().collect(),
            edits_scripts,
        })
    }

    /// Whether the change edits the policy's folder, and the policy has a person accept that.
    fn needs_a_person(&self) -> Result<bool> {
        let edited: Vec<_> = self.edited_files().cloned().collect();
        Ok(!edited.is_empty()
            && !self.trusted.protected_among(&edited)?.is_empty()
            && !self.trusted.protected_among(&[policy::PATH.to_owned()])?.is_empty())
    }

    fn edited_files(&self) -> impl Iterator<Item = &String> {
        self.diff.paths.iter().filter(|path| Path::new(path).starts_with(POLICY_FOLDER))
    }

    fn names_edited_file(&self, script: &str) -> bool {
        self.has_trusted_folder && self.edited_files().any(|path| text::names_path(script, path))
    }

    /// Whether the change has another build, setup, seed or `env` for a run with these projects.
    fn edits_scripts(&self, projects: &[String]) -> bool {
        if self.edited_files().next().is_none() {
            return false;
        }
        let selected = &self.selection.scope.projects;
        let trusted = Scripts::new(self.trusted, selected).for_projects(projects);
        let own = trusted.under(self.own);
        own.all() != trusted.all()
            || own.env() != trusted.env()
            || own.all().iter().any(|script| self.names_edited_file(script.bash))
    }

    /// The checks of a group that the change edits or removes.
    fn replaced(&self, group: &Group) -> Result<BTreeMap<usize, Replacement>> {
        let own = self.diff.touched().checks(checks_of(self.own, group.project.as_ref()))?;
        let replacement = |(place, check): (usize, &Check)| {
            if own.contains(check) && !self.names_edited_file(&check.run) {
                return None;
            }
            let has_own_version = own.iter().any(|it| it.name == check.name);
            Some((place, if has_own_version { Replacement::Edited } else { Replacement::Removed }))
        };
        Ok(group.checks.iter().enumerate().filter_map(replacement).collect())
    }

    /// What becomes of each check of a kept file that the change edits or removes.
    fn replaced_kept(&self, suite: &Suite) -> BTreeMap<usize, Replacement> {
        let Preparation { build, setup, seed, .. } = &suite.preparation;
        let has_same_scripts = |own: &&Suite| {
            (&own.preparation, &own.projects) == (&suite.preparation, &suite.projects)
                && !self.names_edited_file(build)
                && !self.names_edited_file(setup)
                && !self.names_edited_file(seed)
        };
        let own = self.selection.own_kept.iter().find(|own| own.origin == suite.origin);
        let repeated = own.filter(has_same_scripts).map_or(&[][..], |own| &own.checks);
        let replacement = |check: &Check| {
            let is_untouched = repeated.contains(check) && !self.names_edited_file(&check.run);
            if is_untouched { Replacement::Untouched } else { Replacement::Edited }
        };
        suite.checks.iter().map(replacement).enumerate().collect()
    }

    /// The checks that the change adds to the policy or edits, whatever their `paths`. Each runs after
    /// the checks that would come before it.
    fn own_checks(&self) -> Result<Vec<Suite>> {
        if self.edited_files().next().is_none() {
            return Ok(Vec::new());
        }
        let mut touched = self.diff.touched();
        let mut suites = Vec::new();
        for project in [None].into_iter().chain(self.own.projects.keys().map(Some)) {
            let trusted: Vec<_> =
                checks_of(self.trusted, project).iter().map(PolicyCheck::claim).collect();
            let mut checks = Vec::new();
            let mut unjudged = Vec::new();
            for check in checks_of(self.own, project) {
                if !trusted.contains(&check.claim()) || self.names_edited_file(&check.run) {
                    checks.push(check.claim());
                } else if check.paths.is_empty() || touched.any(&check.paths)? {
                    unjudged.push(checks.len());
                    checks.push(check.claim());
                }
            }
            let suite =
                Suite { version: Version::Own, unjudged, ..self.selection.suite(project, checks) };
            if suite.judged().next().is_some() {
                suites.push(suite);
            }
        }
        Ok(suites)
    }

    /// A kept file that the change adds or edits may need whatever else the change does to the folder.
    fn own_kept(&self, suite: &Suite) -> Suite {
        let Preparation { build, setup, seed, .. } = &suite.preparation;
        let scripts = [build, setup, seed];
        let mut scripts = scripts.into_iter().chain(suite.checks.iter().map(|check| &check.run));
        let needs_own_version = self.edits_scripts(&suite.projects)
            || suite.projects.iter().any(|name| !self.trusted.projects.contains_key(name))
            || scripts.any(|script| self.names_edited_file(script));
        let version = if needs_own_version { Version::Own } else { Version::Trusted };
        Suite { version, ..suite.clone() }
    }
}

/// A project's checks, or else the policy's own.
fn checks_of<'a>(policy: &'a Policy, project: Option<&String>) -> &'a [PolicyCheck] {
    match project {
        Some(name) => policy.projects.get(name).map_or(&[], |project| &project.checks),
        None => &policy.checks,
    }
}
