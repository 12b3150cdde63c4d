//! What the agent is told of the repository.

use proofrun_core::Result;
use proofrun_core::model::paths::Patterns;
use proofrun_core::model::policy;
use proofrun_core::model::text::{self, fenced};
use proofrun_core::secrets::redact;

use super::policy_file::PolicyFile;
use crate::evaluate::{Diff, describe_machine};
use crate::sandbox::RunContext;

/// The files in which a project says how it is built and started, the most telling first.
const GUIDES: [&str; 6] = [
    "{README,Readme,readme}*",
    "{Dockerfile*,Containerfile,*compose*.yml,*compose*.yaml}",
    "{Procfile,Makefile,Justfile,justfile,package.json,pyproject.toml,.gitignore}",
    "{.github/workflows/*,.circleci/config.yml,.gitlab-ci.yml,.travis.yml,Jenkinsfile}",
    "*/{Dockerfile*,*compose*.yml,*compose*.yaml}",
    "{CONTRIBUTING,DEVELOPMENT,INSTALL}*",
];
/// The most that is shown of one of them, and of all.
const MAX_GUIDE: usize = 8000;
const MAX_GUIDES: usize = 48_000;
/// A larger file is only named.
const MAX_READ: usize = 1024 * 1024;
const MAX_NAMES: usize = 6000;

/// `advice` is what the person gave as `--prompt`.
pub fn write(
    context: &RunContext,
    diff: &Diff,
    file: &PolicyFile,
    advice: Option<&str>,
) -> Result<String> {
    let root = diff.git.list(&["ls-tree", "-z", "--name-only", diff.tree.as_str()])?;
    let mut sections = vec![
        format!("Draft a policy for commit {}.", diff.head),
        format!("# The repository's root\n\n{}", names(&root)),
    ];
    sections.extend(guides(diff)?);
    sections.push(describe_machine(context, diff)?);
    if let Some(settings) = &file.text {
        sections.push(format!(
            "# The policy so far\n\nYour text is added after this, so repeat none of its keys.\n{}",
            fenced(settings)
        ));
    }
    if let Some(advice) = advice {
        sections.push(format!("# From the person who asked for it\n\n{}", fenced(advice)));
    }
    sections.push("# Your answer\n\nAnswer with one JSON object.".into());
    Ok(redact::text(&sections.join("\n\n")).into_owned())
}

/// A section for each guide that there is room for, and one that names the others.
fn guides(diff: &Diff) -> Result<Vec<String>> {
    let mut paths = diff.git.list(&["ls-tree", "-r", "-z", "--name-only", diff.tree.as_str()])?;
    paths.retain(|path| !path.starts_with(policy::FOLDER));
    let (mut sections, mut unshown, mut room) = (Vec::new(), Vec::new(), MAX_GUIDES);
    for pattern in GUIDES {
        let pattern = Patterns::new(&[pattern.to_owned()])?;
        for path in paths.iter().filter(|path| pattern.matches(path)) {
            let content = (room >= MAX_GUIDE).then(|| shown(diff, path)).flatten();
            match content {
                Some(content) => {
                    let section = format!("# {path:?}\n\n{}", fenced(&content));
                    room = room.saturating_sub(section.len());
                    sections.push(section);
                }
                None => unshown.push(path.clone()),
            }
        }
    }
    if !unshown.is_empty() {
        sections.push(format!("# More that may help\n\n{}", names(&unshown)));
    }
    Ok(sections)
}

/// `None` if it is too large, or is no text file. It is redacted before a cut could split a secret.
fn shown(diff: &Diff, path: &str) -> Option<String> {
    let bytes = diff.git.file(&diff.head, path, MAX_READ).ok()??;
    let content = text::decode(&bytes, path).ok()?;
    Some(text::shorten(&redact::text(&content), MAX_GUIDE).into_owned())
}

fn names(paths: &[String]) -> String {
    fenced(&text::shorten(&paths.join("\n"), MAX_NAMES))
}
