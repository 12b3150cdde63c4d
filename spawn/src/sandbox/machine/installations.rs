//! Finding the installations in a toolchain's folder, such as each Node under `~/.nvm`.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use crate::sandbox::settings;

/// As in Volta's `tools/image/node/VERSION`.
const MAX_DEPTH: usize = 4;
/// Large folders that are part of an installation, and hold no other.
const CONTENTS: &str = ".git bin sbin lib lib32 lib64 libexec include share src man doc legal test
    pkg pkgs node_modules site-packages plugins";

/// Those of the `toolchains`, and of the folders in them, that may hold an installation's settings.
/// No `hidden` folder is searched.
pub fn find(toolchains: &BTreeSet<PathBuf>, hidden: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    holding(&settings::names_in_installations(), toolchains, hidden)
}

/// The same, for the folders that may hold something with one of the `wanted` names.
pub fn holding(
    wanted: &BTreeSet<&str>,
    toolchains: &BTreeSet<PathBuf>,
    hidden: &BTreeSet<PathBuf>,
) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut pending: Vec<_> = toolchains.iter().map(|folder| (folder.clone(), 0)).collect();
    while let Some((folder, depth)) = pending.pop() {
        if hidden.contains(&folder) {
            continue;
        }
        let Some(entries) = list(&folder) else {
            // Its files can still be opened by name.
            found.insert(folder);
            continue;
        };
        let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
        if wanted.iter().any(|name| has(name)) {
            found.insert(folder.clone());
        }
        if depth == MAX_DEPTH {
            continue;
        }
        // One installation holds no other, except in conda's `envs`. The top folder is searched even
        // if it looks like an installation, because a version manager's does.
        let is_installation =
            depth > 0 && ["bin", "lib"].iter().all(|name| has(name) && folder.join(name).is_dir());
        for entry in &entries {
            let inner = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !is_contents(&inner)
                && (!is_installation || inner.ends_with("envs"))
                && !toolchains.contains(&inner)
            {
                pending.push((inner, depth + 1));
            }
        }
    }
    found
}

/// What is in a folder, unless it cannot be listed or is too large to be worth listing.
fn list(folder: &Path) -> Option<Vec<DirEntry>> {
    if is_contents(folder) {
        return None;
    }
    Some(fs::read_dir(folder).ok()?.flatten().collect())
}

fn is_contents(folder: &Path) -> bool {
    CONTENTS.split_whitespace().any(|name| folder.ends_with(name))
}
