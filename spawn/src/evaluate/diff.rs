//! What git says about a change: the tree that merging it gives, its patch id, and its text.

use std::collections::{HashMap, HashSet};

use proofrun_core::git::{self, Git};
use proofrun_core::model::project::Touched;
use proofrun_core::model::{Sha, sha256, text};
use proofrun_core::{Cause, Error, OrFail, OrNotRun, Result};

use super::patch::{self, DIFF, Fitted, Range};
use crate::checkout::Comparison;
use crate::replay::Commits;

/// The largest file that is compared by line.
const MAX_COMPARED: usize = 2 * 1024 * 1024;
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

pub struct Diff {
    pub git: Git,
    pub head: Sha,
    pub merge_base: Sha,
    pub commits: Commits,
    pub tree: Sha,
    /// The whole change, with both names of a rename.
    pub paths: Vec<String>,
    /// Those of `paths` that are submodules.
    pub submodules: Vec<String>,
}

impl Diff {
    pub fn of(git: &Git, base: &Sha, head: &Sha) -> Result<Self> {
        let merge_base = git.merge_base(base, head)?;
        let (tree, tested) = if merge_base == *base {
            (git.text(&["rev-parse", &format!("{head}^{{tree}}")])?.parse()?, head.clone())
        } else {
            let tree = merge(git, base, head)?;
            (tree.clone(), git.scratch_commit(&tree, &[base, head], "Merge under test")?)
        };
        // Merging can follow a rename on the base, and so reach a path that the head does not name.
        let mut changes = git.changes(&merge_base, head)?;
        if tested != *head {
            changes.extend(git.changes(base, &tree)?);
            changes.sort();
        }
        let submodules = changes.iter().filter(|(_, is_submodule)| *is_submodule);
        let submodules = submodules.map(|(path, _)| path.clone()).collect();
        let mut paths: Vec<_> = changes.into_iter().map(|(path, _)| path).collect();
        paths.dedup();
        let commits = Commits { tested, base: base.clone() };
        Ok(Self {
            git: git.clone(),
            head: head.clone(),
            merge_base,
            commits,
            tree,
            paths,
            submodules,
        })
    }

