//! What a command may see of this machine: its toolchains and their settings, and no credential.

mod grants;
mod hints;
mod home;
mod python;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofrun_core::Result;
use proofrun_core::model::policy::Sandbox;
use proofrun_core::sys::{files, places};

pub use hints::denials;
pub use variables::trusted_path;

use super::process::Grants;

/// Worked out once for all the sites of a run.
pub struct Machine {
    env: BTreeMap<String, String>,
    pub grants: Grants,
    /// Settings files for a private home, without their credentials.
    settings: Vec<(&'static str, String)>,
    editables: python::Editables,
    /// The repository's package caches.
    packages: PathBuf,
}

impl Machine {
    /// `repository` lists the folders of the real repository, its root first.
    pub fn survey(repository: &[PathBuf], key: &str, policy: &Sandbox) -> Result<Self> {
        let packages = places::cache()?.join("packages").join(key);
        files::make_private(&packages)?;
        home::share_cargo_settings(&packages)?;
        let env = variables::inherited(repository, &policy.env)?;
        let mut grants = grants::for_toolchains(repository, &env, policy)?;
        grants.write.push(packages.clone());
        let editables = python::Editables::find(repository.first());
        Ok(Self { env, grants, settings: home::settings(), editables, packages })
    }

    /// Fills the private `home`, and returns the environment for commands in `checkout`.
    pub fn furnish(&self, home: &Path, checkout: &Path) -> Result<BTreeMap<String, String>> {
        let mut env = self.env.clone();
        home::furnish(home, &self.settings, &self.packages, &mut env)?;
        python::furnish(home, checkout, &self.editables, &mut env)?;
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
