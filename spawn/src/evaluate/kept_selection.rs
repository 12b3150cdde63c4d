//! The files of kept checks that a change selects, and those that it would break.

use proofrun_core::git::kept::{KeptFile, kept_in};
use proofrun_core::model::Sha;
use proofrun_core::model::kept::{KeptChecks, is_kept_file};
use proofrun_core::model::policy::{Policy, PolicyCheck};
use proofrun_core::model::project::Touched;
use proofrun_core::model::scope::EVERYTHING;
use proofrun_core::model::suite::{Origin, Suite};
use proofrun_core::{Error, Result};

use super::diff::Diff;

#[derive(Default)]
pub struct KeptSelection {
    /// The default branch's files.
    pub kept: Vec<Suite>,
    /// The files that the change adds or edits.
    pub own: Vec<Suite>,
    /// The id of each one's content.
    pub objects: Vec<String>,
    /// Why a file would not load after this change.
    pub broken: Option<Error>,
}

impl KeptSelection {
    /// Adds the default branch's files that guard this change, or that [`Self::add_edited`] has found
    /// a version of. What is broken there does not stop the change that mends it.
    pub fn add_trusted(
        &mut self,
        diff: &Diff,
        trusted: &Sha,
        [policy, own_policy]: [&Policy; 2],
        touched: &mut Touched<'_>,
    ) -> Result<()> {
        let edited = edited_files(diff);
        let files = match kept_in(&diff.git, trusted, |_| true)? {
            Err(_) if !edited.is_empty() => Vec::new(),
            files => files?,
        };
        let software =
            if files.is_empty() { Vec::new() } else { policy.software_among(&diff.paths)? };
        let mut in_software = Touched::by(&software).with_submodules(&diff.submodules);
        let on_default_branch = |error: Error| Error {
            message: format!("on the default branch, {}", error.message),
            ..error
        };
        for KeptFile { path, object, content } in files {
            let is_edited = edited.contains(&path.as_str());
            let file = match content {
                Ok(file) => file,
                Err(_) if is_edited => continue,
                Err(error) => return Err(on_default_branch(error)),
            };
            let afterwards =
                own_policy.check_projects_of(&file, &path).err().filter(|_| !is_edited);
            if policy.check_projects_of(&file, &path).is_err() {
                match afterwards {
                    Some(error) => return Err(on_default_branch(error)),
                    None => continue,
                }
            }
            self.broken = self.broken.take().or(afterwards);
            let checks = if self.own.iter().any(|own| own.origin == Origin::Kept(path.clone())) {
                // All of the change's own version is run, and only this one shows what was stale.
                file.checks.iter().map(PolicyCheck::claim).collect()
            } else if guards(&file, policy, touched, &mut in_software)? {
                touched.checks(&file.checks)?
            } else {
                continue;
            };
            if !checks.is_empty() {
                self.kept.push(file.suite(&path, checks));
                self.objects.push(object);
            }
        }
        Ok(())
    }

    /// Adds the files that the change adds or edits, with all their checks.
    pub fn add_edited(&mut self, diff: &Diff, own_policy: &Policy) -> Result<()> {
        let edited = edited_files(diff);
        if edited.is_empty() {
            return Ok(());
        }
        let files = match kept_in(&diff.git, &diff.tree, |path| edited.contains(&path))? {
            Ok(files) => files,
            Err(error) => {
                self.broken = Some(error);
                return Ok(());
            }
        };
        for KeptFile { path, object, content } in files {
            match content.and_then(|file| own_policy.check_projects_of(&file, &path).map(|()| file))
            {
                Ok(file) => {
                    let checks = file.checks.iter().map(PolicyCheck::claim).collect();
                    self.own.push(file.suite(&path, checks));
                    self.objects.push(object);
                }
                Err(error) => self.broken = self.broken.take().or(Some(error)),
            }
        }
        Ok(())
    }
}

/// A file guards what the policy skips only by naming it, and not as part of everything or of a project.
fn guards(
    file: &KeptChecks,
    policy: &Policy,
    touched: &mut Touched<'_>,
    in_software: &mut Touched<'_>,
) -> Result<bool> {
    for name in file.projects.iter().filter(|_| file.whole_projects) {
        if in_software.project(&policy.projects[name])? {
            return Ok(true);
        }
    }
    let (everything, named): (Vec<_>, Vec<_>) =
        file.paths.iter().cloned().partition(|pattern| pattern == EVERYTHING);
    Ok(in_software.any(&everything)? || touched.any(&named)?)
}

fn edited_files(diff: &Diff) -> Vec<&str> {
    diff.paths.iter().map(String::as_str).filter(|path| is_kept_file(path)).collect()
}
