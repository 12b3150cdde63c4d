//! The policy's build, setup and seed scripts that one run uses.
//!
//! Every selected project is built into one snapshot, but a run starts at most one of them. Each
//! project can therefore listen on `$PORT`, or on a fixed port, whatever else a change touches.

use std::collections::BTreeMap;
use std::sync::Arc;

use proofrun_core::model::policy::Policy;
use serde_json::json;

/// Whose script it is: a project's, or else the policy's own.
type Owner = Option<String>;

#[derive(Clone)]
pub struct Scripts {
    policy: Arc<Policy>,
    /// The policy that has the seeds. The base runs the head's, so that both sides have the same data.
    seeding: Arc<Policy>,
    /// Each layer is built once, on the snapshot of those before it.
    layers: Vec<Vec<Owner>>,
    /// The projects that the checks at hand are about. If there is only one, it is started.
    needed: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Script<'a> {
    pub project: Option<&'a str>,
    pub bash: &'a str,
}

impl Scripts {
    pub fn new(policy: &Policy, projects: &[String]) -> Self {
        let policy = Arc::new(policy.clone());
        Self {
            seeding: policy.clone(),
            policy,
            layers: vec![layer_of(projects)],
            needed: projects.to_vec(),
        }
    }

    /// With these projects built as well. If there is only one, it is the one that is started.
    pub fn for_projects(&self, projects: &[String]) -> Self {
        let mut scripts = self.clone();
        let is_built = |owner: &Owner| self.layers.iter().any(|layer| layer.contains(owner));
        let more: Vec<_> = projects.iter().cloned().map(Some).filter(|it| !is_built(it)).collect();
        if !more.is_empty() {
            scripts.layers.push(more);
        }
        scripts.needed = projects.to_vec();
        scripts
    }

    /// These scripts with only the needed projects built, unless `project` is one of those.
    pub fn without(&self, project: &String) -> Option<Self> {
        let layers = vec![layer_of(&self.needed)];
        (!self.needed.contains(project)).then(|| Self { layers, ..self.clone() })
    }

    /// The same projects, as another policy builds and starts them.
    pub fn under(&self, policy: &Policy) -> Self {
        let policy = Arc::new(policy.clone());
        Self { seeding: policy.clone(), policy, ..self.clone() }
    }

    pub fn with_seeds_of(&self, other: &Self) -> Self {
        Self { seeding: other.seeding.clone(), ..self.clone() }
    }

    pub fn env(&self) -> &BTreeMap<String, String> {
        &self.policy.env
    }

    fn started(&self) -> Option<&str> {
        if let [only] = &self.needed[..] { Some(only) } else { None }
    }

    /// Each layer by itself.
    pub fn layers(&self) -> impl Iterator<Item = Self> {
        self.layers.iter().map(|layer| Self { layers: vec![layer.clone()], ..self.clone() })
    }

    pub fn builds(&self) -> Vec<Script<'_>> {
        let build = |project: Option<&str>| match project {
            Some(name) => self.policy.projects.get(name)?.build.as_deref(),
            None => self.policy.build.as_deref(),
        };
        let owners = self.layers.iter().flatten().map(Option::as_deref);
        owners.filter_map(|project| Script::of(project, build(project)?)).collect()
    }

    /// The same for any scripts that build alike.
    pub fn build_key(&self) -> String {
        let builds = Vec::from_iter(self.builds().iter().map(|it| it.bash));
        json!([builds, self.env()]).to_string()
    }

    pub fn setups(&self) -> Vec<Script<'_>> {
        let own = self.policy.setup.as_deref().and_then(|bash| Script::of(None, bash));
        let of_project = self.started().and_then(|name| {
            Script::of(Some(name), self.policy.projects.get(name)?.setup.as_deref()?)
        });
        own.into_iter().chain(of_project).collect()
    }

    /// The policy's own, and then that of the project which is started.
    pub fn seeds(&self) -> Vec<Script<'_>> {
        let own = self.seeding.seed.as_deref().and_then(|bash| Script::of(None, bash));
        let of_project = self.started().and_then(|name| {
            Script::of(Some(name), self.seeding.projects.get(name)?.seed.as_deref()?)
        });
        own.into_iter().chain(of_project).collect()
    }

    pub fn all(&self) -> Vec<Script<'_>> {
        [self.builds(), self.setups(), self.seeds()].concat()
    }
}

/// The policy's own script, and then each project's.
fn layer_of(projects: &[String]) -> Vec<Owner> {
    [None].into_iter().chain(projects.iter().cloned().map(Some)).collect()
}

impl<'a> Script<'a> {
    /// `None` if it is blank.
    pub fn of(project: Option<&'a str>, bash: &'a str) -> Option<Self> {
        (!bash.trim().is_empty()).then_some(Self { project, bash })
    }
}

/// The scripts as one text, for a person to read.
pub fn joined(scripts: &[Script<'_>]) -> String {
    let text = |script: &Script<'_>| match script.project {
        Some(name) => format!("# project {name}\n{}", script.bash),
        None => script.bash.to_owned(),
    };
    scripts.iter().map(text).collect::<Vec<_>>().join("\n")
}
