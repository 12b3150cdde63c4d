//! Finding the saved build that a verify job should restore.
//!
//! Only a status that the gate's own login made is taken. For a pull request into another branch,
//! the search starts where that branch left the default one.

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::git::Git;
use proofrun_core::model::saved_build::SavedBuild;
use proofrun_core::model::{Sha, Slug};
use proofrun_core::os::build_store::{BuildStore, Entry};

use crate::gate::saved_build::published;
use crate::github::GitHub;

/// How many commits are searched. Each costs a call to GitHub.
const MAX_COMMITS: usize = 10;

pub struct Search<'a> {
    pub github: &'a GitHub,
    pub git: &'a Git,
    pub name: &'a Slug,
    /// The login that the gate posts as.
    pub gate: &'a str,
}

impl Search<'_> {
    /// The build nearest to `base` on the default branch, whose newest commit is `tip`. Failing to
    /// find one costs only time, so it is no error.
    pub fn nearest(&self, base: &Sha, tip: &Sha) -> Option<SavedBuild> {
        let why = match self.search(base, tip) {
            Ok(Some(build)) if !is_stored(&build.commit) => return Some(build),
            Ok(Some(_)) => "this machine has it already".into(),
            Ok(None) => format!("none is published on the last {MAX_COMMITS} commits of the base"),
            Err(error) => error.message,
        };
        log::say(&format!("No saved build is restored: {why}."));
        None
    }

    fn search(&self, base: &Sha, tip: &Sha) -> Result<Option<SavedBuild>> {
        let (merged, limit) = (self.git.merge_base(base, tip)?, format!("-{MAX_COMMITS}"));
        let history = self.git.text(&["rev-list", "--first-parent", &limit, merged.as_str()])?;
        for commit in history.lines() {
            let commit = commit.parse()?;
            let statuses = self.github.statuses(&commit)?;
            let found = published(&statuses, &commit, self.name, self.gate);
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

fn is_stored(commit: &Sha) -> bool {
    let is_it =
        |Entry { build, .. }: &Entry| build.commit == *commit && build.is_made_to_be_saved();
    BuildStore::here().is_ok_and(|store| store.list().iter().any(is_it))
}
