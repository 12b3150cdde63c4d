//! Cargo's settings, and letting a cached `target` spare the build of dependencies.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proofrun_core::os::{env, files, places};
use proofrun_core::{OrFail, Result};

use super::children;
use super::variables::{inside, trusted_path};
use crate::sandbox::settings::Settings;

fn their_home() -> Option<PathBuf> {
    env("CARGO_HOME").map(PathBuf::from).or_else(|| Some(places::home()?.join(".cargo")))
}

/// Cargo keeps its settings beside its downloads. Whatever an earlier run left there is replaced.
pub fn share_settings(settings: &Settings, packages: &Path) -> Result<()> {
    let settings = settings.files.get(Path::new(".cargo/config.toml")).cloned();
    let ours = packages.join("cargo");
    if ours.is_symlink() {
        fs::remove_file(&ours).or_fail("reset cargo's cache")?;
    }
    files::make_private(&ours)?;
    let _ = fs::remove_file(ours.join("config"));
    let (file, settings) = (ours.join("config.toml"), settings.unwrap_or_default());
    let current =
        !file.is_symlink() && fs::read_to_string(&file).is_ok_and(|text| text == settings);
    if current { Ok(()) } else { files::replace(&file, settings) }
}

/// The person's own downloads, at the paths from which their `target` was built.
pub struct Downloads {
    cargo: PathBuf,
    home: PathBuf,
}

impl Downloads {
    /// Only if `cache` names something that cargo built.
    pub fn find(repository: &[PathBuf], cache: &[String]) -> Option<Self> {
        let root = repository.first()?;
        let is_target = |folder: &Path| {
            folder.ends_with("target") || root.join(folder).join(".rustc_info.json").exists()
        };
        cache.iter().find(|path| Path::new(path).ancestors().any(is_target))?;
        let home = their_home().filter(|home| home.is_absolute() && !inside(repository, home))?;
        let path = trusted_path(repository);
        let cargo = std::env::split_paths(&path).map(|it| it.join("cargo")).find(|it| it.is_file());
        Some(Self { cargo: cargo?, home })
    }

    /// The crates of registries that ask for no login, and the settings if they hold none.
    pub fn readable(&self, settings: &Settings) -> Vec<PathBuf> {
        let is_open = |index: &PathBuf| {
            let about = fs::read_to_string(index.join("config.json"));
            about.is_ok_and(|about| !about.replace(' ', "").contains("\"auth-required\":true"))
        };
        let mut readable = Vec::new();
        for index in children(&self.home.join("registry/index")).filter(is_open) {
            let name = index.file_name().unwrap_or_default();
            let part = |part| self.home.join("registry").join(part).join(name);
            readable.extend(["index", "cache", "src"].map(part));
        }
        readable.extend(settings.harmless.get(&self.home.join("config.toml")).cloned());
        readable
    }

    /// Puts a `cargo` in the private `home` that chooses between the two cargo homes.
    pub fn populate(&self, home: &Path, env: &mut BTreeMap<String, String>) -> Result<()> {
        let (bin, shim) = (home.join(".local/bin"), home.join(".local/bin/cargo"));
        files::make_private(&bin)?;
        fs::write(&shim, include_str!("cargo.sh"))
            .and_then(|()| fs::set_permissions(&shim, Permissions::from_mode(0o755)))
            .or_fail("install cargo")?;
        let ours = env.get("CARGO_HOME").cloned().unwrap_or_default();
        env.insert("PROOFRUN_CARGO".into(), self.cargo.display().to_string());
        env.insert("PROOFRUN_CARGO_THEIRS".into(), self.home.display().to_string());
        env.insert("PROOFRUN_CARGO_OURS".into(), ours);
        Ok(())
    }
}
