//! What a command may see of this machine: its toolchains and their settings, and no credential.

mod cargo;
mod grants;
mod hints;
mod home;
mod python;
mod variables;
mod venv;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofrun_core::Result;
use proofrun_core::cli::log;
use proofrun_core::model::policy::Policy;
use proofrun_core::os::{files, places};

pub use hints::denials;
pub use variables::trusted_path;
pub use venv::relocate;

use super::process::Grants;
use super::settings::Settings;

/// Worked out once for all the runs of a run.
pub struct Machine {
    env: BTreeMap<String, String>,
    pub grants: Grants,
    settings: Settings,
    editables: python::Editables,
    /// The repository's package caches.
    packages: PathBuf,
    crates: Option<cargo::Downloads>,
    workspace: Option<PathBuf>,
    /// The workspace's folders on `PATH` that `cache` copies into each checkout.
    cached_path: Vec<PathBuf>,
}

impl Machine {
    /// `repository` lists the folders of the real repository, its root first.
    pub fn survey(repository: &[PathBuf], key: &str, policy: &Policy) -> Result<Self> {
        let packages = places::cache()?.join("packages").join(key);
        files::make_private(&packages)?;
        let own = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let settings =
            Settings::read(&places::home().unwrap_or_default(), &own.collect(), repository);
        for warning in &settings.warnings {
            log::warn(warning);
        }
        cargo::share_settings(&settings, &packages)?;
        let env = variables::inherited(repository, &settings, &policy.sandbox.env)?;
        let mut grants =
            grants::for_toolchains(repository, &env, &settings.paths, &policy.sandbox)?;
        grants.write.push(packages.clone());
        let crates = cargo::Downloads::find(repository, &policy.cache);
        grants.read.extend(crates.iter().flat_map(|it| it.readable(&settings)));
        let editables = python::Editables::find(repository);
        let workspace = repository.first().cloned();
        let mut cached_path = workspace.as_deref().map_or(Vec::new(), variables::workspace_path);
        cached_path.retain(|bin| policy.cache.iter().any(|cached| bin.starts_with(cached)));
        Ok(Self { env, grants, settings, editables, packages, crates, workspace, cached_path })
    }

    /// Fills the private `home`, and returns the environment for commands in `checkout`.
    pub fn populate(&self, home: &Path, checkout: &Path) -> Result<BTreeMap<String, String>> {
        let mut env = self.env.clone();
        let cached = self.cached_path.iter().map(|bin| checkout.join(bin).display().to_string());
        let path: Vec<_> = cached.chain(env.remove("PATH")).collect();
        env.insert("PATH".into(), path.join(":"));
        home::populate(home, &self.settings, &self.packages, &mut env)?;
        python::populate(home, checkout, &self.editables, &mut env)?;
        if let Some(crates) = &self.crates {
            crates.populate(home, &mut env)?;
        }
        Ok(env)
    }

    /// For the report.
    pub fn notes(&self) -> Option<String> {
        self.editables.note()
    }

    /// Whether this process has a variable that commands do not get.
    fn withholds(&self, name: &str) -> bool {
        !self.env.contains_key(name) && std::env::var_os(name).is_some()
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
