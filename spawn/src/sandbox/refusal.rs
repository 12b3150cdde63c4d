//! What a run was refused, and the key that would allow it.
//!
//! A refused connection and a limit are known, because proofrun did the refusing. A hidden path is
//! simply absent, and the kernel reports no search for an absent file. So a path or a variable is
//! reported only if a failed command names it, the machine has it, and the run does not.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use proofrun_core::evidence::{Refusal, RefusalKind};
use proofrun_core::git::Git;
use rustix::fs::{Access, FileType};

use super::folders;
use super::process::Resource;
use super::store::Store;
use super::symptoms;

/// Of each kind, for one command.
const MAX_REFUSALS: usize = 3;
/// Every run has its own.
const NEVER_HIDDEN: [&str; 3] = ["/proc", "/sys", "/dev"];
/// What a shell exits with when it cannot find a program.
const NOT_FOUND: i32 = 127;
/// The same when it cannot execute one.
const NOT_EXECUTABLE: i32 = 126;

pub(super) fn of_limit(resource: Resource) -> Refusal {
    let what = match resource {
        Resource::Memory => "too little memory was left. Use less, or a larger machine",
        Resource::Processes => "it had too many processes and threads. Start fewer",
        Resource::Disk => "too little disk space was left. Write less, or free some",
        Resource::Inodes => "the disk had too few inodes left. Make fewer files, or remove some",
    };
    let sentence = format!("proofrun ended every process of the run because {what}.");
    Refusal { kind: RefusalKind::Limit, sentence }
}

/// What one run has, to compare with the machine.
pub(super) struct Surroundings<'a> {
    pub store: &'a Store,
    pub root: &'a OwnedFd,
    pub variables: &'a BTreeMap<String, String>,
    /// The real workspace, if the run has a checkout of it.
    pub workspace: Option<&'a Path>,
    /// What else it was given, if it has no namespaces.
    pub granted: &'a [PathBuf],
}

