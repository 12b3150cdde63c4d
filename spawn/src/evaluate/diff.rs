//! What git says about a change: the tree that merging it gives, its patch id, and its text.

use std::io::Read;

use proofrun_core::git::{self, Git};
use proofrun_core::model::{Sha, text};
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, OrFail, OrNotRun, Result};

use crate::replay::Commits;

/// Plumbing, so that no one's configuration alters the output.
const PATCH: [&str; 5] =
    ["diff-tree", "-p", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];

pub struct Diff {
    pub git: Git,
    pub head: Sha,
    pub merge_base: Sha,
    pub commits: Commits,
    pub tree: Sha,
    /// The whole change, with both names of a rename.
    pub paths: Vec<String>,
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
        let mut paths = git.changed_paths(&merge_base, head)?;
        if tested != *head {
            paths.extend(git.changed_paths(base, &tree)?);
            paths.sort();
            paths.dedup();
        }
        let commits = Commits { tested, base: base.clone() };
        Ok(Self { git: git.clone(), head: head.clone(), merge_base, commits, tree, paths })
    }

    /// `None` for an empty change.
    pub fn patch_id(&self) -> Result<Option<Sha>> {
        let range = ["--no-renames", "--full-index", self.merge_base.as_str(), self.head.as_str()];
        let mut patch =
            self.git.command(&[&PATCH[..], &range].concat()).spawn().or_not_run("git")?;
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

    /// The start of the patch for `paths`, or for all if there are none, and whether that is all of it.
    pub fn text(&self, paths: &[&str], limit: usize) -> Result<(String, bool)> {
        let range = ["-M", self.commits.base.as_str(), self.commits.tested.as_str(), "--"];
        let args = [&["--literal-pathspecs"], &PATCH[..], &range, paths].concat();
        let mut git = self.git.command(&args).spawn().or_not_run("git")?;
        let mut bytes = Vec::new();
        let read = git
            .stdout
            .take()
            .map(|patch| patch.take((limit + redact::MAX_SECRET) as u64).read_to_end(&mut bytes));
        git.wait().and(read.transpose()).or_fail("read the diff")?;
        Ok((redact::excerpt(&bytes, 0..bytes.len().min(limit)), bytes.len() <= limit))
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
