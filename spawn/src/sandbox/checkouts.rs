//! Making each commit's clean checkout once, as a snapshot.

use std::path::Path;
use std::sync::Arc;

use proofrun_core::model::Sha;
use proofrun_core::{Error, Result};

use super::context::RunContext;
use super::snapshot::{Checkouts, CleanCheckout, Snapshot};
use crate::checkout::{Comparison, Origin, Plan};
use crate::sync::lock;

impl RunContext {
    /// Says which change the checkouts from now on are for. That decides their `origin/BASE`.
    pub fn compare(&self, comparison: Comparison) {
        let (mut checkouts, comparison) = (lock(&self.checkouts), Some(comparison));
        if checkouts.comparison != comparison {
            *checkouts = Arc::new(Checkouts { comparison, ..Checkouts::default() });
        }
    }

    fn checkouts(&self) -> Arc<Checkouts> {
        lock(&self.checkouts).clone()
    }

    /// A clean checkout, which is made once for each commit.
    pub fn checkout(&self, commit: &Sha) -> Result<Snapshot> {
        let checkouts = self.checkouts();
        let slot = lock(&checkouts.made).entry(commit.to_string()).or_default().clone();
        slot.get_or_init(|| self.make_checkout(&checkouts, commit)).clone()
    }

    /// Fails if the change adds a submodule or an LFS file that has not been fetched.
    pub fn require_blamable(&self) -> Result<()> {
        let checkouts = self.checkouts();
        let Some(comparison) = checkouts.comparison.as_ref().filter(|_| self.gap().is_some())
        else {
            return Ok(());
        };
        match (self.checkout(&comparison.head)?.checkout, self.checkout(&comparison.base)?.checkout)
        {
            (Some(head), Some(base)) => head.files.require_blamable(&base.files),
            _ => Ok(()),
        }
    }

    /// Fails if `base` and the head differ by a submodule or an LFS file that has not been fetched.
    pub fn require_comparable(&self, base: &Snapshot) -> Result<()> {
        let Some(comparison) = &self.checkouts().comparison else { return Ok(()) };
        match (&base.checkout, &self.checkout(&comparison.head)?.checkout) {
            (Some(base), Some(head)) => base.files.require_comparable(&head.files),
            _ => Ok(()),
        }
    }

    /// Fills `git_dir` for a worktree whose own git folder is out of a run's reach.
    pub(super) fn stand_in(&self, git_dir: &Path, worktree: &Path, head: &Sha) -> Result<()> {
        self.origin()?.stand_in(git_dir, worktree, head, self.plan(&self.checkouts())?)
    }

    fn make_checkout(&self, checkouts: &Checkouts, commit: &Sha) -> Result<Snapshot> {
        let store = self.store()?;
        let (layer, folder) = store.layer_over(&store.empty)?;
        let files = self.origin()?.check_out(commit, &folder, self.plan(checkouts)?)?;
        // A gap in the base is either the head's too, or an error.
        if checkouts.comparison.as_ref().is_none_or(|it| it.base != *commit || it.head == *commit) {
            for gap in &files.gaps {
                self.gap.get_or_init(|| gap.note());
                self.note(gap.note());
            }
        }
        let clean = Arc::new(CleanCheckout { files, _layer: layer.clone() });
        Ok(store.stack(layer, &store.empty, Some(clean)))
    }

    /// What every checkout has besides its commit's files.
    fn plan<'a>(&self, checkouts: &'a Checkouts) -> Result<&'a Plan> {
        let make = || {
            let (origin, comparison) = (self.origin()?, checkouts.comparison.as_ref());
            Plan::new(origin, comparison, self.store()?.new_folder())
        };
        checkouts.plan.get_or_init(make).as_ref().map_err(Error::clone)
    }

    fn origin(&self) -> Result<&Origin> {
        self.origin.as_ref().ok_or_else(|| Error::system("there is no repository"))
    }

    /// The first thing that a checkout lacked, and how to supply it.
    pub fn gap(&self) -> Option<&str> {
        self.gap.get().map(String::as_str)
    }
}
