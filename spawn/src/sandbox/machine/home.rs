//! A private home with the person's mirror settings, and package caches that are proofrun's own.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proofrun_core::os::{files, places};
use proofrun_core::{OrFail, Result};

use super::variables::{personal, without_logins};

const SETTINGS: [&str; 8] = [
    ".npmrc",
    ".yarnrc",
    ".pip/pip.conf",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".config/go/env",
    ".config/mise/config.toml",
    ".tool-versions",
];

const CACHES: [(&str, &str); 8] = [
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("COREPACK_HOME", "corepack"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOMODCACHE", "go-mod"),
    ("GOCACHE", "go-build"),
];

/// Test suites make commits, and git refuses one with no author.
const GIT_CONFIG: &str = "[user]\n\tname = proofrun\n\temail = proofrun@localhost\n";

pub fn settings() -> Vec<(&'static str, String)> {
    let home = places::home().unwrap_or_default();
    let theirs = SETTINGS.into_iter().filter_map(|name| Some((name, shareable(&home.join(name))?)));
    theirs.chain([(".gitconfig", GIT_CONFIG.into())]).collect()
}

/// A settings file without its credentials.
pub fn shareable(file: &Path) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let kept = text
        .lines()
        .filter(|line| !personal(line.trim().split(['=', ' ']).next().unwrap_or_default()));
    let kept = kept.map(|line| without_logins(line) + "\n");
    Some(
        kept.filter(|line| proofrun_core::secrets::redact::find(line.as_bytes()).is_empty())
            .collect(),
    )
}

pub fn populate(
    home: &Path,
    settings: &[(&str, String)],
    packages: &Path,
    env: &mut BTreeMap<String, String>,
) -> Result<()> {
    for (name, content) in settings {
        let file = home.join(name);
        files::make_private(file.parent().unwrap_or(home))?;
        fs::write(&file, content).or_fail(format_args!("write {name}"))?;
    }
    let local = home.join(".local").display().to_string();
    let path = format!("{local}/bin:{}", env.get("PATH").map_or("", String::as_str));
    let caches = CACHES.map(|(name, folder)| (name, packages.join(folder).display().to_string()));
    let own = [
        ("HOME", home.display().to_string()),
        ("PATH", path),
        // What a command installs for itself goes with the home, and never reaches another run.
        ("npm_config_prefix", local.clone()),
        ("CARGO_INSTALL_ROOT", local.clone()),
        ("GOBIN", format!("{local}/bin")),
        // Java heeds neither `HOME` nor `TMPDIR`.
        ("JAVA_TOOL_OPTIONS", format!("-Duser.home='{0}' -Djava.io.tmpdir='{0}'", home.display())),
        ("CI", "true".into()),
        ("NO_COLOR", "1".into()),
        ("TERM", "dumb".into()),
    ];
    for (name, value) in caches.into_iter().chain(own) {
        if name == "PATH" || !env.contains_key(name) {
            env.insert(name.into(), value);
        }
    }
    env.entry("LANG".into()).or_insert("C.UTF-8".into());
    Ok(())
}
