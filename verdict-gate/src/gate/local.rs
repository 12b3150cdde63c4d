//! The gate without a pull request, as in a terminal.

use std::path::Path;

use proofrun_core::cli::log;
use proofrun_core::git::trusted;
use proofrun_core::git::{Git, ObjectStore};
use proofrun_core::model::Sha;
use proofrun_core::model::record::{Evidence, Record};
use proofrun_core::{Error, Result};

use crate::decide::encoded::EncodedRecord;
use crate::decide::gate::{self, Decision};

/// The policy is the one in the record's base, or for a claimed verdict the default branch's.
pub fn decide(encoded: EncodedRecord, record_file: Option<&Path>) -> Result<Decision> {
    let mut record = encoded.record.clone();
    let head = &encoded.record.subject.head;
    let mut tested = None;
    if let Some(mut git) = Git::discover() {
        if git.commit(head.as_str()).is_err() && git.commit("HEAD").is_ok() {
            // A working tree's snapshot is not kept, but the same files give the same commit again.
            git = git.with_store(&ObjectStore::temporary()?)?;
            git.snapshot(&Vec::from_iter(record_file.and_then(|it| it.canonicalize().ok())))?;
        }
        let default =
            if record.evidence == Evidence::Claimed { git.default_branch(None)? } else { None };
        let base = default.map_or(record.subject.base.clone(), |(_, tip)| tip);
        tested = changed_paths(&git, &base, &record)?.map(|paths| (git, base, paths));
    }
    let finding = if let Some((git, base, paths)) = tested {
        let policy = trusted::policy_in(&git, &base)?;
        // In a terminal, verifying under another policy file is the person's own choice.
        record.subject.policy = policy.hash();
        gate::judge(&record, &policy, Some(&paths))?
    } else {
        log::warn(
            "the record's commits are not in this folder, so protected paths were not checked",
        );
        gate::own_finding(&record)
    };
    Ok(Decision::unreported(finding, Some(encoded)))
}

/// The paths that the record's change touches, or `None` if it was made in another repository.
fn changed_paths(git: &Git, base: &Sha, record: &Record) -> Result<Option<Vec<String>>> {
    let subject = &record.subject;
    let found = git.commits(&[base.as_str(), subject.head.as_str()])?;
    match (&found[..], &subject.tree) {
        ([Some(_), Some(head)], _) => git.changed_paths(&git.merge_base(base, head)?, head).map(Some),
        // Uncommitted work has no lasting commit, but its tree may have been committed since.
        ([Some(_), None], Some(tree)) if subject.repository.is_none() => {
            git.changed_paths(base, tree).map(Some).map_err(|_| {
                Error::input(
                    "the files that the record is about are no longer here, so their protected paths cannot be checked",
                    "run this in the working tree that was verified or, if it has changed, verify it again",
                )
            })
        }
        _ => Ok(None),
    }
}
