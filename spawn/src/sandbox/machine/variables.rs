//! Which of this process's environment variables commands get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofrun_core::os::{env, places};
use proofrun_core::secrets::redact;
use proofrun_core::{Cause, Error, Result};

/// Locale, proxies, CAs, and where toolchains and their mirrors are. `*` ends a prefix.
const PASSED: &str = "LANG LANGUAGE LC_* TZ USER LOGNAME
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS
    CC CXX LD_LIBRARY_PATH PKG_CONFIG_PATH JAVA_HOME DOTNET_ROOT DOCKER_HOST
    RUSTUP_* RUSTFLAGS CARGO_HTTP_* CARGO_NET_* CARGO_REGISTRIES_* CARGO_PROFILE_* CARGO_INCREMENTAL
    PIP_* UV_* PYENV_ROOT PYENV_VERSION VIRTUAL_ENV
    NPM_CONFIG_* COREPACK_* YARN_REGISTRY YARN_NPM_REGISTRY_SERVER NVM_DIR VOLTA_HOME
    GOROOT GOPROXY GOFLAGS GOSUMDB GONOSUMDB GONOPROXY GOPRIVATE GOTOOLCHAIN CGO_ENABLED
    ASDF_DATA_DIR MISE_DATA_DIR RBENV_ROOT CHROME_BIN PLAYWRIGHT_BROWSERS_PATH";

/// Harmless, though their names look [`personal`]. Passed even if empty, which means something.
const PUBLIC: [&str; 2] = ["CONDA_PREFIX", "COREPACK_INTEGRITY_KEYS"];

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
pub fn inherited(repository: &[PathBuf], extra: &[String]) -> Result<BTreeMap<String, String>> {
    let mut kept = BTreeMap::new();
    for (name, folder) in UNDER_HOME {
        let folder = places::home().map(|home| home.join(folder)).filter(|path| path.is_dir());
        kept.extend(folder.map(|folder| (name.to_owned(), folder.display().to_string())));
    }
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for (name, value) in names.filter_map(|name| Some((name.clone(), env(&name)?))) {
        let upper = name.to_uppercase();
        let fits =
            |rule: &str| rule.strip_suffix('*').map_or(upper == rule, |p| upper.starts_with(p));
        let passed = PASSED.split_whitespace().any(fits) && !personal(&name);
        if passed && !inside(repository, Path::new(&value)) {
            kept.insert(name, without_logins(&value));
        }
    }
    kept.extend(PUBLIC.iter().filter_map(|&name| {
        let value = std::env::var(name).ok().filter(|it| !inside(repository, Path::new(it)))?;
        Some((name.to_owned(), value))
    }));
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

/// Whether a setting is a credential, or points at a place that commands may not write.
pub fn personal(name: &str) -> bool {
    let name = name.to_lowercase().replace('-', "_");
    let words = "token auth passw secret key credential client_cert env_file cache prefix userconfig config_file target_dir wrapper gopath gobin";
    words.split(' ').any(|word| name.contains(word))
}

/// Takes `user:password@` out of every URL.
pub fn without_logins(text: &str) -> String {
    // A proxy's address may have no scheme.
    if let Some((login, host)) = text.rsplit_once('@').filter(|_| !text.contains("://"))
        && login.contains(':')
        && host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
    {
        let name = login.split(':').next().and_then(|it| it.rfind(['=', ' ']));
        return format!("{}{host}", &login[..name.map_or(0, |end| end + 1)]);
    }
    let without = |(index, part): (usize, &str)| {
        let host_end = part.find(|c: char| c.is_whitespace() || "/\"'".contains(c));
        let login = part[..host_end.unwrap_or(part.len())].rfind('@').filter(|_| index > 0);
        part[login.map_or(0, |at| at + 1)..].to_owned()
    };
    text.split("://").enumerate().map(without).collect::<Vec<_>>().join("://")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_login_is_taken_out_of_a_url() {
        let text = "a@b https://me:p@ss@mirror.test/@scope http://other.test/x@y";
        assert_eq!(
            super::without_logins(text),
            "a@b https://mirror.test/@scope http://other.test/x@y"
        );
    }
}
