//! `.proofrun/checks/NAME.yml`: checks that an agent proved once, and that guard later changes.

use std::path::Path;

use serde::Deserialize;

use crate::model::paths::Patterns;
use crate::model::project::PolicyCheck;
use crate::model::suite::{Origin, Suite};
use crate::model::verdict::{Check, Preparation, VerdictFile};
use crate::model::yaml_text::{entry, list, scalar};
use crate::model::{text, yaml};
use crate::{Error, Result};

pub const FOLDER: &str = ".proofrun/checks";
pub const MAX_FILES: usize = 1000;
pub const MAX_BYTES: usize = 64 * 1024;
pub const MAX_TOTAL_BYTES: usize = 8 * 1024 * 1024;
pub const MAX_CHECKS: usize = 200;

/// One file. Its checks run in order, in one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeptChecks {
    #[serde(deserialize_with = "yaml::or_default")]
    pub paths: Vec<String>,
    /// The policy's projects that are built first. If there is only one, it is started too.
    #[serde(deserialize_with = "yaml::or_default")]
    pub projects: Vec<String>,
    /// The checks also run on each change that selects one of `projects`, wherever that has moved.
    #[serde(rename = "whole-projects", deserialize_with = "yaml::or_default")]
    pub whole_projects: bool,
    #[serde(deserialize_with = "yaml::or_default")]
    pub build: String,
    #[serde(deserialize_with = "yaml::or_default")]
    pub setup: String,
    #[serde(deserialize_with = "yaml::or_default")]
    pub seed: String,
    #[serde(deserialize_with = "yaml::or_default")]
    pub files: Vec<VerdictFile>,
    #[serde(deserialize_with = "yaml::or_default")]
    pub checks: Vec<PolicyCheck>,
}

/// Whether a path is in the folder, and is not a README or a hidden file there.
pub fn is_kept_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    Path::new(path).starts_with(FOLDER) && !name.starts_with('.') && !name.ends_with(".md")
}

impl KeptChecks {
    pub fn parse(bytes: &[u8], path: &str) -> Result<Self> {
        text::within(MAX_BYTES, bytes.len(), path)?;
        let kept: Option<Self> = yaml::parse(&text::decode(bytes, path)?, path)?;
        let kept = kept.unwrap_or_default();
        let named = |error: Error| Error { message: format!("{path}: {}", error.message), ..error };
        kept.validate().map_err(named)?;
        Ok(kept)
    }

    /// Some of the checks of the file at `path`, with what they run after.
    pub fn suite(&self, path: &str, checks: Vec<Check>) -> Suite {
        let Self { projects, build, setup, seed, files, .. } = self.clone();
        let preparation = Preparation { build, setup, seed, files };
        Suite {
            origin: Origin::Kept(path.into()),
            projects,
            preparation,
            checks,
            ..Suite::default()
        }
    }

    fn validate(&self) -> Result<()> {
        if self.checks.is_empty() {
            return Err(Error::input("there are no `checks`", "add one, or remove the file"));
        }
        if self.checks.len() > MAX_CHECKS {
            let message = format!("there are more than {MAX_CHECKS} checks");
            return Err(Error::input(message, "split the file"));
        }
        if self.paths.is_empty() && (self.projects.is_empty() || !self.whole_projects) {
            let help = "list the files that its checks guard, or `\"**\"` for every change";
            return Err(Error::input("there are no `paths`", help));
        }
        Patterns::check_can_match("paths", &self.paths)?;
        for check in &self.checks {
            check.validate()?;
        }
        for file in &self.files {
            if let Some(why) = file.problem(&self.files) {
                return Err(Error::input(format!("the file {:?} {why}", file.path), "rename it"));
            }
        }
        Ok(())
    }

    /// The file's text. A check's own `paths` and `timeout` are a person's to add.
    pub fn to_yaml(&self) -> String {
        let mut yaml = String::new();
        if !self.paths.is_empty() {
            yaml += "paths:\n";
        }
        for path in &self.paths {
            yaml += &format!("  - {}\n", scalar(path));
        }
        if !self.projects.is_empty() {
            yaml += &format!("projects: {}\n", list(&self.projects));
        }
        if self.whole_projects {
            yaml += "whole-projects: true\n";
        }
        for (key, script) in [("build", &self.build), ("setup", &self.setup), ("seed", &self.seed)]
        {
            if !script.is_empty() {
                yaml += &entry(key, script, 0);
            }
        }
        if !self.files.is_empty() {
            yaml += "files:\n";
        }
        for VerdictFile { path, content } in &self.files {
            yaml += &format!("  - path: {}\n    {}", scalar(path), entry("content", content, 4));
        }
        yaml += "checks:\n";
        for PolicyCheck { name, run, expect, exit, same, within, .. } in &self.checks {
            yaml += &format!("  - name: {}\n    {}", scalar(name), entry("run", run, 4));
            if !expect.is_empty() {
                yaml += &format!("    expect: {}\n", list(expect));
            }
            if *exit != 0 {
                yaml += &format!("    exit: {exit}\n");
            }
            if *same {
                yaml += "    same: true\n";
            }
            if let Some(within) = within {
                yaml += &format!("    within: {within}\n");
            }
        }
        yaml
    }
}
