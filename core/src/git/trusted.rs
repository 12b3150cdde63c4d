//! Reading the policy and personas from where a change cannot edit them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Git;
use crate::model::persona::{self, Persona};
use crate::model::policy::{self, Policy};
use crate::model::sandbox_mode::SandboxMode;
use crate::model::{Sha, Slug};
use crate::os::files;
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trusted {
    /// The repository's root and the commit to read: the default branch's or, in a terminal, `--base`.
    pub commit: Option<(PathBuf, Sha)>,
    /// `--policy FILE`, which wins. Personas are looked for in `personas/` beside it first.
    pub policy_file: Option<PathBuf>,
}

impl Trusted {
    /// Reading the policy also makes this process redact what its `sandbox.env` passes.
    pub fn policy(&self) -> Result<Policy> {
        let policy = self.read_policy()?;
        crate::os::note_passed_variables(&policy);
        Ok(policy)
    }

    fn read_policy(&self) -> Result<Policy> {
        if let Some(file) = &self.policy_file {
            let bytes = files::read(file, policy::MAX_BYTES)?;
            return Policy::parse(&bytes, &file.display().to_string());
        }
        let Some((root, commit)) = &self.commit else { return Ok(Policy::default()) };
        policy_in(&Git::at(root), commit)
    }

    /// `None` if there is no such persona. `sandbox` is where its agent runs commands.
    pub fn find_persona(&self, name: &Slug, sandbox: SandboxMode) -> Result<Option<Persona>> {
        let parse = |bytes: Vec<u8>, file: &str| {
            let persona = Persona::parse(&bytes, file)?;
            persona.check_sandbox(sandbox, file)?;
            Ok(persona)
        };
        let beside = |file: &Path| file.with_file_name("personas").join(format!("{name}.md"));
        if let Some(file) = self.policy_file.as_deref().map(beside).filter(|file| file.exists()) {
            let bytes = files::read(&file, persona::MAX_BYTES)?;
            return parse(bytes, &file.display().to_string()).map(Some);
        }
        let Some((root, commit)) = &self.commit else { return Ok(None) };
        let path = Persona::path(name);
        let bytes = Git::at(root).file(commit, &path, persona::MAX_BYTES)?;
        bytes.map(|bytes| parse(bytes, &path)).transpose()
    }

    pub fn persona(&self, name: &Slug, sandbox: SandboxMode) -> Result<Persona> {
        self.find_persona(name, sandbox)?.ok_or_else(|| {
            Error::input(
                format!("there is no persona `{name}`"),
                format!("commit {} to the default branch", Persona::path(name)),
            )
        })
    }
}

/// The policy in a commit or tree.
pub fn policy_in(git: &Git, commit: &Sha) -> Result<Policy> {
    let file = git.file(commit, policy::PATH, policy::MAX_BYTES)?;
    let folder = format!("{}/", policy::FOLDER);
    Policy::load(file.as_deref(), || {
        git.list(&["ls-tree", "-z", "--name-only", commit.as_str(), &folder])
    })
}
