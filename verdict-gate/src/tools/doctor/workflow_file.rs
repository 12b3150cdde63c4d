//! The parts of a GitHub Actions workflow that `doctor` looks at.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Workflow {
    on: Option<Names>,
    pub permissions: Option<Permissions>,
    pub jobs: BTreeMap<String, Job>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Job {
    pub permissions: Option<Permissions>,
    needs: Option<Names>,
    #[serde(rename = "if")]
    condition: Option<Scalar>,
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    uses: Option<String>,
    with: Option<Inputs>,
}

type Inputs = BTreeMap<String, Option<Scalar>>;

/// One name, a list of names, or a map from names to their settings.
#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    List(Vec<String>),
    Map(BTreeMap<String, Value>),
}

/// A value that means the same with or without quotes.
#[derive(Deserialize)]
#[serde(untagged)]
enum Scalar {
    Bool(bool),
    Number(f64),
    Text(String),
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Permissions {
    All(Access),
    Scopes(BTreeMap<String, Access>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    None,
    #[serde(alias = "read-all")]
    Read,
    #[serde(alias = "write-all")]
    Write,
}

/// A step that has `uses: SOURCE/FOLDER@REFERENCE`. A local action's source is `.`.
pub struct Action<'a> {
    pub source: String,
    pub folder: &'a str,
    pub reference: Option<&'a str>,
    inputs: Option<&'a Inputs>,
}

impl Workflow {
    pub fn runs_on(&self, event: &str) -> bool {
        match &self.on {
            Some(Names::One(name)) => name == event,
            Some(Names::List(names)) => names.iter().any(|name| name == event),
            Some(Names::Map(names)) => names.contains_key(event),
            None => false,
        }
    }

    pub fn runs_on_closing(&self) -> bool {
        let Some(Names::Map(events)) = &self.on else { return false };
        events.get("pull_request").is_some_and(|event| match &event["types"] {
            Value::Array(types) => types.iter().any(|it| it == "closed"),
            one => one == "closed",
        })
    }
}

impl Job {
    pub fn actions(&self) -> Vec<Action<'_>> {
        self.steps.iter().filter_map(Step::action).collect()
    }

    pub fn is_skipped_after_a_failure(&self) -> bool {
        let condition = self.condition();
        self.needs.is_some()
            && !condition.contains("always()")
            && !condition.contains("!cancelled()")
    }

    pub fn is_skipped_on_closing(&self) -> bool {
        self.condition().contains("!= 'closed'")
    }

    fn condition(&self) -> String {
        self.condition.as_ref().map(Scalar::text).unwrap_or_default()
    }
}

impl Step {
    fn action(&self) -> Option<Action<'_>> {
        let uses = self.uses.as_deref().filter(|uses| !uses.starts_with("docker://"))?;
        let (path, reference) = uses.split_once('@').map_or((uses, None), |(p, r)| (p, Some(r)));
        let slash = path.match_indices('/').nth(usize::from(!path.starts_with("./")));
        let (source, folder) = path.split_at(slash.map_or(path.len(), |(at, _)| at));
        let (source, folder) = (source.to_lowercase(), folder.trim_matches('/'));
        Some(Action { source, folder, reference, inputs: self.with.as_ref() })
    }
}

impl Action<'_> {
    pub fn has_input(&self, name: &str, value: &str) -> bool {
        let given = self.inputs.and_then(|inputs| inputs.get(name)?.as_ref());
        given.is_some_and(|given| given.text().eq_ignore_ascii_case(value))
    }
}

impl Scalar {
    fn text(&self) -> String {
        match self {
            Self::Bool(value) => value.to_string(),
            Self::Number(value) => value.to_string(),
            Self::Text(value) => value.clone(),
        }
    }
}

impl Permissions {
    pub fn access(&self, scope: &str) -> Access {
        match self {
            Self::All(access) => *access,
            Self::Scopes(scopes) => scopes.get(scope).copied().unwrap_or(Access::None),
        }
    }

    pub fn can_write(&self) -> bool {
        match self {
            Self::All(access) => *access == Access::Write,
            Self::Scopes(scopes) => scopes.values().any(|access| *access == Access::Write),
        }
    }
}

impl Access {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}
