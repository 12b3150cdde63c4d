//! Every set of rules that a task's worktree has been seen with, and what each says of a path.
//!
//! A set is a folder with a copy of each `.gitignore` and `.gitattributes`, so git can be asked
//! about it as if it were the worktree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::entry::Entry;
use super::worktree::{Worktree, list_of, paths};
use crate::git::{self, Git};
use crate::os::files;
use crate::{OrFail, Result};

const RULE_FILES: [&str; 2] = [".gitignore", ".gitattributes"];
/// The settings that name a further file of rules, which may be in the worktree.
const RULE_SETTINGS: [&str; 2] = ["core.excludesFile", "core.attributesFile"];
/// A file that every set has. It lists the others, and makes the folder one that no rename replaces.
const CONTENTS: &str = ".git";

/// What keeps a file's content out of git.
#[derive(PartialEq, Eq)]
pub(super) enum Cover {
    Ignored,
    /// A filter of this name, which may encrypt it.
    Filter(String),
}

/// The paths that are covered under one set of rules.
pub(super) type Covers = BTreeMap<PathBuf, Cover>;

impl Worktree {
    /// Keeps the rules that are now in force, unless they are the newest that are kept.
    pub(super) fn keep_rules(&self, git: &Git) -> Result<()> {
        let rules = self.rule_files(git)?;
        let contents = list_of(&rules);
        let is_kept_in = |set: &Path| {
            let read = |root: &Path, path| fs::read(root.join(path)).ok();
            fs::read(set.join(CONTENTS)).is_ok_and(|kept| kept == contents)
                && rules.iter().all(|path| read(set, path) == read(&self.folder, path))
        };
        let count = self.numbered("rules").count();
        if self.numbered("rules").last().is_some_and(|newest| is_kept_in(&newest)) {
            return Ok(());
        }
        files::make_private(&self.notes())?;
        let scratch = files::scratch_in(&self.notes())?;
        let set = self.notes().join(format!("rules-{count}"));
        let copy = || {
            for path in &rules {
                Entry { root: scratch.path(), path }.make_parents()?;
                fs::copy(self.folder.join(path), scratch.path().join(path))?;
            }
            fs::write(scratch.path().join(CONTENTS), &contents)?;
            // Another command may have kept the same rules meanwhile.
            let renamed = fs::rename(scratch.path(), &set);
            renamed.or_else(|error| if is_kept_in(&set) { Ok(()) } else { Err(error) })
        };
        copy().or_fail("keep the rules of `.gitignore` and `.gitattributes`")
    }

    /// Which of these paths each set ignores, from the oldest set.
    pub(super) fn ignore_history(&self, candidates: &BTreeSet<PathBuf>) -> Result<Vec<Covers>> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        // With `./` in front, git takes no name for a pathspec's magic.
        let candidates = list_of(candidates.iter().map(|path| Path::new(".").join(path)));
        let check = ["check-ignore", "--no-index", "-z", "--stdin"];
        let ignored_by = |set: PathBuf| {
            let output = self.git_in(&set).output(&check, &candidates)?;
            // It exits 1 if it ignores none.
            if !matches!(output.status.code(), Some(0 | 1)) {
                return Err(git::failure(&check, &output));
            }
            Ok(paths(&output.stdout).map(|path| (without_dots(path), Cover::Ignored)).collect())
        };
        self.sets().map(ignored_by).collect()
    }

    /// Which of these paths each set gives a filter other than LFS, from the oldest set.
    pub(super) fn filter_history(&self, candidates: &BTreeSet<PathBuf>) -> Result<Vec<Covers>> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let mut filters = self.configured_filters()?;
        filters.remove("lfs");
        if filters.is_empty() {
            return Ok(Vec::new());
        }
        let candidates = list_of(candidates);
        let filtered_by = |set: PathBuf| {
            // Git would take from the index each file of attributes that the set lacks.
            let git = self.git_in(&set).with_env("GIT_INDEX_FILE", self.notes().join("no-index"));
            let listed = git.feed(&["check-attr", "-z", "--stdin", "filter"], &candidates)?;
            let fields = Vec::from_iter(listed.split(|&byte| byte == 0));
            let cover = |[path, _, name]: &[&[u8]; 3]| {
                let name = filters.get(str::from_utf8(name).ok()?)?;
                Some((paths(path).next()?.to_owned(), Cover::Filter(name.clone())))
            };
            Ok(fields.as_chunks().0.iter().filter_map(cover).collect())
        };
        // The worktree comes last. Git reads attributes even in an ignored folder, which no set has.
        let worktree = self.has_folder().then(|| self.folder.clone());
        self.sets().chain(worktree).map(filtered_by).collect()
    }

    fn sets(&self) -> impl Iterator<Item = PathBuf> {
        // An earlier release kept the rules from before and after each of the writer's edits.
        let pairs = self.numbered("ignore-rules");
        let earlier = pairs.flat_map(|pair| [pair.join("before"), pair.join("after")]);
        earlier.filter(|set| set.exists()).chain(self.numbered("rules"))
    }

    fn numbered(&self, stem: &str) -> impl Iterator<Item = PathBuf> {
        let folders = (0..).map(move |number| self.notes().join(format!("{stem}-{number}")));
        folders.take_while(|folder| folder.exists())
    }

    /// The files of rules that are in force.
    fn rule_files(&self, git: &Git) -> Result<BTreeSet<PathBuf>> {
        // A file of rules counts even if it is ignored.
        let [ignore, attributes] = RULE_FILES.map(|name| format!("--exclude=!{name}"));
        let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let listed = git.feed(&[&list[..], &[&ignore, &attributes]].concat(), b"")?;
        // Git follows a link only to a file that a setting names.
        let found = paths(&listed).filter(|path| is_rule_file(path));
        let found = found.filter(|path| !self.folder.join(path).is_symlink());
        let mut rules = BTreeSet::from_iter(found.map(PathBuf::from));
        for setting in RULE_SETTINGS {
            rules.extend(self.path_in_setting(setting)?);
        }
        rules.retain(|it| self.entry(it).blocked_by().is_none() && self.folder.join(it).is_file());
        Ok(rules)
    }

    /// The setting's value, if it is a path from the worktree's root.
    fn path_in_setting(&self, setting: &str) -> Result<Option<PathBuf>> {
        let named = self.git().text(&["config", "--type=path", "--default=", setting])?;
        let path = without_dots(Path::new(&named));
        let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        Ok((is_inside && !named.is_empty()).then_some(path))
    }
}

/// A file system may ignore case.
fn is_rule_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| RULE_FILES.iter().any(|it| name.eq_ignore_ascii_case(it)))
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}
