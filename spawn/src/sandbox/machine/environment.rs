//! The environment variables that commands get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofrun_core::model::policy::Policy;
use proofrun_core::os::env;
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, Result};

use super::packages::PHP_SETTINGS;
use super::toolchains::{self, PLACES, XDG};

pub type Variables = BTreeMap<String, String>;

/// Variables for the locale, for finding compilers and toolchains, and for turning telemetry off.
/// Those for mirrors, proxies and CAs come from the machine's settings.
const PASSED: &str = "LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC
    LC_TIME TZ USER LOGNAME CC CXX LD_LIBRARY_PATH PKG_CONFIG_PATH JAVA_HOME DOTNET_ROOT RUSTFLAGS
    PYENV_VERSION VIRTUAL_ENV CONDA_PREFIX GOROOT GEM_PATH ANDROID_HOME CHROME_BIN CHROMEWEBDRIVER
    PUPPETEER_EXECUTABLE_PATH DO_NOT_TRACK DOTNET_CLI_TELEMETRY_OPTOUT DOTNET_NOLOGO
    DOTNET_SYSTEM_GLOBALIZATION_INVARIANT NEXT_TELEMETRY_DISABLED";

/// Those of this process's variables that any run gets. The paths in them are shown too.
pub fn passed(repository: &[PathBuf]) -> Variables {
    let mut kept = Variables::from([("PATH".into(), trusted_path(repository))]);
    for name in PASSED.split_whitespace() {
        if let Some(value) = env(name).filter(|value| !inside(repository, Path::new(value))) {
            kept.insert(name.to_owned(), value);
        }
    }
    kept
}

/// For a run that has every folder at its real path.
pub fn add_real_places(variables: &mut Variables, home: &Path, repository: &[PathBuf]) {
    let moved = PLACES.iter().map(|place| (place.variable, place.moved(repository)));
    let xdg = XDG.map(|(name, _)| (name, toolchains::folder_in(name, repository)));
    for (name, folder) in moved.chain(xdg) {
        if let Some(folder) = folder {
            variables.insert(name.into(), folder.display().to_string());
        }
    }
    variables.insert("HOME".into(), home.display().to_string());
    variables.insert("TMPDIR".into(), "/tmp".into());
}

/// For a run whose `home` is a plain folder, and that cannot write to the machine's toolchains.
pub fn add_private_home(variables: &mut Variables, home: &Path) {
    let home = home.display();
    let path = variables.remove("PATH").unwrap_or_default();
    let installed = format!("{home}/.local/bin:{home}/.npm-global/bin:{home}/.cargo/bin");
    for (name, value) in [
        ("HOME", home.to_string()),
        ("PATH", format!("{installed}:{home}/go/bin:{path}")),
        ("npm_config_prefix", format!("{home}/.npm-global")),
        // Java heeds neither `HOME` nor `TMPDIR`.
        ("JAVA_TOOL_OPTIONS", format!("-Duser.home='{home}' -Djava.io.tmpdir='{home}'")),
        // The empty entry stands for PHP's usual folder.
        ("PHP_INI_SCAN_DIR", format!(":{home}/{PHP_SETTINGS}")),
        // After each install, pyenv would wait a minute for a lock that it cannot take, and fail.
        ("BASH_FUNC_pyenv-rehash%%", "() { :; }".into()),
    ] {
        variables.insert(name.into(), value);
    }
}

/// Adds what the policy passes on or sets, which wins over everything else.
pub fn add_policy(variables: &mut Variables, policy: &Policy) -> Result<()> {
    for (name, value) in [("CI", "true"), ("TERM", "dumb"), ("LANG", "C.UTF-8")] {
        variables.entry(name.into()).or_insert_with(|| value.into());
    }
    let docker = policy.sandbox.docker.then_some("DOCKER_HOST");
    for name in policy.sandbox.env.iter().map(String::as_str).chain(docker) {
        if is_never_passed(name) {
            return Err(Error::new(
                Cause::Input,
                format!("`sandbox.env` names {name}, which commands never get"),
                "give the software under test a key of its own, under another name",
            ));
        }
        if let Some(value) = env(name) {
            variables.insert(name.to_owned(), value);
        }
    }
    variables.extend(policy.env.clone());
    Ok(())
}

/// Bun stops unless it can list every folder above its own. Landlock can allow that only together
/// with listing every folder below those, so that is allowed only on a machine that has Bun.
pub fn has_bun(variables: &Variables) -> bool {
    let path = variables.get("PATH").map_or("", String::as_str);
    path.split(':').any(|folder| Path::new(folder).join("bun").is_file())
}

pub fn is_never_passed(name: &str) -> bool {
    redact::MODEL_KEYS.contains(&name) || redact::GITHUB_TOKENS.contains(&name)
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

fn inside(repository: &[PathBuf], path: &Path) -> bool {
    repository.iter().any(|folder| path.starts_with(folder))
}
