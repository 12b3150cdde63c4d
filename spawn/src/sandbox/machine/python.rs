//! What Python needs in order to install packages in the sandbox, and to import from the checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proofrun_core::os::{files, places};
use proofrun_core::{OrFail, Result};

use super::children;
use super::variables::trusted_path;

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
pub fn sets_paths(file: &Path) -> bool {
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
pub fn libraries(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_python = |path: &PathBuf| {
        path.iter().next_back().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"))
    };
    let versions = children(&prefix.join("lib")).filter(is_python);
    versions.flat_map(|lib| [lib.join("site-packages"), lib.join("dist-packages")])
}

pub fn populate(
    home: &Path,
    checkout: &Path,
    editables: &Editables,
    env: &mut BTreeMap<String, String>,
) -> Result<()> {
    let hooks = home.join(".python");
    files::make_private(&hooks)?;
    fs::write(hooks.join("usercustomize.py"), include_str!("usercustomize.py"))
        .or_fail("write Python's start-up file")?;
    let folders = editables.folders.iter().map(|folder| checkout.join(folder)).chain([hooks]);
    let path = folders.map(|folder| folder.display().to_string()).chain(env.remove("PYTHONPATH"));
    let user_base = places::home().unwrap_or_default().join(".local");
    for (name, value) in [
        ("PYTHONPATH", path.collect::<Vec<_>>().join(":")),
        ("PROOFRUN_USER_BASE", user_base.display().to_string()),
        // The system's packages are read-only here, so there is nothing to break.
        ("PIP_BREAK_SYSTEM_PACKAGES", "1".into()),
    ] {
        env.insert(name.into(), value);
    }
    // After each install, pyenv would wait a minute for a lock that it cannot take, and fail.
    env.insert("BASH_FUNC_pyenv-rehash%%".into(), "() { :; }".into());
    Ok(())
}
