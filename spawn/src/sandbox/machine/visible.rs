//! Which of this machine's files commands may see.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use proofrun_core::os::{env, places};
use proofrun_core::{OrFail, Result};

use crate::sandbox::folders::children;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /snap /nix/store
    /home/linuxbrew";
/// These can hold logins although everyone may read them.
const SYSTEM_SECRETS: &str = "/etc/environment /etc/ssh /etc/kubernetes /etc/rancher /etc/docker
    /etc/apt/auth.conf /etc/apt/auth.conf.d";
/// A run has its own, or is given them by name.
const KERNEL: &str = "/proc /sys /dev /run";
/// As many as Linux follows in one path.
pub const MAX_LINKS: usize = 40;

/// Real paths, none of them inside another.
#[derive(Default)]
pub struct Visible {
    pub paths: BTreeSet<PathBuf>,
    /// The links by which those are reached, each with its text.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl Visible {
    /// Adds `path`, apart from what is `hidden` inside it. A folder that holds something hidden, or
    /// one of the `borders`, is added piece by piece.
    pub fn add(&mut self, path: &Path, hidden: &BTreeSet<PathBuf>, borders: &BTreeSet<PathBuf>) {
        if let Ok(real) = path.canonicalize() {
            self.add_links(path, MAX_LINKS);
            self.add_real(real, hidden, borders);
        }
    }

    /// Adds the links on the way to `path`, following up to `depth` of them in a row.
    pub fn add_links(&mut self, path: &Path, depth: usize) {
        if depth == 0 {
            return;
        }
        for part in path.ancestors() {
            if let Ok(target) = fs::read_link(part)
                && let Some(Ok(parent)) = part.parent().map(Path::canonicalize)
            {
                self.add_links(&parent.join(&target), depth - 1);
                self.links.insert(parent.join(part.file_name().unwrap_or_default()), target);
            }
        }
    }

    fn add_real(&mut self, path: PathBuf, hidden: &BTreeSet<PathBuf>, borders: &BTreeSet<PathBuf>) {
        if hidden.contains(&path) || self.contains(&path) {
            return;
        }
        if !hidden.iter().chain(borders).any(|inner| inner.starts_with(&path) && *inner != path) {
            self.paths.retain(|inner| !inner.starts_with(&path));
            self.paths.insert(path);
            return;
        }
        for child in children(&path) {
            if let Ok(target) = fs::read_link(&child) {
                self.links.insert(child, target);
            } else {
                self.add_real(child, hidden, borders);
            }
        }
    }

    /// Takes `files` out, and returns the folders that are now shown piece by piece.
    pub fn remove(&mut self, files: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let holds_one = |path: &PathBuf| files.iter().any(|file| file.starts_with(path));
        let split: Vec<_> = self.paths.extract_if(.., holds_one).collect();
        for folder in &split {
            self.add_real(folder.clone(), files, &BTreeSet::new());
        }
        split.into_iter().filter(|path| path.is_dir()).collect()
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.paths.contains(folder))
    }
}

pub fn system() -> impl Iterator<Item = PathBuf> {
    paths(SYSTEM)
}

/// What stays hidden even inside a folder that the policy names.
pub fn always_hidden(repository: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let own = [places::state()?, places::cache()?];
    Ok(real(paths(KERNEL).chain(own).chain(repository.iter().cloned())))
}

/// What stays hidden inside a toolchain's folder, such as `/opt`.
pub fn personal(home: &Path) -> BTreeSet<PathBuf> {
    let mut hidden =
        vec![home.to_owned(), home.join(".cargo"), std::env::temp_dir(), "/tmp".into()];
    let named =
        ["RUNNER_TEMP", "RUNNER_WORKSPACE", "CARGO_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"];
    hidden.extend(named.into_iter().filter_map(env).map(PathBuf::from));
    if let Some(temp) = env("RUNNER_TEMP").map(PathBuf::from) {
        let runner = temp.ancestors().find(|folder| folder.join(".runner").exists());
        hidden.extend(runner.map(Path::to_owned));
    }
    // .NET may be installed in the folder where it keeps a person's certificates.
    hidden.push(home.join(".dotnet/corefx"));
    real(hidden)
}

/// The secrets in `/etc`: the known ones, and whatever is closed to other users. Commands have the
/// file permissions of whoever runs proofrun, who may be root.
pub fn system_secrets() -> BTreeSet<PathBuf> {
    let mut secrets = real(paths(SYSTEM_SECRETS));
    let mut pending = vec![PathBuf::from("/etc")];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink())
                && let Ok(about) = entry.metadata()
            {
                // Others can read nothing in a folder that they may list but not enter.
                let needed = if about.is_dir() { 0o005 } else { 0o004 };
                if about.mode() & needed != needed {
                    secrets.insert(entry.path());
                } else if about.is_dir() && !secrets.contains(&entry.path()) {
                    pending.push(entry.path());
                }
            }
        }
    }
    secrets
}

/// Every folder or file on which something is mounted. No overlay can be made over one.
pub fn mount_points() -> Result<BTreeSet<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo").or_fail("list the machine's mounts")?;
    let lines = table.split(|&byte| byte == b'\n');
    Ok(lines.filter_map(|line| line.split(|&byte| byte == b' ').nth(4)).map(unescape).collect())
}

/// The kernel writes a space, a tab, a line end or a backslash as `\` and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

pub fn paths(list: &str) -> impl Iterator<Item = PathBuf> {
    list.split_whitespace().map(PathBuf::from)
}

/// Those that exist, with links resolved.
pub fn real(paths: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mount_points_escapes_are_undone() {
        assert_eq!(super::unescape(br"/my\040disk\134a"), std::path::Path::new(r"/my disk\a"));
    }
}
