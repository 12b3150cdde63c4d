//! Gathering every tool's allowed settings from this machine's variables and files.
//!
//! Without namespaces, a new file cannot take an old one's place. An old file that holds anything
//! besides its allowed settings is then made unreadable, and the settings are written in `HOME`.
//! Maven refuses to start if that happens to its own `conf/settings.xml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::file::{self, Selection};
use super::filter::{Filter, Named};
use super::formats;
use super::sources::Sources;
use super::tools::{GRADLE_HOME, GRADLE_SCRIPT, TOOLS, Tool};
use crate::sandbox::folders::children;

/// What a run gets. Nothing here holds a login.
#[derive(Debug, Default)]
pub struct Settings {
    /// The content of each file, by its path from `HOME`.
    pub files: BTreeMap<PathBuf, String>,
    pub variables: BTreeMap<String, String>,
    pub named: Named,
    /// The machine's own files, by their real paths, which a run may not read even in a folder that
    /// it is shown. Each has the content that can take its place, if any is allowed.
    pub withheld: BTreeMap<PathBuf, Option<String>>,
    /// A sentence for each file or setting that had to be left out.
    pub warnings: BTreeSet<String>,
}

impl Settings {
    pub fn read(sources: Sources<'_>) -> Self {
        let mut settings = Self::default();
        // The places that these files name, and the warnings about them, are thrown away.
        let mut untrusted = Filter::new(sources);
        for tool in TOOLS {
            for path in tool.files_in(sources.others) {
                settings.withhold(sources, &mut untrusted, tool, &path);
            }
        }
        for (_, path) in sources.others.iter().flat_map(|prefix| gradle_scripts(prefix)) {
            settings.withhold(sources, &mut untrusted, &GRADLE_SCRIPT, &path);
        }
        let mut filter = Filter::new(sources);
        settings.add_gradle_scripts(sources, &mut filter);
        for tool in TOOLS {
            for (name, value) in sources.env {
                if let Some(value) = filter.variable(tool, name, value) {
                    settings.variables.insert(name.clone(), value);
                }
            }
            settings.add_files(sources, &mut filter, tool);
        }
        Self { named: filter.named, warnings: filter.warnings, ..settings }
    }

    /// Withholds a tool's files, and merges their settings into its file in the run's home folder.
    fn add_files(&mut self, sources: Sources<'_>, filter: &mut Filter<'_>, tool: &Tool) {
        let mut merged = Value::Null;
        for path in tool.files_in(sources.installations) {
            // Otherwise the run finds these settings where they are.
            if let Some(file) = self.withhold(sources, filter, tool, &path)
                && !sources.can_replace
                && file.may_hold_login
            {
                formats::merge(&mut merged, file.allowed);
            }
        }
        for path in tool.files.iter().filter_map(|alternatives| sources.locate(alternatives)) {
            if let Some(file) = self.withhold(sources, filter, tool, &path) {
                formats::merge(&mut merged, file.allowed);
            }
        }
        if let Some(content) = formats::write(tool.format, &merged)
            && let Some(name) = tool.file_in_home()
        {
            self.files.insert(name.into(), content);
        }
    }

    /// The same for Gradle's init scripts, which cannot be merged and so keep their own names.
    fn add_gradle_scripts(&mut self, sources: Sources<'_>, filter: &mut Filter<'_>) {
        let installed = sources.installations.iter().map(|prefix| (prefix.clone(), false));
        let own = sources.locate(GRADLE_HOME).map(|folder| (folder, true));
        for (folder, is_own) in installed.chain(own) {
            for (name, path) in gradle_scripts(&folder) {
                if let Some(file) = self.withhold(sources, filter, &GRADLE_SCRIPT, &path)
                    && (is_own || !sources.can_replace && file.may_hold_login)
                    && let Some(script) = formats::write(GRADLE_SCRIPT.format, &file.allowed)
                {
                    self.files.insert(Path::new(".gradle").join(name), script);
                }
            }
        }
    }

    /// Keeps runs from reading a file, and returns what is allowed of it, if anything is.
    fn withhold(
        &mut self,
        sources: Sources<'_>,
        filter: &mut Filter<'_>,
        tool: &Tool,
        path: &Path,
    ) -> Option<Selection> {
        if path.is_relative() || !path.is_file() || sources.in_repository(path) {
            return None;
        }
        let mut allow = |key: &[String], value: &str| filter.key(tool, path, key, value);
        let file = match file::select(path, tool.format, &mut allow) {
            Ok(file) => file,
            Err(fault) => {
                filter.warn(&format!("{} {fault}", path.display()));
                Selection { allowed: Value::Null, may_hold_login: true }
            }
        };
        if sources.can_replace || file.may_hold_login {
            let replacement = formats::write(tool.format, &file.allowed);
            self.withheld.insert(path.canonicalize().ok()?, replacement);
        }
        (!file.allowed.is_null()).then_some(file)
    }
}

/// Where a folder of Gradle's may have init scripts, each as its path from there and its whole path.
fn gradle_scripts(folder: &Path) -> Vec<(PathBuf, PathBuf)> {
    let is_script = |path: &PathBuf| {
        [".gradle", ".gradle.kts"].iter().any(|end| path.to_string_lossy().ends_with(end))
    };
    let single = ["init.gradle", "init.gradle.kts"].map(|name| folder.join(name));
    let paths = single.into_iter().chain(children(&folder.join("init.d")).filter(is_script));
    paths.filter_map(|path| Some((path.strip_prefix(folder).ok()?.to_owned(), path))).collect()
}
