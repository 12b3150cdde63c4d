//! The files that would still be ignored if the writer had not changed the ignore rules.
//!
//! Each time that it does, the rules from before and after are kept. A path that the change
//! uncovered is treated as ignored for the rest of the task, even if a file is put there later.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::entry::Entry;
use super::worktree::{Worktree, list_of, paths};
use crate::git;
use crate::os::files;
use crate::{OrFail, Result};

const RULE_FILE: &str = ".gitignore";

impl Worktree {
    /// Runs `change`, which alters the paths in `changed`, and notes what it does to the rules.
    pub(super) fn watching_ignore_rules<'a>(
        &self,
        changed: impl IntoIterator<Item = &'a Path>,
        change: impl FnOnce(),
    ) -> Result<()> {
        let excludes = self.own_excludes_file()?;
        let holds_rules = |path: &Path| is_rule_file(path) || Some(path) == excludes.as_deref();
        if !changed.into_iter().any(holds_rules) {
            change();
            return Ok(());
        }
        let folder = self.rule_change(self.rule_changes().count());
        self.copy_rules(&folder.join("before"), excludes.as_deref())?;
        change();
        self.copy_rules(&folder.join("after"), excludes.as_deref())
    }

    pub(super) fn has_rule_changes(&self) -> bool {
        self.rule_changes().next().is_some()
    }

    /// The uncovered files in a list from git. A file that is exactly as the writer left it is the
    /// writer's own, and so is not among them.
    pub(super) fn uncovered_among(&self, candidates: &[u8]) -> Result<BTreeSet<PathBuf>> {
        // With `./` in front, git takes no name for a pathspec's magic.
        let candidates = list_of(paths(candidates).map(|path| Path::new(".").join(path)));
        let mut uncovered = BTreeSet::new();
        for change in self.rule_changes() {
            let before = self.ignored_by(&change.join("before"), &candidates)?;
            // If a crash came before `after` was kept, all that was ignored counts as uncovered.
            let after = self.ignored_by(&change.join("after"), &candidates)?;
            uncovered.extend(before.difference(&after).cloned());
        }
        Ok(self.unknown_to_writer(uncovered))
    }

    fn rule_change(&self, number: usize) -> PathBuf {
        self.notes().join(format!("ignore-rules-{number}"))
    }

    fn rule_changes(&self) -> impl Iterator<Item = PathBuf> {
        (0..).map(|number| self.rule_change(number)).take_while(|folder| folder.exists())
    }

    /// Asks git which paths it would ignore if the folder `rules` were the worktree.
    fn ignored_by(&self, rules: &Path, candidates: &[u8]) -> Result<BTreeSet<PathBuf>> {
        if candidates.is_empty() || !rules.exists() {
            return Ok(BTreeSet::new());
        }
        let check = ["check-ignore", "--no-index", "-z", "--stdin"];
        let output = self.git_in(rules).output(&check, candidates)?;
        // It exits 1 if it ignores none.
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(git::failure(&check, &output));
        }
        Ok(paths(&output.stdout).map(without_dots).collect())
    }

    /// Copies every file of rules that is in force to the new folder `to`, in one step.
    fn copy_rules(&self, to: &Path, excludes: Option<&Path>) -> Result<()> {
        // A file of rules counts even if it ignores itself.
        let even_ignored = format!("--exclude=!{RULE_FILE}");
        let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", &even_ignored];
        let listed = self.git().feed(&list, b"")?;
        let rules = paths(&listed).filter(|path| is_rule_file(path)).chain(excludes);
        let scratch = files::scratch_in(&self.notes())?;
        let copy = || {
            for path in BTreeSet::from_iter(rules) {
                if self.entry(path).version()?.is_file() {
                    self.entry(path).copy_to(Entry { root: scratch.path(), path })?;
                }
            }
            fs::create_dir_all(to.parent().unwrap_or(to))?;
            fs::rename(scratch.path(), to)
        };
        copy().or_fail("keep the ignore rules")
    }

    /// `core.excludesFile`, if it is a path from the worktree's root, which the writer can change.
    fn own_excludes_file(&self) -> Result<Option<PathBuf>> {
        let named =
            self.git().text(&["config", "--type=path", "--default=", "core.excludesFile"])?;
        let path = without_dots(Path::new(&named));
        let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        Ok((is_inside && !named.is_empty()).then_some(path))
    }
}

/// A file system may ignore case.
fn is_rule_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(RULE_FILE))
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}
