//! `.proofrun/policy.yml`. Doc comments on fields are the schema's descriptions.

use std::collections::BTreeMap;

use clap::ValueEnum;
use globset::GlobBuilder;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};

use crate::model::agent_kind::{self, AgentKind};
use crate::model::network::{Endpoint, Hosts};
use crate::model::paths::Patterns;
pub use crate::model::project::PolicyCheck;
use crate::model::project::{Project, Touched};
use crate::model::{kept, text, yaml};
use crate::{Error, Result};

pub const FOLDER: &str = ".proofrun";
pub const PATH: &str = ".proofrun/policy.yml";
pub const MAX_BYTES: usize = 64 * 1024;
pub const MAX_CHECKS: usize = 200;
/// A day.
pub const MAX_MINUTES: f64 = 1440.0;
/// Files that only GitHub acts on, so that no check could run them.
const GITHUB_SETTINGS: [&str; 2] = [".github/**/*.{yml,yaml}", "**/CODEOWNERS"];

/// How proofrun verifies and merges in one repository. Every key is optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Policy {
    /// Bash that installs and compiles. It runs once for each tree, and only its files are kept.
    pub build: Option<String>,
    /// Bash that starts the software in each run, and returns when it is ready.
    pub setup: Option<String>,
    /// Bash that fills $PROOFRUN_DATA on the base, after `setup`. Every run of both sides starts with a copy of that folder.
    pub seed: Option<String>,
    /// Bash that removes what `setup` made outside the checkout.
    pub teardown: Option<String>,
    /// Environment variables for every command.
    #[serde(deserialize_with = "yaml::or_default")]
    #[schemars(extend("additionalProperties" = {"type": ["string", "number", "boolean"]}))]
    pub env: BTreeMap<String, String>,
    /// What `build` makes and may start from, as paths or globs. It comes from a clean build of the default branch.
    #[serde(deserialize_with = "yaml::or_default")]
    pub cache: Vec<String>,
    /// Checks that run before any agent is asked.
    #[serde(deserialize_with = "yaml::or_default")]
    pub checks: Vec<PolicyCheck>,
    /// Parts of the repository, by name. Only those that a change touches are built and run.
    #[serde(deserialize_with = "yaml::or_default")]
    pub projects: BTreeMap<String, Project>,
    /// The files that say what is right. A change to one is never skipped.
    #[serde(deserialize_with = "yaml::or_default")]
    pub contract: Vec<String>,
    /// For tasks: the paths that imply each risk.
    #[serde(deserialize_with = "yaml::or_default")]
    pub risks: BTreeMap<Risk, Vec<String>>,
    /// A change that touches only these paths needs no agent.
    pub skip: Vec<String>,
    /// A change to one of these paths needs a person. Wins over `skip`.
    pub protected: Vec<String>,
    /// The path that answers when a preview is ready.
    pub health: String,
    /// The path that prints a preview's commit. Verification waits until that is the head.
    pub version: Option<String>,
    /// Whether checks also run on the base, to label them.
    pub base: bool,
    /// Whether `/proofrun verify` may run a fork's change.
    pub forks: bool,
    /// `replayed` refuses a verdict that proofrun did not replay.
    #[serde(deserialize_with = "yaml::word")]
    pub evidence: EvidenceRule,
    #[serde(deserialize_with = "yaml::or_default")]
    pub accept: Accept,
    #[serde(deserialize_with = "yaml::or_default")]
    pub merge: Merge,
    #[serde(deserialize_with = "yaml::or_default")]
    pub report: Report,
    #[serde(deserialize_with = "yaml::or_default")]
    pub limits: Limits,
    #[serde(deserialize_with = "yaml::or_default")]
    pub sandbox: Sandbox,
    #[serde(deserialize_with = "yaml::or_default")]
    pub tasks: Tasks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum EvidenceRule {
    Any,
    Replayed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Accept {
    /// Whether authors may accept their own pull requests.
    pub by_author: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Merge {
    /// By default a squash, or else what the repository allows.
    pub method: Option<MergeMethod>,
    /// What to do if the base has moved since the change was run.
    #[serde(deserialize_with = "yaml::word")]
    pub moved_base: MovedBase,
    /// If any are given, only a pull request that has one of these labels is merged.
    #[serde(deserialize_with = "yaml::or_default")]
    pub only_labels: Vec<String>,
    /// The names or globs of other checks that do not hold a merge back, unless they are required.
    #[serde(deserialize_with = "yaml::or_default")]
    pub ignore_checks: Vec<String>,
    /// Labels that hold a merge back.
    pub hold_labels: Vec<String>,
    /// Whether a change that was not run is merged too.
    pub stand_downs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum MergeMethod {
    Squash,
    Merge,
    Rebase,
}

impl<'de> Deserialize<'de> for MergeMethod {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::word(deserializer)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum MovedBase {
    Replay,
    Merge,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Report {
    /// Whether the comment shows the pictures of findings and differences. The gate keeps them in the repository.
    pub pictures: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    /// The time for one run, setups and replays included.
    pub minutes: f64,
    /// The model calls, or for Codex the commands, in one run.
    pub turns: u32,
    /// The input and output tokens of one run, for the agents that report no cost: `codex` and `api`.
    pub tokens: u64,
    /// The spend of one run.
    pub dollars: f64,
    /// The spend of all runs on one pull request.
    pub dollars_per_pull: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// More paths that a run sees: absolute, or starting with `~/`. Its writes there are its own.
    #[serde(deserialize_with = "yaml::or_default")]
    pub read: Vec<String>,
    /// Paths that runs share with the machine, writes and sockets included. Runs then take turns.
    #[serde(deserialize_with = "yaml::or_default")]
    pub write: Vec<String>,
    /// The names of more environment variables that commands get.
    #[serde(deserialize_with = "yaml::or_default")]
    pub env: Vec<String>,
    /// The public hosts that runs may reach over HTTP and HTTPS, such as `*.example.com`.
    #[serde(deserialize_with = "yaml::or_default")]
    #[schemars(with = "Vec<String>")]
    pub hosts: Hosts,
    /// Anything else that runs may reach, each as `host:port`, such as `localhost:5432`.
    #[serde(deserialize_with = "yaml::or_default")]
    #[schemars(with = "Vec<String>")]
    pub services: Vec<Endpoint>,
    /// Whether commands may use Docker, which amounts to root. It implies `--sandbox files`.
    pub docker: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tasks {
    /// The default for `--agent` in a task.
    #[serde(deserialize_with = "agent_kind::vendor")]
    #[schemars(schema_with = "agent_kind::vendor_schema")]
    pub writer: AgentKind,
    /// The default for `--reviewer`.
    #[serde(deserialize_with = "agent_kind::vendor")]
    #[schemars(schema_with = "agent_kind::vendor_schema")]
    pub reviewer: AgentKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Lock,
    Egress,
    Protocol,
    Runtime,
    Ui,
    Performance,
    Release,
}

impl<'de> Deserialize<'de> for Risk {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::word(deserializer)
    }
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.to_owned()).collect()
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            build: None,
            setup: None,
            seed: None,
            teardown: None,
            env: BTreeMap::new(),
            cache: Vec::new(),
            checks: Vec::new(),
            projects: BTreeMap::new(),
            contract: Vec::new(),
            risks: BTreeMap::new(),
            skip: strings(&["**/*.md", "**/*.rst", "LICENSE", "LICENSE{.txt,-MIT,-APACHE}"]),
            protected: strings(&[".proofrun/**", ".github/**", "**/CODEOWNERS"]),
            health: "/healthz".into(),
            version: None,
            base: true,
            forks: false,
            evidence: EvidenceRule::Any,
            accept: Accept::default(),
            merge: Merge::default(),
            report: Report::default(),
            limits: Limits::default(),
            sandbox: Sandbox::default(),
            tasks: Tasks::default(),
        }
    }
}

impl Default for Accept {
    fn default() -> Self {
        Self { by_author: true }
    }
}

impl Default for Merge {
    fn default() -> Self {
        Self {
            method: None,
            moved_base: MovedBase::Replay,
            only_labels: Vec::new(),
            ignore_checks: Vec::new(),
            hold_labels: strings(&["do-not-merge"]),
            stand_downs: false,
        }
    }
}

impl Merge {
    /// A check's name can hold brackets and braces, so each entry also matches as it is written.
    pub fn ignores(&self, check: &str) -> bool {
        self.ignore_checks.iter().any(|entry| {
            let glob = GlobBuilder::new(entry).case_insensitive(true).build();
            entry.to_lowercase() == check.to_lowercase()
                || glob.is_ok_and(|glob| glob.compile_matcher().is_match(check))
        })
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { minutes: 20.0, turns: 60, tokens: 5_000_000, dollars: 5.0, dollars_per_pull: 25.0 }
    }
}

impl Policy {
    /// A commit's policy, wherever the commit was read from. `file` is its [`PATH`], and `folder`
    /// lists the paths in its [`FOLDER`].
    pub fn load(file: Option<&[u8]>, folder: impl FnOnce() -> Result<Vec<String>>) -> Result<Self> {
        if let Some(bytes) = file {
            return Self::parse(bytes, PATH);
        }
        // A misnamed policy must not leave the defaults silently in force.
        match folder()?.iter().find(|path| path.to_lowercase().replace(".yaml", ".yml") == PATH) {
            Some(path) => Err(Error::input(
                format!("{path} is not read under that name"),
                format!("rename it to {PATH}"),
            )),
            None => Ok(Self::default()),
        }
    }

    /// `name` is the file's, for errors.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        text::within(MAX_BYTES, bytes.len(), name)?;
        let policy: Option<Self> = yaml::parse(&text::decode(bytes, name)?, name)?;
        let policy = policy.unwrap_or_default();
        let named = |error: Error| Error { message: format!("{name}: {}", error.message), ..error };
        policy.validate().map_err(named)?;
        Ok(policy)
    }

    pub fn schema() -> serde_json::Value {
        SchemaSettings::draft07().into_generator().into_root_schema_for::<Self>().to_value()
    }

    /// The policy that runs follow, given the `services` input. Take the hash before this, since
    /// the gate knows only the file.
    pub fn with_services(mut self, more: &[Endpoint]) -> Result<Self> {
        self.sandbox.services.extend_from_slice(more);
        self.validate().map(|()| self)
    }

    /// Fails if the kept file at `path` names a project that is not here, which nothing would start.
    pub fn check_projects_of(&self, kept: &kept::KeptChecks, path: &str) -> Result<()> {
        match kept.projects.iter().find(|name| !self.projects.contains_key(*name)) {
            Some(name) => Err(Error::input(
                format!("{path} needs the project {name:?}, which the policy does not have"),
                "give its `projects` the project's new name, or remove the file",
            )),
            None => Ok(()),
        }
    }

    /// The changed paths that need a person. A kept check always does.
    pub fn protected_among<'a>(&self, changed: &'a [String]) -> Result<Vec<&'a String>> {
        let protected = Patterns::in_any_case(&self.protected)?;
        let needs_person = |path: &&String| {
            protected.matches(path)
                || self.protected.iter().any(|pattern| Patterns::lies_inside(pattern, path))
                || kept::is_kept_file(path)
        };
        Ok(changed.iter().filter(needs_person).collect())
    }

    /// Whether there is nothing to run. `changed` is the whole change, with both names of a rename.
    pub fn skips(&self, changed: &[String]) -> Result<bool> {
        let skip = Patterns::new(&self.skip)?;
        let contract = Patterns::new(&self.contract)?;
        Ok(changed.iter().all(|path| skip.matches(path) && !contract.matches(path))
            && self.protected_among(changed)?.is_empty()
            && !self.touches_a_projects_contract(changed)?)
    }

    /// The changed paths that are not skipped. A contract never is.
    pub fn software_among(&self, changed: &[String]) -> Result<Vec<String>> {
        let skip = Patterns::new(&self.skip)?;
        if !changed.iter().any(|path| skip.matches(path)) {
            return Ok(changed.to_vec());
        }
        let of_projects = self.projects.values().flat_map(|project| &project.contract);
        let contract = Patterns::new(&Vec::from_iter(of_projects.chain(&self.contract).cloned()))?;
        let is_software = |path: &&String| !skip.matches(path) || contract.matches(path);
        Ok(changed.iter().filter(is_software).cloned().collect())
    }

    fn touches_a_projects_contract(&self, changed: &[String]) -> Result<bool> {
        let contracts = self.projects.values().flat_map(|project| project.contract.clone());
        Touched::by(changed).any(&contracts.collect::<Vec<_>>())
    }

    /// Whether an agent would have nothing to run: the change is skipped, or its other paths are
    /// protected files with no software in them. The gate leaves the second kind to a person.
    pub fn needs_no_agent(&self, changed: &[String]) -> Result<bool> {
        let skip = Patterns::new(&self.skip)?;
        let contract = Patterns::new(&self.contract)?;
        let protected = Patterns::in_any_case(&self.protected)?;
        let settings = Patterns::new(&strings(&GITHUB_SETTINGS))?;
        Ok(changed.iter().all(|path| {
            let is_setting = protected.matches(path) && settings.matches(path);
            (skip.matches(path) || is_setting) && !contract.matches(path)
        }) && !self.touches_a_projects_contract(changed)?)
    }
}
