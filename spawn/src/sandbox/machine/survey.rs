//! Working out, once for all runs, what they get of this machine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proofrun_core::agent::request::SandboxMode;
use proofrun_core::cli::log;
use proofrun_core::model::policy::Policy;
use proofrun_core::os::{env, places};
use proofrun_core::{Cause, Error, Result};

use super::environment::{self, Variables};
use super::installations;
use super::packages;
use super::programs::{self, InUse};
use super::python::Editables;
use super::toolchains::{self, PNPM_HOME, POETRY_CACHE};
use super::visible::{self, Visible};
use crate::sandbox::process::Grants;
use crate::sandbox::settings::{Settings, Sources};

/// What Landlock must allow in a run that has no namespaces.
const READABLE: &str = "/proc /sys /etc/resolv.conf";
const DEVICES: &str =
    "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts /dev/shm";
/// Where the system keeps installations that are not on `PATH`.
const SHARED_PREFIXES: &str = "/usr/local /opt /home/linuxbrew";
const DOCKER_SOCKET: &str = "/var/run/docker.sock";

pub struct Machine {
    pub home: PathBuf,
    pub settings: Settings,
    /// The real paths of `sandbox.write`.
    pub writable: BTreeSet<PathBuf>,
    /// Sentences for the report.
    pub notes: Vec<String>,
    pub(super) repository: Vec<PathBuf>,
    pub(super) visible: Visible,
    /// The folders that tools install into.
    pub(super) toolchains: BTreeSet<PathBuf>,
    /// The real paths of `sandbox.read`.
    pub(super) asked_for: BTreeSet<PathBuf>,
    /// What must be masked inside the visible folders.
    pub(super) secrets: BTreeSet<PathBuf>,
    /// The package stores that runs get empty.
    pub(super) emptied: BTreeSet<PathBuf>,
    /// The folders that Landlock lets a run list, although it may read only some of what they hold.
    listed: Vec<PathBuf>,
    pub(super) passed: Variables,
}

impl Machine {
    /// `repository` lists the folders of the real repository, its root first.
    pub fn survey(repository: &[PathBuf], policy: &Policy, mode: SandboxMode) -> Result<Self> {
        let home = places::home().filter(|home| home.is_absolute());
        let home = home.ok_or_else(|| Error::input("there is no home folder", "set HOME"))?;
        let isolated = mode == SandboxMode::Namespaces;
        let read = in_home(&policy.sandbox.read, &home);
        let write = in_home(&policy.sandbox.write, &home);
        let asked_for = visible::real(read.clone());
        let passed = environment::passed(repository);
        let real_repository = visible::real(repository.to_vec());
        let is_outside = |path: &PathBuf| {
            let real = path.canonicalize().unwrap_or_default();
            real.parent().is_some() && !real_repository.iter().any(|it| real.starts_with(it))
        };

        // What is hidden.
        let always_hidden = visible::always_hidden(repository)?;
        let mut hidden = &always_hidden | &visible::personal(&home);
        let mut secrets = visible::system_secrets();
        let is_asked_for = |secret: &Path| asked_for.iter().any(|path| path.starts_with(secret));
        secrets.retain(|secret| !is_asked_for(secret));

        // The toolchains, and their settings.
        let InUse { paths: in_use, private } = InUse::find(&passed, &home);
        secrets.extend(private.into_iter().filter(|it| !is_asked_for(it)));
        let mut toolchains = in_use.clone();
        toolchains.extend(env("RUNNER_TOOL_CACHE").map(PathBuf::from));
        toolchains.extend(toolchains::all_parts(&home, repository, |place| place.programs));
        toolchains.retain(is_outside);
        let settings = read_settings(&home, repository, &toolchains, &in_use, &hidden, isolated);

        // What is shown. Only an overlay makes a package store writable, or masks a file in a
        // folder. Landlock has no rule that denies, so there a folder is shown around its secrets.
        let mut borders = BTreeSet::new();
        if isolated {
            let stores = toolchains::all_parts(&home, repository, |place| place.stores);
            toolchains.extend(stores.into_iter().filter(is_outside));
            borders = overlay_borders(&home, repository)?;
        } else {
            hidden.append(&mut secrets);
        }
        let mut visible = Visible::default();
        let system = visible::system()
            .chain(packages::installed())
            .chain(settings.named.paths.iter().cloned());
        for path in system.filter(is_outside).chain(toolchains.iter().cloned()) {
            visible.add(&path, &hidden, &borders);
        }
        for path in packages::standard() {
            visible.add_links(&path, visible::MAX_LINKS);
        }
        let mut listed =
            vec![PathBuf::from(if environment::has_bun(&passed) { "/" } else { "/etc" })];
        let withheld = settings.withheld.keys().filter(|file| !asked_for.contains(*file));
        let withheld: BTreeSet<_> = withheld.filter(|it| visible.contains(it)).cloned().collect();
        if isolated {
            secrets.extend(withheld);
        } else {
            listed.extend(visible.remove(&withheld));
        }

        // What the policy adds.
        for path in &read {
            visible.add(path, &always_hidden, &borders);
        }
        for path in write.iter().chain([&home]) {
            visible.add_links(path, visible::MAX_LINKS);
        }
        let notes = write.iter().filter(|path| !path.exists()).map(|it| not_shared(it)).collect();
        let writable = visible::real(write);
        if isolated {
            let private = [home.clone(), places::cache()?].into_iter().chain(real_repository);
            refuse_covering(&writable, &visible::real(private))?;
        }
        Ok(Self {
            home,
            settings,
            writable,
            notes,
            repository: repository.to_vec(),
            visible,
            toolchains: visible::real(toolchains),
            asked_for,
            secrets,
            emptied: BTreeSet::new(),
            listed,
            passed,
        })
    }

