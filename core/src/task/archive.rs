//! Ending a task without losing work. A file is removed only once git holds it.
//!
//! This may be killed at any point, so each step leaves a state that the next call can finish.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::marker::{self, Stage};
use super::worktree::{Worktree, branch_ref, paths};
use super::{hooks, repair, unused_name};
use crate::cli::log;
use crate::git::Git;
use crate::os::files;
use crate::{OrFail, Result};

/// What a worktree's git folder may hold that is nowhere else: the commits of submodules, or the
/// changes that a rebase or a merge has stashed. A person's lock is honoured too.
const UNSAVED: [&str; 5] = ["modules", "rebase-merge", "rebase-apply", "MERGE_AUTOSTASH", "locked"];

/// Saves the uncommitted work in this agent's worktree, if it has one, and removes the worktree.
/// The branch stays. No writer may be running.
pub fn archive(repository: &Git, agent: &Path) -> Result<()> {
    let worktrees = Worktree::of_agent(repository, agent);
    let slug = agent.file_name().unwrap_or_default().to_string_lossy();
    repair::remove_stale_locks(repository, &slug, !worktrees.is_empty());
    for worktree in worktrees {
        worktree.repair_git_dir(repository)?;
        if worktree.is_there()
            && let Err(error) = worktree.apply_writers_changes()
        {
            // They are kept with the rest of its copy.
            log::warn(&format!("The writer's last changes were not applied: {error}"));
        }
        remove_writers_copy(&worktree)?;
        match (worktree.marker.stage, worktree.is_there()) {
            (Stage::Adding, _) => remove(&worktree, b"")?,
            (Stage::InUse | Stage::Removing, true) => save_and_remove(&worktree)?,
            (Stage::Removing, false) => unregister(&worktree)?,
            (Stage::InUse, false) => forget_missing(&worktree)?,
        }
    }
    Ok(())
}

/// Removes the files that the worktree has too, and keeps the rest.
fn remove_writers_copy(worktree: &Worktree) -> Result<()> {
    let copy = worktree.writers_copy();
    // The files that go now must never be taken for files that the writer deleted.
    worktree.end_turn()?;
    if !copy.is_dir() {
        return Ok(());
    }
    let inventory = worktree.inventory().unwrap_or_default();
    let unchanged = inventory.iter().filter(|(path, agreed)| {
        Entry { root: &copy, path }.version().is_ok_and(|now| now == agreed.copy)
    });
    let _ = fs::remove_file(copy.join(".git"));
    remove_saved_files(&copy, &unchanged.map(|(path, _)| copy.join(path)).collect());
    worktree.keep_rest_of_copy()
}

/// A person has moved or deleted the folder. If git can still find it, it is theirs from now on.
/// Otherwise git has to forget it, or it would refuse the next task its branch and its folder.
fn forget_missing(worktree: &Worktree) -> Result<()> {
    marker::unlock(&worktree.git_dir)?;
    let link = fs::read_to_string(worktree.git_dir.join("gitdir")).unwrap_or_default();
    let is_found = !link.is_empty() && worktree.git_dir.join(link.trim_end()).exists();
    if is_found || holds_unsaved(worktree) {
        give_own_branch(worktree)?;
        return release(worktree);
    }
    worktree.save_without_folder()?;
    unregister(worktree)
}

/// Puts a moved worktree on a new branch at the same commit, which changes none of its files. Git
/// would refuse the next task a branch that is checked out there.
fn give_own_branch(worktree: &Worktree) -> Result<()> {
    let git = worktree.without_folder().git();
    let branch = branch_ref(&worktree.slug);
    if !git.text(&["symbolic-ref", "--quiet", "HEAD"]).is_ok_and(|head| head == branch) {
        return Ok(());
    }
    let is_taken = |name: &str| git.commit(name).is_ok();
    let own = unused_name::first(&format!("{branch}.moved"), is_taken)?;
    if let Ok(tip) = git.commit(&branch) {
        git.run_to_completion(&["update-ref", &own, tip.as_str(), ""], None)?;
    }
    files::replace(&worktree.git_dir.join("HEAD"), format!("ref: {own}\n"))?;
    let name = own.trim_start_matches("refs/heads/");
    log::say(&format!("The worktree was moved, so it stays as it is, on the branch {name}"));
    Ok(())
}

fn holds_unsaved(worktree: &Worktree) -> bool {
    UNSAVED.iter().any(|name| worktree.git_dir.join(name).exists())
}

fn save_and_remove(worktree: &Worktree) -> Result<()> {
    worktree.repair_link()?;
    marker::unlock(&worktree.git_dir)?;
    let saved = worktree.save_before_removal()?;
    if holds_unsaved(worktree) {
        let why = "it is locked, has submodules, or is part-way through a rebase or a merge";
        log::say(&format!("{} stays: {why}.", worktree.folder.display()));
        return release(worktree);
    }
    worktree.marker.at(Stage::Removing).write(&worktree.git_dir)?;
    remove(worktree, &saved)
}

/// Removes the worktree, and keeps every file but those in `saved`, a list of NUL-ended paths.
fn remove(worktree: &Worktree, saved: &[u8]) -> Result<()> {
    let folder = &worktree.folder;
    if !folder.is_dir() {
        return unregister(worktree);
    }
    // One rename frees the folder's name, so a half-emptied folder is never taken for the work.
    let kept =
        PathBuf::from(unused_name::move_to(folder, &worktree.beside("ignored").to_string_lossy())?);
    unregister(worktree)?;
    let _ = fs::remove_file(kept.join(".git"));
    remove_saved_files(&kept, &paths(saved).map(|path| kept.join(path)).collect());
    if kept.exists() {
        log::say(&format!("Files that git does not hold are kept in {}", kept.display()));
    }
    Ok(())
}

/// Makes git forget the worktree.
fn unregister(worktree: &Worktree) -> Result<()> {
    hooks::remove(&worktree.git_dir);
    // Git ignores a worktree that lacks this file, so it goes before the marker does.
    let _ = fs::remove_file(worktree.git_dir.join("gitdir"));
    fs::remove_dir_all(&worktree.git_dir).or_fail("remove the worktree")?;
    files::remove_folder(&worktree.notes())
}

/// Leaves the worktree in place, as an ordinary one that belongs to no task.
fn release(worktree: &Worktree) -> Result<()> {
    hooks::remove(&worktree.git_dir);
    marker::remove(&worktree.git_dir)?;
    files::remove_folder(&worktree.notes())
}

/// Removes the saved files, Python's bytecode, and the folders that this leaves empty. It follows
/// no link. A folder that calls itself a cache is kept, because people put results in those too.
fn remove_saved_files(folder: &Path, saved: &HashSet<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if !path.join(".git").exists() {
                remove_saved_files(&path, saved);
            }
        } else if is_bytecode(&path) || saved.contains(&path) {
            let _ = fs::remove_file(&path);
        }
    }
    let _ = fs::remove_dir(folder);
}

/// Whether Python made this file, and can make it again.
fn is_bytecode(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("__pycache__"))
        && path.extension().is_some_and(|it| it == "pyc")
}
