//! Making Python import from a checkout that is not at the workspace's own path.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proofrun_core::os::places;

use super::environment::trusted_path;
use crate::sandbox::folders::children;

/// Packages installed with `pip install -e` from the workspace. Left alone, they would give every
/// checkout the workspace's code.
#[derive(Default)]
pub struct Editables {
    /// The files in `site-packages` that point at the workspace.
    names: BTreeSet<String>,
    /// The folders to import from, from the repository's root.
    folders: BTreeSet<PathBuf>,
}

impl Editables {
    pub fn find(repository: &[PathBuf]) -> Self {
        let mut found = Self::default();
        let Some(root) = repository.first() else { return found };
        let folders = site_packages(&trusted_path(repository));
        for file in folders.iter().flat_map(|it| children(it)).filter(|it| sets_paths(it)) {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            // A finder names each package's own folder; the others name the folder above.
            let is_finder = name.ends_with(".py");
            for text in fs::read_to_string(&file).unwrap_or_default().split(['\'', '"', '\n']) {
                if let Ok(folder) = Path::new(text).strip_prefix(root) {
                    let folder = folder.parent().filter(|_| is_finder).unwrap_or(folder);
                    found.folders.insert(folder.to_owned());
                    found.names.insert(name.clone());
                }
            }
        }
        found
    }

    /// A `PYTHONPATH` that finds them in `checkout` first.
    pub fn python_path(&self, checkout: &Path) -> Option<String> {
        let folders = self.folders.iter().map(|it| checkout.join(it).display().to_string());
        Some(folders.collect::<Vec<_>>().join(":")).filter(|path| !path.is_empty())
    }

    pub fn note(&self) -> Option<String> {
        let names: Vec<_> = self.names.iter().cloned().collect();
        (!names.is_empty()).then(|| {
            format!(
                "An editable install ({}) points at the workspace, so each checkout was put on PYTHONPATH ahead of it. Files that it generated or compiled are not there: if an import fails, run `pip install -e .` in `setup`.",
                names.join(", ")
            )
        })
    }
}

/// Whether a file in `site-packages` is of a kind that an editable install writes.
fn sets_paths(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_finder = name.ends_with(".py") && name.trim_start_matches('_').starts_with("editable_");
    is_finder || name.ends_with(".pth")
}

/// Of each Python on `path`, found without starting one.
fn site_packages(path: &str) -> BTreeSet<PathBuf> {
    let home = places::home().unwrap_or_default();
    let mut prefixes = BTreeSet::from([home.join(".local"), "/usr/local".into()]);
    for bin in path.split(':').map(Path::new).filter(|bin| bin.join("python3").exists()) {
        prefixes.extend(bin.parent().map(Path::to_owned));
        prefixes.extend(children(&bin.with_file_name("versions")));
    }
    prefixes.iter().flat_map(|prefix| libraries(prefix)).collect()
}

/// Where the Python under `prefix` may keep its packages.
fn libraries(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_python = |path: &PathBuf| {
        path.iter().next_back().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"))
    };
    let versions = children(&prefix.join("lib")).filter(is_python);
    versions.flat_map(|lib| [lib.join("site-packages"), lib.join("dist-packages")])
}