    /// The variables for a run with namespaces, in which the workspace's path leads to the checkout.
    pub fn isolated_variables(&self, policy: &Policy, user: &str) -> Result<Variables> {
        let mut variables = self.variables(self.repository.first().map(PathBuf::as_path));
        environment::add_real_places(&mut variables, &self.home, &self.repository);
        variables.extend(["USER", "LOGNAME"].map(|name| (name.into(), user.into())));
        environment::add_policy(&mut variables, policy)?;
        Ok(variables)
    }

    /// The variables for a run in plain folders, and a note if they need explaining.
    pub fn plain_variables(
        &self,
        policy: &Policy,
        home: &Path,
        checkout: &Path,
    ) -> Result<(Variables, Option<String>)> {
        let mut variables = self.variables(Some(checkout));
        let editables = Editables::find(&self.repository);
        environment::add_private_home(&mut variables, home);
        variables.extend(editables.python_path(checkout).map(|path| ("PYTHONPATH".into(), path)));
        environment::add_policy(&mut variables, policy)?;
        Ok((variables, editables.note()))
    }

    fn variables(&self, checkout: Option<&Path>) -> Variables {
        let mut variables = self.settings.variables.clone();
        variables.extend(self.passed.clone());
        if let Some(checkout) = checkout {
            let own = self.workspace_path().into_iter().map(|bin| checkout.join(bin));
            let own = own.map(|bin| bin.display().to_string());
            let path: Vec<_> = own.chain(variables.remove("PATH")).collect();
            variables.insert("PATH".into(), path.join(":"));
        }
        variables
    }

    /// The folders on `PATH` that are inside the workspace, from its root.
    pub fn workspace_path(&self) -> Vec<PathBuf> {
        self.repository.first().map(|root| environment::workspace_path(root)).unwrap_or_default()
    }

    /// The folders in which tools keep what they have downloaded or compiled. With `outputs`, those
    /// that a build may install the repository's own packages into, and otherwise the rest.
    pub fn tool_caches(&self, outputs: bool) -> Vec<PathBuf> {
        let Self { home, repository, .. } = self;
        if outputs {
            toolchains::all_parts(home, repository, |place| place.outputs)
        } else {
            toolchains::all_parts(home, repository, |place| place.caches)
        }
    }

    /// Hides what tools have downloaded here, so that a build's own layer has all that it needs. A
    /// store that is on `PATH` is a toolchain, and stays.
    pub fn empty_package_stores(&mut self) {
        let path = self.passed.get("PATH").map_or("", String::as_str);
        let programs = visible::real(path.split(':').map(PathBuf::from));
        self.emptied = visible::real([self.tool_caches(false), self.tool_caches(true)].concat());
        self.emptied.retain(|store| !programs.iter().any(|folder| folder.starts_with(store)));
    }

