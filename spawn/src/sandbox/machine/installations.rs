//! Finding the installations in a toolchain's folder, such as each Node under `~/.nvm`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

/// As in Volta's `tools/image/node/VERSION`.
const MAX_DEPTH: usize = 4;
/// Large folders that are part of an installation, and hold no other.
const CONTENTS: &str = ".git bin sbin lib lib32 lib64 libexec include share src man doc test pkg
    pkgs node_modules site-packages plugins";

/// The `toolchains`, and every folder in them that may be the prefix of an installation.
/// No `hidden` folder is searched.
pub fn find(toolchains: &BTreeSet<PathBuf>, hidden: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut pending: Vec<_> = toolchains.iter().map(|folder| (folder.clone(), 0)).collect();
    while let Some((folder, depth)) = pending.pop() {
        if hidden.contains(&folder) {
            continue;
        }
        found.insert(folder.clone());
        let is_contents = |name| folder.ends_with(name);
        if depth == MAX_DEPTH || CONTENTS.split_whitespace().any(is_contents) {
            continue;
        }
        // A version manager can look like an installation itself, and so can conda.
        let is_whole = depth > 0 && ["bin", "lib"].iter().all(|part| folder.join(part).is_dir());
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !CONTENTS.split_whitespace().any(|name| entry.file_name() == name)
                && (!is_whole || entry.file_name() == "envs")
                && !toolchains.contains(&entry.path())
            {
                pending.push((entry.path(), depth + 1));
            }
        }
    }
    found
}
