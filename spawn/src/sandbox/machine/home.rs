//! A private home with the person's mirror settings, and package caches that are proofrun's own.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proofrun_core::os::files;
use proofrun_core::{OrFail, Result};

use crate::sandbox::settings::Settings;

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

pub fn populate(
    home: &Path,
    settings: &Settings,
    packages: &Path,
    env: &mut BTreeMap<String, String>,
) -> Result<()> {
    let files = settings.files.iter().map(|(name, content)| (name.as_path(), content.as_str()));
    for (name, content) in files.chain([(Path::new(".gitconfig"), GIT_CONFIG)]) {
        let file = home.join(name);
        files::make_private(file.parent().unwrap_or(home))?;
        fs::write(&file, content).or_fail(format_args!("write {}", name.display()))?;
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
