//! A change, together with what git says about it.

use proofrun_core::Result;
use proofrun_core::agent::request::Change;
use proofrun_core::git::{Git, trusted};
use proofrun_core::model::policy::{self, Policy};
use proofrun_core::model::record::Subject;

use super::contract::Contract;
use super::diff::Diff;

pub struct Candidate {
    pub subject: Subject,
    pub diff: Diff,
    pub contract: Contract,
    /// What its author says that it does. Without a claim, the commits' messages are used.
    pub claim: Option<String>,
    /// Why the policy file would not load after this change.
    pub broken_policy: Option<String>,
}

impl Candidate {
    /// Fails if the change does not merge into its base.
    pub fn of(git: &Git, change: &Change, policy: &Policy) -> Result<Self> {
        let diff = Diff::of(git, &change.base, &change.head)?;
        let trusted = change.trusted.commit.as_ref().map_or(&change.base, |(_, commit)| commit);
        let contract = Contract::of(&diff, trusted, &policy.contract)?;
        let subject = Subject {
            tree: Some(diff.tree.clone()),
            patch_id: diff.patch_id()?,
            contract: contract.hash.clone(),
            ..subject_of(change, policy)
        };
        let broken_policy = broken_policy(&diff);
        Ok(Self { subject, diff, contract, claim: change.claim.clone(), broken_policy })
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
        policy: policy.hash(),
        contract: String::new(),
        preview: change.preview.clone(),
    }
}

fn broken_policy(diff: &Diff) -> Option<String> {
    // The stem also matches a policy that the change has misnamed.
    let stem = policy::PATH.trim_end_matches("yml");
    diff.paths.iter().find(|path| path.to_lowercase().starts_with(stem))?;
    let error = trusted::policy_in(&diff.git, &diff.tree).err()?;
    Some(error.sentences().join(". To fix it: "))
}
