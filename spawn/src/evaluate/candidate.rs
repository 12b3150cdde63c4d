//! A change, together with what git says about it.

use std::sync::Arc;

use proofrun_core::Result;
use proofrun_core::agent::request::Change;
use proofrun_core::evidence::{self, NoBase};
use proofrun_core::git::{Git, trusted};
use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::record::Subject;
use proofrun_core::model::{Sha, text};

use super::contract::Contract;
use super::diff::Diff;
use super::own_policy::Versions;
use super::patch;
use super::selection::Selection;
use crate::replay::{Builds, Commits, POLICY_FOLDER, Replayer, Scripts, Side};
use crate::sandbox::RunContext;

pub struct Candidate {
    pub subject: Subject,
    pub diff: Diff,
    pub contract: Contract,
    pub selection: Selection,
    /// What it has to pass before any agent is asked.
    pub suites: evidence::Selection,
    /// What its author says that it does. Without a claim, the commits' messages are used.
    pub claim: Option<String>,
    /// The commit whose files under `.proofrun/` every run has. It is absent if `--policy` names a
    /// file in that folder, as when a person tries out a policy together with its scripts.
    pub trusted: Option<Sha>,
    /// The policy as the change would leave it, if the change edits it.
    pub own_policy: Option<Policy>,
    /// Why the policy file, or a kept one, would not load after this change.
    pub broken_policy: Option<String>,
}

impl Candidate {
    /// Fails if the change does not merge into its base.
    pub fn of(git: &Git, change: &Change, policy: &Policy) -> Result<Self> {
        Self::with_diff(Diff::of(git, &change.base, &change.head)?, change, policy)
    }

    pub fn with_diff(diff: Diff, change: &Change, policy: &Policy) -> Result<Self> {
        let trusted = change.trusted.commit.as_ref().map_or(&change.base, |(_, commit)| commit);
        let own_policy = own_policy(&diff).transpose();
        let own_or_trusted = own_policy.iter().flatten().next().unwrap_or(policy);
        let selection = Selection::of(&diff, trusted, policy, own_or_trusted)?;
        let contract = Contract::of(&diff, trusted, &selection.contract)?;
        let subject = Subject {
            tree: Some(diff.tree.clone()),
            patch_id: diff.patch_id()?,
            software: diff.hash_of(&policy.software_among(&diff.paths)?)?,
            contract: contract.hash.clone(),
            scope: selection.scope.clone(),
            ..subject_of(change, policy)
        };
        let (own_policy, broken_policy) = match own_policy {
            Ok(loaded) => (loaded, selection.broken_kept.clone()),
            Err(error) => (None, Some(error)),
        };
        let broken_policy = broken_policy.map(|error| error.sentences().join(". To fix it: "));
        let folder = change.root.canonicalize().unwrap_or(change.root.clone()).join(POLICY_FOLDER);
        let is_trying_out =
            change.trusted.policy_file.as_ref().is_some_and(|it| it.starts_with(folder));
        let (claim, trusted) = (change.claim.clone(), (!is_trying_out).then(|| trusted.clone()));
        let versions = Versions {
            diff: &diff,
            selection: &selection,
            trusted: policy,
            own: own_policy.as_ref().unwrap_or(policy),
            has_trusted_folder: trusted.is_some(),
        };
        let suites = versions.suites()?;
        Ok(Self {
            subject,
            diff,
            contract,
            selection,
            suites,
            claim,
            trusted,
            own_policy,
            broken_policy,
        })
    }

    /// What runs this change's evidence.
    pub fn replayer<'a>(&'a self, context: &'a RunContext, builds: &'a Builds) -> Replayer<'a> {
        let (Commits { tested, base }, policy) = (&self.diff.commits, &context.policy);
        let scripts = &Scripts::new(policy, &self.selection.scope.projects);
        context.compare(self.diff.comparison(self.subject.base_branch.clone()));
        Replayer {
            context,
            git: &self.diff.git,
            builds,
            head: Side::head(tested, self.trusted.as_ref(), scripts),
            base: Side::base(base, self.trusted.as_ref(), scripts),
            no_base: self.no_base(context),
            own_policy: self.own_policy.as_ref(),
            paths: &self.diff.paths,
            test_files: self.diff.paths.iter().filter(|it| patch::is_test(it)).cloned().collect(),
            why_clean: None,
            is_ahead: false,
            memory: Arc::default(),
        }
    }

    /// Why nothing is run on the base, if that is so.
    pub fn no_base(&self, context: &RunContext) -> Option<NoBase> {
        match (context.policy.base, &context.preview) {
            (false, _) => Some(NoBase::Policy),
            (true, Some(_)) => Some(NoBase::Preview),
            (true, None) => None,
        }
    }

    /// What the agent and the report should know of the change, whatever comes of it.
    pub fn notes(&self, policy: &Policy) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let projects = &self.selection.scope.projects;
        if !projects.is_empty() {
            let (count, names) = (text::count(projects.len(), "project"), text::some_of(projects));
            notes.push(format!("This change touches {count}: {names}."));
        }
        let unlisted = self.selection.unlisted(policy, &self.diff)?;
        if !unlisted.is_empty() {
            let files = text::some_of(&unlisted);
            notes.push(format!("No project lists {files}, so no project is run for that."));
        }
        if self.contract.trusted.as_ref().is_some_and(|(_, paths)| paths.is_empty()) {
            notes.push("The policy's `contract` matches no file on the default branch.".into());
        }
        let mut builds = policy.projects.values().map(|it| &it.build).chain([&policy.build]);
        if !policy.cache.is_empty() && builds.all(Option::is_none) {
            notes.push("The policy's `cache` does nothing, because it has no `build`.".into());
        }
        notes.extend(self.selection.edited_scripts(&self.diff.paths));
        Ok(notes)
    }
}

/// What is known of a change before git has been asked about it.
pub fn subject_of(change: &Change, policy: &Policy) -> Subject {
    Subject {
        repository: change.repository.clone(),
        pull: change.pull,
        base_branch: change.base_branch.clone(),
        merge_queue: change.merge_queue,
        head: change.head.clone(),
        base: change.base.clone(),
        tree: None,
        patch_id: None,
        software: None,
        policy: policy.hash(),
        contract: String::new(),
        preview: change.preview.clone(),
        scope: Default::default(),
        head_lines: Vec::new(),
    }
}

/// The policy as the change would leave it, or why that would not load. `None` if it is not edited.
fn own_policy(diff: &Diff) -> Option<Result<Policy>> {
    // The stem also matches a policy that the change has misnamed.
    let stem = policy::PATH.trim_end_matches("yml");
    diff.paths.iter().find(|path| path.to_lowercase().starts_with(stem))?;
    Some(trusted::policy_in(&diff.git, &diff.tree))
}
