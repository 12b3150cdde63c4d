//! Ending a task without losing work. A file is removed only once git holds it, or it is a cache.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::worktree::{MARKER, Worktree, add_all, branch_tip};
use super::{hooks, spare};
use crate::cli::log;
use crate::git::Git;
use crate::model::Sha;
use crate::model::task::Task;
use crate::{Error, OrFail, Result};

/// What its git folder may hold that is nowhere else: submodules' commits, or the changes that a
/// rebase or a merge has stashed. A person's lock is honoured too.
const UNSAVED: [&str; 5] = ["modules", "rebase-merge", "rebase-apply", "MERGE_AUTOSTASH", "locked"];

/// Saves uncommitted work and removes the worktree. The branch stays. No writer may be running.
pub fn archive(task: &Task) -> Result<()> {
    let Some(worktree) = Worktree::find(task) else { return Ok(()) };
    let (folder, git_dir) = (&worktree.folder, &worktree.git_dir);
    let release = || {
        hooks::remove(&task.root, git_dir);
        fs::remove_file(git_dir.join(MARKER)).or_fail("release the worktree")
    };
    if !worktree.is_there() {
        return release();
    }
    worktree.mend()?;
    let tree = save(task, &worktree).map_err(|error| Error {
        message: format!("the work in {} was not saved, so it stays: {error}", folder.display()),
        ..error
    })?;
    if UNSAVED.iter().any(|name| git_dir.join(name).exists()) {
        let why = "it is locked, has submodules, or is part-way through a rebase or a merge";
        log::say(&format!("{} stays: {why}.", folder.display()));
        return release();
    }
    let listed =
        worktree.git().feed(&["ls-tree", "-r", "-z", "--name-only", tree.as_str()], b"")?;
    let paths = listed.split(|&byte| byte == 0).map(OsStr::from_bytes);
    let saved = paths.chain([OsStr::new(".git")]).map(|path| folder.join(path)).collect();
    hooks::remove(&task.root, git_dir);
    fs::remove_dir_all(git_dir).or_fail("remove the worktree")?;
    clear(folder, &saved);
    if folder.exists() {
        let kept = spare::move_to(folder, &format!("{}.ignored", folder.display()))?;
        log::say(&format!("Files that git does not hold are kept in {kept}"));
    }
    Ok(())
}

/// Returns the tree of the worktree's files, which a ref now reaches.
fn save(task: &Task, worktree: &Worktree) -> Result<Sha> {
    let (git, head) = (Git::at(&task.root), worktree.head()?);
    let (staged, tree) = worktree.reader()?.on_index_copy(|copy| {
        // An index with conflicts has no tree.
        let staged = copy.text(&["write-tree"]).and_then(|id| id.parse());
        let staged = staged.unwrap_or_else(|_| head.tree.clone());
        // Read anew, so that no file is taken to be unchanged without a look at it.
        copy.text(&["read-tree", "--empty"])?;
        copy.text(&["read-tree", staged.as_str()])?;
        Ok((staged, add_all(copy)?))
    })?;
    let mut tip = head.commit;
    for (before, after, what) in [(&head.tree, &staged, "Staged"), (&staged, &tree, "Uncommitted")]
    {
        if before != after {
            tip = git.scratch_commit(after, &[&tip], &format!("{what} work of {}", task.slug))?;
        }
    }
    if branch_tip(task)?.as_ref() != Some(&tip) {
        let stem = format!("refs/proofrun/saved/{}", task.slug);
        let taken = git.text(&["for-each-ref", "--format=%(refname)", &format!("{stem}*")])?;
        let name = spare::name(&stem, |name| taken.lines().any(|line| line == name))?;
        // The empty old value has git refuse to overwrite.
        git.text(&["update-ref", &name, tip.as_str(), ""])?;
        log::say(&format!("Uncommitted work is saved as {name}"));
    }
    Ok(tree)
}

/// Removes the saved files, caches, and the folders that this leaves empty. Follows no link.
fn clear(folder: &Path, saved: &HashSet<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let _ = saved.contains(&path).then(|| fs::remove_file(&path));
        } else if path.ends_with("__pycache__") || path.join("CACHEDIR.TAG").is_file() {
            let _ = fs::remove_dir_all(&path);
        } else if !path.join(".git").exists() {
            clear(&path, saved);
        }
    }
    let _ = fs::remove_dir(folder);
}