    /// What tells which patterns this change touches.
    pub fn touched(&self) -> Touched<'_> {
        Touched::by(&self.paths).with_submodules(&self.submodules)
    }

    /// `branch` is the name of the base's branch, if that is known.
    pub fn comparison(&self, branch: Option<String>) -> Comparison {
        Comparison { branch, base: self.commits.base.clone(), head: self.commits.tested.clone() }
    }

    /// `None` for an empty change.
    pub fn patch_id(&self) -> Result<Option<Sha>> {
        let range =
            ["-p", "--no-renames", "--full-index", self.merge_base.as_str(), self.head.as_str()];
        let mut patch = self
            .comparing_git()
            .command(&[&DIFF[..], &range].concat())
            .spawn()
            .or_not_run("git")?;
        let mut id = self.git.command(&["patch-id", "--verbatim"]);
        let id = patch
            .stdout
            .take()
            .map(|patch| id.stdin(patch).output())
            .transpose()
            .or_not_run("git")?;
        match (patch.wait().or_fail("wait for git")?.success(), id) {
            (true, Some(id)) if id.status.success() => {
                Ok(String::from_utf8_lossy(&id.stdout).get(..40).and_then(|id| id.parse().ok()))
            }
            _ => Err(Error::new(
                Cause::System,
                "git could not give the patch id",
                "install git 2.39 or later",
            )),
        }
    }

    /// A hash of these changed files as the base has them and as they are tested. `None` if there are none.
    pub fn hash_of(&self, paths: &[String]) -> Result<Option<String>> {
        if paths.is_empty() {
            return Ok(None);
        }
        let range = ["-z", "--no-renames", self.commits.base.as_str(), self.tree.as_str()];
        let fields = self.git.list(&[&DIFF[..], &range].concat())?;
        // Each entry has both modes and both ids, and then its path.
        let wanted: HashSet<_> = paths.iter().collect();
        let entries = fields.as_chunks::<2>().0.iter().filter(|[_, path]| wanted.contains(path));
        Ok(Some(sha256(serde_json::json!(Vec::from_iter(entries)).to_string())))
    }

    /// What takes `from`, such as the base, to the tested commit.
    pub fn since<'a>(&'a self, from: &'a Sha) -> Range<'a> {
        Range { git: self.comparing_git(), from, to: &self.commits.tested }
    }

    /// The change as people read it, from its merge base to its own head. Source may take twice `limit`.
    pub fn own_patch(&self, limit: usize) -> Result<Fitted> {
        let range = Range { git: self.comparing_git(), from: &self.merge_base, to: &self.head };
        patch::fitted(&range, range.files()?, |_| true, limit)
    }

    /// The tree that an earlier head gives on today's base, if that commit is here and merges.
    pub fn tree_with(&self, head: &Sha) -> Option<Sha> {
        merge(&self.git, &self.commits.base, head).ok()
    }

    /// The patch, without context, that takes one file from the tested tree to the head's.
    pub fn back_to_head(&self, path: &str) -> Result<String> {
        let range = ["-U0", self.commits.tested.as_str(), self.head.as_str(), "--", path];
        let args = [&["--literal-pathspecs"], &DIFF[..], &range].concat();
        Ok(String::from_utf8_lossy(&self.comparing_git().feed(&args, b"")?).into_owned())
    }

    /// The id that git gives each of these files in the head, if it has them.
    pub fn versions_in_head(&self, paths: &[String]) -> Result<HashMap<String, String>> {
        if paths.is_empty() {
            return Ok(HashMap::new());
        }
        let mut args = vec!["--literal-pathspecs", "ls-tree", "-z", self.head.as_str(), "--"];
        args.extend(paths.iter().map(String::as_str));
        // Each entry is `MODE TYPE ID`, a tab and its path.
        let version = |entry: &String| {
            let (about, path) = entry.split_once('\t')?;
            Some((path.to_owned(), about.rsplit(' ').next()?.to_owned()))
        };
        Ok(self.git.list(&args)?.iter().filter_map(version).collect())
    }

    /// The patch, without context, between the contents that have these ids.
    pub fn between_versions(&self, old: &str, new: &str) -> Result<String> {
        let how =
            ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--inter-hunk-context=0"];
        let args = [&how[..], &["-U0", "--end-of-options", old, new, "--"]].concat();
        Ok(String::from_utf8_lossy(&self.comparing_git().feed(&args, b"")?).into_owned())
    }

    /// Git needs some 20 times a file's size to compare it by line, so a large one is taken as binary.
    /// The change's `.gitattributes` can neither undo that nor hide a file's diff.
    fn comparing_git(&self) -> Git {
        let git = self.git.clone().with_config(format!("core.bigFileThreshold={MAX_COMPARED}"));
        git.with_env("GIT_ATTR_SOURCE", EMPTY_TREE)
    }
}

fn merge(git: &Git, base: &Sha, head: &Sha) -> Result<Sha> {
    let args = [
        "merge-tree",
        "--write-tree",
        "--name-only",
        "--no-messages",
        "-z",
        base.as_str(),
        head.as_str(),
    ];
    let output = git.output(&args, b"")?;
    let listed: Vec<_> =
        String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(str::to_owned).collect();
    match (output.status.code(), &listed[..]) {
        (Some(0), [tree, ..]) => tree.parse(),
        (Some(1), [_, conflicts @ ..]) => Err(Error::new(
            Cause::Conflict,
            format!("the change conflicts with its base in {}", text::some_of(conflicts)),
            "merge or rebase onto the base, and resolve the conflict",
        )),
        _ => Err(git::failure(&args, &output)),
    }
}
