//! Which of this process's environment variables commands get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofrun_core::os::{env, places};
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, Result};

use crate::sandbox::settings::Settings;

/// The locale, and where toolchains are. Mirrors, proxies and CAs come from [`Settings`].
const PASSED: &str = "LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC
    LC_TIME TZ USER LOGNAME CC CXX LD_LIBRARY_PATH PKG_CONFIG_PATH JAVA_HOME DOTNET_ROOT DOCKER_HOST
    RUSTUP_HOME RUSTFLAGS PYENV_ROOT PYENV_VERSION VIRTUAL_ENV CONDA_PREFIX NVM_DIR VOLTA_HOME GOROOT
    ASDF_DATA_DIR MISE_DATA_DIR RBENV_ROOT CHROME_BIN PLAYWRIGHT_BROWSERS_PATH";

/// Version managers find themselves through `HOME`, which commands do not get.
const UNDER_HOME: [(&str, &str); 8] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("RBENV_ROOT", ".rbenv"),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"),
];

/// `extra` is the policy's `sandbox.env`, which is passed as it is.
pub fn inherited(
    repository: &[PathBuf],
    settings: &Settings,
    extra: &[String],
) -> Result<BTreeMap<String, String>> {
    let mut kept = settings.variables.clone();
    for (name, folder) in UNDER_HOME {
        let folder = places::home().map(|home| home.join(folder)).filter(|path| path.is_dir());
        kept.extend(folder.map(|folder| (name.to_owned(), folder.display().to_string())));
    }
    for name in PASSED.split_whitespace() {
        if let Some(value) = env(name).filter(|value| !inside(repository, Path::new(value))) {
            kept.insert(name.to_owned(), value);
        }
    }
    kept.insert("PATH".into(), trusted_path(repository));
    for name in extra {
        if [&redact::MODEL_KEYS[..], &redact::GITHUB_TOKENS].concat().contains(&name.as_str()) {
            return Err(Error::new(
                Cause::Input,
                format!("`sandbox.env` names {name}, which commands never get"),
                "give the software under test a key of its own, under another name",
            ));
        }
        kept.extend(env(name).map(|value| (name.clone(), value)));
    }
    Ok(kept)
}

/// The folders on `PATH` that are inside the workspace, such as `.venv/bin`, from its root.
pub fn workspace_path(root: &Path) -> Vec<PathBuf> {
    let path = env("PATH").unwrap_or_default();
    path.split(':').filter_map(|it| Some(Path::new(it).strip_prefix(root).ok()?.into())).collect()
}

/// `PATH`, without the folders that a change could have filled.
pub fn trusted_path(repository: &[PathBuf]) -> String {
    let path = env("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let trusted = |folder: &&str| folder.starts_with('/') && !inside(repository, Path::new(folder));
    path.split(':').filter(trusted).collect::<Vec<_>>().join(":")
}

pub fn inside(repository: &[PathBuf], path: &Path) -> bool {
    repository.iter().any(|folder| path.starts_with(folder))
}
