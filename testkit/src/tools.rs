//! Finds the outside programs and packages that `tools.txt` and `slow-tools.txt` list.
//!
//! A pinned tool is only ever taken from the tests' own cache, so a test never runs the agent CLI
//! that a person is logged in to. A missing tool fails the test.

use std::env;
use std::path::{Path, PathBuf};

const LIST: &str = concat!(include_str!("../tools.txt"), include_str!("../slow-tools.txt"));

/// The folder that `testkit/install-tools` fills.
pub fn cache() -> PathBuf {
    let home = || Path::new(&env::var_os("HOME").expect("HOME is set")).join(".cache");
    let xdg = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
    xdg.map_or_else(home, PathBuf::from).join("proofrun-tools")
}

/// The pinned version, or `None` for a tool that comes from the system.
pub fn version(name: &str) -> Option<&'static str> {
    let mut rows = LIST.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|row| row.first() == Some(&name)).map(|row| row[2]).filter(|version| *version != "-")
}

/// A program: a pinned one such as `claude` or `act`, else the system's, such as `chromium`,
/// `initdb` or `cargo`.
#[track_caller]
pub fn path(name: &str) -> PathBuf {
    if version(name).is_some() {
        return folder(name).join("bin").join(name);
    }
    let servers = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let search = env::var_os("PATH").unwrap_or_default();
    let folders = servers.map(|server| server.path().join("bin")).chain(env::split_paths(&search));
    installed(name, folders.map(|folder| folder.join(name)).find(|program| program.is_file()))
}

/// An unpacked npm package: `openapi`, `webhooks-examples`, `graphql-schema` or `typescript`. For `vite`, it is
/// a project that has it installed, and for `django` a folder of wheels.
#[track_caller]
pub fn package(name: &str) -> PathBuf {
    folder(name).join("package")
}

/// The tarball of a tool from npm, exactly as the registry served it.
#[track_caller]
pub fn tarball(name: &str) -> PathBuf {
    folder(name).join("package.tgz")
}

/// A model from Hugging Face, as a file for llama.cpp.
#[track_caller]
pub fn gguf(name: &str) -> PathBuf {
    folder(name).join("model.gguf")
}

#[track_caller]
fn folder(name: &str) -> PathBuf {
    let folder = version(name).map(|version| cache().join(format!("{name}-{version}")));
    installed(name, folder.filter(|folder| folder.join("installed").exists()))
}

#[track_caller]
fn installed(name: &str, found: Option<PathBuf>) -> PathBuf {
    let Some(path) = found else { panic!("{name} is not installed: run `cargo xtask test`") };
    path
}
