//! What Python needs in order to install packages in the sandbox, and to import from the checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proofrun_core::sys::{env, files, places};
use proofrun_core::{OrFail, Result};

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
    pub fn find(root: Option<&PathBuf>) -> Self {
        let mut found = Self::default();
        let Some(root) = root else { return found };
        for file in site_packages().iter().flat_map(|folder| children(folder)) {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            // A finder names each package's own folder; the others name the folder above.
            let is_finder = name.starts_with("__editable__") && name.ends_with(".py");
            if !is_finder && !name.ends_with(".pth") {
                continue;
            }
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
                "An editable install ({}) points at the workspace, so each checkout was put on PYTHONPATH ahead of it. Anything that it compiled is not there: install it in the policy's `setup`.",
                names.join(", ")
            )
        })
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Of each Python on `PATH`, found without starting one.
fn site_packages() -> BTreeSet<PathBuf> {
    let (home, path) = (places::home().unwrap_or_default(), env("PATH").unwrap_or_default());
    let mut prefixes = BTreeSet::from([home.join(".local"), "/usr/local".into()]);
    for bin in path.split(':').map(Path::new).filter(|bin| bin.join("python3").exists()) {
        prefixes.extend(bin.parent().map(Path::to_owned));
        prefixes.extend(children(&bin.with_file_name("versions")));
    }
    let is_python = |path: &PathBuf| {
        path.iter().next_back().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"))
    };
    let libraries =
        prefixes.iter().flat_map(|prefix| children(&prefix.join("lib"))).filter(is_python);
    libraries.flat_map(|lib| [lib.join("site-packages"), lib.join("dist-packages")]).collect()
}

pub fn furnish(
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