impl Surroundings<'_> {
    /// What a failed command named in its `output`, and does not have.
    pub fn missing(&self, exit: i32, output: &str) -> Vec<Refusal> {
        let mut paths: Vec<_> = paths_in(output).map(Path::to_owned).collect();
        if exit == NOT_FOUND {
            // The program may have been in a folder on `PATH` such as `.venv/bin`.
            paths.extend(self.store.machine.workspace_path());
        }
        let names = output.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let mut refusals = first_few(paths.iter().filter_map(|path| self.about_path(path)));
        refusals.extend(first_few(names.filter_map(|name| self.about_variable(name))));
        refusals.extend(self.about_missing_code(output));
        if self.store.image.is_none() {
            let denials = output.lines().filter(|line| symptoms::NOT_ROOT.is_shown_by(line));
            let denied = denials.flat_map(paths_in);
            refusals.extend(first_few(denied.filter_map(|path| self.about_new_file(path))));
        }
        refusals
    }

    /// Whether a failed command was denied what root would be allowed in a shell. That is anything
    /// but to execute a file which is not executable.
    pub fn denied_as_not_root(&self, exit: i32, output: &str) -> Option<Refusal> {
        if !rustix::process::geteuid().is_root() || exit == NOT_EXECUTABLE {
            return None;
        }
        let mut denials = output.lines().filter(|line| symptoms::NOT_ROOT.is_shown_by(line));
        // A shell names its script first, and the file that it was denied last.
        let is_about_execution = |line: &str| {
            let subject = line.rsplit_once(": line ").map_or(line, |(_, rest)| rest);
            paths_in(subject).last().is_some_and(|path| self.lacks_only_execution(path))
        };
        symptoms::NOT_ROOT.find(denials.find(|line| !is_about_execution(line))?, "")
    }

    /// Whether the run may do anything to a file but execute it.
    fn lacks_only_execution(&self, path: &Path) -> bool {
        let path = self.store.root.join(&self.store.checkout).join(path);
        let mode_of = |path: &Path| {
            let opened = folders::open_in_root(self.root, path).ok()?;
            Some(rustix::fs::fstat(opened).ok()?.st_mode)
        };
        let is_plain = |mode| FileType::from_raw_mode(mode).is_file() && mode & 0o700 == 0o600;
        mode_of(&path).is_some_and(is_plain)
            && path.parent().and_then(mode_of).is_some_and(|mode| mode & 0o700 == 0o700)
    }

    /// An interpreter names the module that it lacks, and not where it looked. But it does name the
    /// program: by its path in a trace, or by its name at the start of the line.
    fn about_missing_code(&self, output: &str) -> Option<Refusal> {
        let line = output.lines().find(|line| symptoms::is_about_missing_code(line))?;
        let name = line.split(':').next()?;
        let on_path = std::env::split_paths(self.variables.get("PATH")?).map(|bin| bin.join(name));
        let named = paths_in(output).map(Path::to_owned).chain(on_path);
        named.filter(|path| path.is_absolute()).find_map(|program| {
            let real = program.canonicalize().ok()?;
            let folder = self.store.machine.hidden_source(&real)?.display();
            let sentence = format!(
                "The sandbox shows the program {}, but hides the rest of {folder}. To allow it, \
                 add {folder} to `sandbox.read` in the policy.",
                program.display()
            );
            Some(Refusal { kind: RefusalKind::HiddenPath, sentence })
        })
    }

    /// A run with no namespaces cannot make a file in a folder of the machine's, such as `/var/lock`.
    fn about_new_file(&self, path: &Path) -> Option<Refusal> {
        let folder = path.parent().filter(|_| path.is_absolute() && !path.exists())?;
        let real = folder.canonicalize().ok()?;
        rustix::fs::access(&real, Access::WRITE_OK).ok()?;
        if self.granted.iter().any(|it| real.starts_with(it)) {
            return None;
        }
        let sentence = format!(
            "The sandbox lets no run write to {}. To allow it, add that to `sandbox.write` in the \
             policy.",
            folder.display()
        );
        Some(Refusal { kind: RefusalKind::HiddenPath, sentence })
    }

    fn about_variable(&self, name: &str) -> Option<Refusal> {
        let is_name = name.len() > 2 && name.contains('_') && !name.starts_with("PROOFRUN_");
        if !is_name || self.variables.contains_key(name) || !self.store.machine.could_pass(name) {
            return None;
        }
        let sentence = format!(
            "The sandbox withholds ${name}. To pass it, add it to `sandbox.env` in the policy."
        );
        Some(Refusal { kind: RefusalKind::WithheldVariable, sentence })
    }

    fn about_path(&self, path: &Path) -> Option<Refusal> {
        let checkout = self.store.root.join(&self.store.checkout);
        let in_workspace = self.workspace.and_then(|workspace| path.strip_prefix(workspace).ok());
        if let Some(part) = in_workspace.or(path.strip_prefix(&checkout).ok()) {
            return self.about_ignored(part, &checkout);
        }
        if path.is_relative() {
            return self.about_ignored(path, &checkout);
        }
        let real = path.canonicalize().ok()?;
        let is_under = |folder: &Path| real.starts_with(folder);
        let run_has_it = match self.store.image {
            Some(_) => folders::open_in_root(self.root, path).is_ok(),
            None => self.granted.iter().any(|it| is_under(it)),
        };
        if run_has_it || NEVER_HIDDEN.iter().any(|it| is_under(Path::new(it))) {
            return None;
        }
        // The run has whatever the machine shows, unless it removed that itself.
        if self.store.machine.shows(&real) || real.parent().is_none() {
            return None;
        }
        let key = match real.file_name() {
            Some(name) if name == "docker.sock" => "set `sandbox.docker`".into(),
            _ if real.is_file() || real.is_dir() => {
                format!("add {} to `sandbox.read`", path.display())
            }
            _ => format!("add {} to `sandbox.write`", path.display()),
        };
        let path = path.display();
        let sentence = format!("The sandbox hides {path}. To allow it, {key} in the policy.");
        Some(Refusal { kind: RefusalKind::HiddenPath, sentence })
    }

    /// The hint for a path that git ignores, which the workspace has and a clean checkout lacks.
    fn about_ignored(&self, part: &Path, checkout: &Path) -> Option<Refusal> {
        let workspace = self.workspace?;
        let part: PathBuf = folders::names(part).ok()?.into_iter().collect();
        workspace.join(&part).symlink_metadata().ok()?;
        let is_absent = |it: &&Path| folders::open_in_root(self.root, &checkout.join(it)).is_err();
        let absent = part.ancestors().take_while(is_absent).last()?;
        Git::at(workspace).text(&["check-ignore", "--", absent.to_str()?]).ok()?;
        let sentence = format!(
            "The workspace has {0}, which git ignores, so a clean checkout lacks it. Make it in the policy's `build`.",
            absent.display()
        );
        Some(Refusal { kind: RefusalKind::Hint, sentence })
    }
}

/// The words of a command's output that look like paths.
pub(super) fn paths_in(output: &str) -> impl Iterator<Item = &Path> {
    let words = output.split(|c: char| c.is_whitespace() || "'\"`‘’():,=[]<>".contains(c));
    words.filter(|word| word.contains('/') && !word.starts_with("//")).map(Path::new)
}

fn first_few(all: impl Iterator<Item = Refusal>) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for refusal in all {
        if !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
        if refusals.len() == MAX_REFUSALS {
            break;
        }
    }
    refusals
}
