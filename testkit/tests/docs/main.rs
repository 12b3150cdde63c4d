//! The manual says what the product does.
#![cfg(test)]

mod architecture;
mod imports;
mod limits;
mod links;
mod samples;

use std::fs;
use std::path::{Path, PathBuf};

use testkit::project_root;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(project_root().join(path)).unwrap()
}

/// The files with this extension, at any depth.
fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![project_root().join(folder)]);
    while let Some(folder) = pending.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() && !path.ends_with("target") && !path.ends_with(".git") {
                pending.push(path);
            } else if path.extension().is_some_and(|it| it == extension) {
                found.push(path);
            }
        }
    }
    found
}

/// Everything that is written for people.
fn pages() -> Vec<PathBuf> {
    let top = ["README.md", "CONTRIBUTING.md", "SECURITY.md", "CHANGELOG.md"];
    let top = top.into_iter().map(|name| project_root().join(name));
    top.chain(files("docs", "md")).chain(files("examples", "md")).collect()
}
