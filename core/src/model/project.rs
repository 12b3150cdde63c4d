//! The policy's checks and projects, and which of them a change selects.

use std::collections::HashMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use crate::model::factor::Factor;
use crate::model::paths::Patterns;
use crate::model::verdict::Check;
use crate::model::yaml;
use crate::{Error, Result};

pub const MAX_PROJECTS: usize = 200;
const MAX_NAME: usize = 63;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyCheck {
    pub name: String,
    /// One bash command, run from the checkout's root.
    pub run: String,
    /// Texts that it must print.
    #[serde(default)]
    #[schemars(extend("items" = {"type": ["string", "number", "boolean"]}))]
    pub expect: Vec<String>,
    /// The status that it must exit with.
    #[serde(default)]
    pub exit: u8,
    /// Makes it a comparison: in place of `expect`, it must exit, print and save what the base does.
    #[serde(default)]
    pub same: bool,
    /// For a comparison, how many times the base's processor time and memory the head may take.
    #[serde(default)]
    #[schemars(with = "Option<f64>")]
    pub within: Option<Factor>,
    /// If any are given, it runs only on a change to one of these paths.
    #[serde(default, deserialize_with = "yaml::or_default")]
    pub paths: Vec<String>,
    /// How long it may take, such as `30s` or `2m`. It fails if it takes longer.
    #[serde(default, deserialize_with = "timeout")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
}

/// A part of a repository that is built and run only for a change that touches it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    /// Its own files, and the shared files that it depends on.
    pub paths: Vec<String>,
    /// Bash that installs and compiles it, after the policy's own `build`.
    pub build: Option<String>,
    /// Bash that starts it, after the policy's own `setup`.
    pub setup: Option<String>,
    /// Bash that adds its data to $PROOFRUN_DATA on the base, after its `setup` and the policy's own `seed`.
    pub seed: Option<String>,
    /// Checks that run once it has started.
    #[serde(default, deserialize_with = "yaml::or_default")]
    pub checks: Vec<PolicyCheck>,
    /// The files that say what is right for it. A change to one selects it.
    #[serde(default, deserialize_with = "yaml::or_default")]
    pub contract: Vec<String>,
}

fn timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let Some(text) = Option::<String>::deserialize(deserializer)? else { return Ok(None) };
    match humantime::parse_duration(&text.to_lowercase()) {
        Ok(time) if !time.is_zero() && time <= MAX_TIMEOUT => Ok(Some(time)),
        _ => Err(D::Error::custom(format!(
            "`timeout` is {text:?}, but it needs a time of up to 24h with its unit, like 30s or 2m"
        ))),
    }
}

impl PolicyCheck {
    /// The check, as a claim that it passes.
    pub fn claim(&self) -> Check {
        let Self { exit, same, within, timeout, .. } = *self;
        Check { exit, same, within, timeout, ..Check::passing(&self.name, &self.run, &self.expect) }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let Self { name, run, expect, .. } = self;
        if [name, run].into_iter().chain(expect).any(|text| text.trim().is_empty()) {
            let message = format!("check {name:?} has a blank `name`, `run` or `expect`");
            return Err(Error::input(message, "fill it in"));
        }
        if let Some(why) = self.claim().comparison_problem() {
            let help = "give a comparison `same: true`, and put any `expect` in a check of its own";
            return Err(Error::input(format!("check {name:?} {why}"), help));
        }
        Patterns::check_can_match("paths", &self.paths)
    }
}

impl Project {
    pub(super) fn validate(&self, name: &str) -> Result<()> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_./@".contains(c);
        if name.is_empty() || name.len() > MAX_NAME || !name.chars().all(is_allowed) {
            return Err(Error::input(
                format!("{name:?} is not a valid name for a project"),
                format!("use up to {MAX_NAME} letters, digits and `-_./@`, like `web`"),
            ));
        }
        if self.paths.is_empty() {
            return Err(Error::input(
                format!("project `{name}` has no `paths`, so no change would select it"),
                "list its files, like `paths: [apps/web]`",
            ));
        }
        Patterns::check_can_match("paths", &self.paths)?;
        Patterns::check_can_match("contract", &self.contract)
    }
}

/// Tells which patterns a change touches. A large repository has hundreds, so a pattern is compiled
/// only if a changed path starts as it does, and only once.
pub struct Touched<'a> {
    changed: &'a [String],
    submodules: &'a [String],
    known: HashMap<String, bool>,
}

impl<'a> Touched<'a> {
    pub fn by(changed: &'a [String]) -> Self {
        Self { changed, submodules: &[], known: HashMap::new() }
    }

    /// These changed paths are submodules, in which any file may have changed.
    pub fn with_submodules(self, submodules: &'a [String]) -> Self {
        Self { submodules, ..self }
    }

    pub fn any(&mut self, patterns: &[String]) -> Result<bool> {
        for pattern in patterns {
            if !self.known.contains_key(pattern) {
                self.known.insert(pattern.clone(), self.matches(pattern)?);
            }
            if self.known[pattern] {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn project(&mut self, project: &Project) -> Result<bool> {
        Ok(self.any(&project.paths)? || self.any(&project.contract)?)
    }

    /// The checks that have no `paths`, and those whose `paths` are touched.
    pub fn checks(&mut self, checks: &[PolicyCheck]) -> Result<Vec<Check>> {
        let mut selected = Vec::new();
        for check in checks {
            if check.paths.is_empty() || self.any(&check.paths)? {
                selected.push(check.claim());
            }
        }
        Ok(selected)
    }

    fn matches(&self, pattern: &str) -> Result<bool> {
        if self.changed.iter().any(|path| Patterns::lies_inside(pattern, path))
            || self.submodules.iter().any(|path| Patterns::may_match_inside(pattern, path))
        {
            return Ok(true);
        }
        let glob = Patterns::trimmed(pattern);
        let literal = glob.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
        let mut alike = self.changed.iter().filter(|path| path.starts_with(literal)).peekable();
        if alike.peek().is_none() {
            return Ok(false);
        }
        let patterns = Patterns::new(&[pattern.to_owned()])?;
        Ok(alike.any(|path| patterns.matches(path)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_agrees_with_compiling_every_pattern() {
        let patterns = [
            "api",
            "api/",
            "./api",
            "/api/**",
            "api/*.py",
            "**/*.py",
            "a{pi,pp}/**",
            "ap?/x.py",
            "app/[[]id[]].tsx",
            "api/x.py",
            "ap",
            r"\api/**",
            "api/**/x.py",
        ];
        let paths = ["api/x.py", "api/v1/x.py", "api", "apiary/x.py", "app/[id].tsx", "x.py"];
        for pattern in patterns.map(|it| [it.to_owned()]) {
            for path in paths.map(|it| [it.to_owned()]) {
                let expected = Patterns::new(&pattern).unwrap().matches(&path[0])
                    || Patterns::lies_inside(&pattern[0], &path[0]);
                assert_eq!(Touched::by(&path).any(&pattern), Ok(expected), "{pattern:?} {path:?}");
            }
        }
    }
}
