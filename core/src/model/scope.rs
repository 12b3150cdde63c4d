//! The part of a repository that one verification was about.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::model::paths::Patterns;
use crate::model::policy::Policy;

/// Past either of these, folders take the place of their files.
const MAX_PATHS: usize = 20;
const MAX_BYTES: usize = 1500;
/// The pattern that matches every path.
pub const EVERYTHING: &str = "**";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The projects that the change selected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<String>,
    /// Patterns that cover the change, for a check that is kept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// A hash of what the change's paths selected, kept checks included. Empty if that is nothing.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

impl Scope {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The paths, besides the selected projects' own, on which a later change could break what was
    /// verified. With no projects, a repository is all one.
    pub fn guarded_paths(&self, policy: &Policy) -> Result<Vec<String>> {
        // Neither everything nor a project includes a file that the policy skips.
        let skip = Patterns::new(&policy.skip)?;
        let paths = self.paths.iter().cloned();
        if policy.projects.is_empty() {
            let skipped = paths.filter(|path| skip.matches(path));
            return Ok([EVERYTHING.into()].into_iter().chain(skipped).collect());
        }
        let projects = self.projects.iter().filter_map(|name| policy.projects.get(name));
        let of_projects = Vec::from_iter(projects.flat_map(|project| project.paths.clone()));
        let of_projects = Patterns::new(&of_projects)?;
        Ok(paths.filter(|path| skip.matches(path) || !of_projects.matches(path)).collect())
    }
}

/// A short list of patterns that matches a change, less its files in `skip` and in `.proofrun`.
pub fn covering(changed: &[String], skip: &[String]) -> Result<Vec<String>> {
    let skip = Patterns::new(skip)?;
    let mut paths: Vec<_> =
        changed.iter().filter(|path| !Path::new(path).starts_with(".proofrun")).collect();
    if !paths.iter().all(|path| skip.matches(path)) {
        paths.retain(|path| !skip.matches(path));
    }
    let deepest = paths.iter().map(|path| path.split('/').count()).max().unwrap_or(1);
    for depth in (1..=deepest).rev() {
        let pattern = |path: &&String| match path.match_indices('/').nth(depth - 1) {
            Some((end, _)) => format!("{}/**", literal(&path[..end])),
            None => literal(path),
        };
        let patterns: BTreeSet<_> = paths.iter().map(pattern).collect();
        let bytes: usize = patterns.iter().map(String::len).sum();
        if patterns.len() <= MAX_PATHS && bytes <= MAX_BYTES {
            return Ok(patterns.into_iter().collect());
        }
    }
    Ok(vec![EVERYTHING.into()])
}

/// A pattern that matches this path, whatever characters it has.
fn literal(path: &str) -> String {
    let escaped = globset::escape(&path.replace('\\', r"\\"));
    if escaped.starts_with('!') { format!(r"\{escaped}") } else { escaped }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_patterns_cover_any_change_and_stay_few() {
        let odd = ["app/[id].tsx", "!x", r"a\b", "{a,b}", "*"].map(str::to_owned).to_vec();
        let many = |folder: &str| (0..99).map(|it| format!("{folder}{it}")).collect::<Vec<_>>();
        for changed in [odd, many("api/v1/"), many("")] {
            let patterns = covering(&changed, &[]).unwrap();
            let compiled = Patterns::new(&patterns).unwrap();
            assert!(patterns.len() <= MAX_PATHS && changed.iter().all(|it| compiled.matches(it)));
        }
        assert_eq!(covering(&many("api/v1/"), &[]).unwrap(), ["api/v1/**"]);
    }
}