    /// What Landlock allows every run that has no namespaces.
    pub fn grants(&self, policy: &Policy) -> Grants {
        let read = self.visible.paths.iter().cloned().chain(visible::paths(READABLE)).collect();
        let mut write: Vec<_> = visible::paths(DEVICES).chain(self.writable.clone()).collect();
        if policy.sandbox.docker {
            let host = env("DOCKER_HOST").unwrap_or_default();
            write.push(host.strip_prefix("unix://").unwrap_or(DOCKER_SOCKET).into());
        }
        Grants { list: self.listed.clone(), read, write }
    }

    /// Whether a real path is one that runs are given.
    pub fn shows(&self, path: &Path) -> bool {
        let is_writable = path.ancestors().any(|folder| self.writable.contains(folder));
        is_writable || (self.visible.contains(path) && !self.is_secret(path))
    }

    /// The source folder of a program, by its real path, if runs are shown only the program.
    pub fn hidden_source<'a>(&self, program: &'a Path) -> Option<&'a Path> {
        let is_alone = self.visible.paths.contains(program);
        let home = self.home.canonicalize().ok()?;
        let folder = programs::source_folder(program, is_alone, &home)?;
        (self.shows(program) && !self.shows(folder)).then_some(folder)
    }

    /// Whether a real path is one of the secrets, or lies in one.
    pub(super) fn is_secret(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.secrets.contains(folder))
    }

    /// Whether this process has a variable that `sandbox.env` could pass on.
    pub fn could_pass(&self, name: &str) -> bool {
        env(name).is_some() && !environment::is_never_passed(name)
    }
}

/// The policy's paths, with each `~/` replaced.
fn in_home(paths: &[String], home: &Path) -> Vec<PathBuf> {
    paths
        .iter()
        .map(|path| path.strip_prefix("~/").map_or(path.into(), |it| home.join(it)))
        .collect()
}

/// The paths that may not lie inside an overlay, so that the folders above them are shown piece by
/// piece.
fn overlay_borders(home: &Path, repository: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let mut borders = visible::mount_points()?;
    // pnpm's home must be on the checkout's file system, so it cannot be an overlay of its own.
    if let Ok(pnpm) = PNPM_HOME.locate(home, repository).canonicalize() {
        borders.insert(pnpm.join("store"));
    }
    Ok(borders)
}

fn not_shared(path: &Path) -> String {
    let path = path.display();
    format!("`sandbox.write` names {path}, which does not exist here, so it is not shared.")
}

fn read_settings(
    home: &Path,
    repository: &[PathBuf],
    toolchains: &[PathBuf],
    in_use: &[PathBuf],
    hidden: &BTreeSet<PathBuf>,
    can_replace: bool,
) -> Settings {
    let toolchains = visible::real(toolchains.to_vec());
    let mut installations = Vec::from_iter(installations::find(&toolchains, hidden));
    // Each of Poetry's environments can have a `pip.conf` of its own.
    let environments = POETRY_CACHE.locate(home, repository).join("virtualenvs");
    let shared =
        &visible::real(visible::paths(SHARED_PREFIXES).chain([environments])) - &toolchains;
    let others = Vec::from_iter(installations::find(&shared, &(hidden | &toolchains)));
    let in_use = visible::real(in_use.to_vec());
    installations.sort_by_key(|prefix| in_use.contains(prefix));
    let env = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect();
    let settings = Settings::read(Sources {
        home,
        env: &env,
        repository,
        installations: &installations,
        others: &others,
        can_replace,
    });
    for warning in &settings.warnings {
        log::warn(warning);
    }
    settings
}

/// A writable folder is the machine's own, so it would cover what a run has its own copy of.
fn refuse_covering(writable: &BTreeSet<PathBuf>, private: &BTreeSet<PathBuf>) -> Result<()> {
    for folder in writable {
        if let Some(covered) = private.iter().find(|path| path.starts_with(folder)) {
            return Err(Error::new(
                Cause::Input,
                format!(
                    "`sandbox.write` names {}, which would let runs change {}",
                    folder.display(),
                    covered.display()
                ),
                "remove it, since each run can write to its own home and /tmp, or name a smaller folder",
            ));
        }
    }
    Ok(())
}
