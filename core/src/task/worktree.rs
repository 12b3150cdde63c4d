//! A task's worktree. It holds files that the writer has written, so git is always told where the
//! real git folder is, and never runs a program from the worktree.
//!
//! A filter may be a script that the writer has edited. So a new or edited file with any filter but
//! LFS or git-crypt is an error.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::marker::{self, Marker, Stage};
use super::unused_name;
use crate::cli::log;
use crate::git::Git;
use crate::model::task::Task;
use crate::model::{Sha, text};
use crate::os::files;
use crate::{Error, Result};

/// The filters that may run. Any other may be a script in the worktree.
const INSTALLED_FILTERS: [&str; 2] = ["lfs", "git-crypt"];

#[derive(Clone)]
pub struct Worktree {
    pub folder: PathBuf,
    pub(super) git_dir: PathBuf,
    pub(super) slug: String,
    pub(super) marker: Marker,
}

pub struct Head {
    pub commit: Sha,
    pub tree: Sha,
    /// The ref that is checked out, or `HEAD`.
    pub name: String,
}

impl Worktree {
    /// Every worktree of the repository that belongs to a task.
    fn all(repository: &Git) -> impl Iterator<Item = Self> {
        marker::git_dirs(repository).into_iter().filter_map(|git_dir| {
            let marker = Marker::read(&git_dir).ok()??;
            let slug = marker.agent.file_name()?.to_string_lossy().into_owned();
            Some(Self { folder: marker.worktree.clone(), git_dir, slug, marker })
        })
    }

    /// The worktrees, in any state, that belong to the agent with this folder.
    pub fn of_agent(repository: &Git, agent: &Path) -> Vec<Self> {
        // The state folder may be reached by more than one path.
        let real = agent.canonicalize().ok();
        let is_agent = |it: &Path| it == agent || real.is_some() && it.canonicalize().ok() == real;
        Self::all(repository).filter(|it| is_agent(&it.marker.agent)).collect()
    }

    /// False once its folder has gone, even if another has taken the name.
    pub(super) fn is_there(&self) -> bool {
        let identity = self.marker.identity;
        let is_same = identity.is_none() || identity == marker::identity(&self.folder);
        self.folder.is_dir() && (is_same || self.is_linked())
    }

    /// The task's worktree, with its `.git` file repaired.
    pub fn of(task: &Task) -> Result<Self> {
        let is_usable = |it: &Self| {
            it.folder == task.worktree && it.marker.stage != Stage::Adding && it.is_there()
        };
        let worktree = Self::all(&Git::at(&task.root)).find(is_usable).ok_or_else(|| {
            Error::input(
                format!(
                    "the worktree of task `{}` is not at {}",
                    task.slug,
                    task.worktree.display()
                ),
                "move it back, or kill the task and start another",
            )
        })?;
        worktree.repair_link()?;
        Ok(worktree)
    }

    /// Puts the `.git` file back as it should be, for the person's own git.
    pub(super) fn repair_link(&self) -> Result<()> {
        if self.is_linked() {
            return Ok(());
        }
        let path = self.folder.join(".git");
        if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            let kept = unused_name::move_to(&path, &self.beside("git").to_string_lossy())?;
            log::say(&format!("A repository that was made in the worktree is kept in {kept}"));
        }
        files::replace(&path, self.link())
    }

    /// The path beside the worktree that has its name and this ending.
    pub(super) fn beside(&self, ending: &str) -> PathBuf {
        self.folder.with_added_extension(ending)
    }

    pub(super) fn entry<'a>(&'a self, path: &'a Path) -> Entry<'a> {
        Entry { root: &self.folder, path }
    }

    /// The folder for what is known of the writer's turns. The writer cannot reach it, and it
    /// outlasts both the agent's state and the worktree's git folder.
    pub(super) fn notes(&self) -> PathBuf {
        notes_of(&self.git_dir)
    }

    pub(super) fn link(&self) -> Vec<u8> {
        [b"gitdir: ", self.git_dir.as_os_str().as_bytes(), b"\n"].concat()
    }

    fn is_linked(&self) -> bool {
        let path = self.folder.join(".git");
        let link = self.link();
        let fits = |about: fs::Metadata| about.is_file() && about.len() == link.len() as u64;
        path.symlink_metadata().is_ok_and(fits) && fs::read(&path).is_ok_and(|now| now == link)
    }

    /// A stand-in for a worktree whose folder has gone. Git needs some folder to run in, so this
    /// has the git folder in its place.
    pub(super) fn without_folder(&self) -> Self {
        Self { folder: self.git_dir.clone(), ..self.clone() }
    }

    /// False for the stand-in from [`Self::without_folder`].
    pub(super) fn has_folder(&self) -> bool {
        self.folder != self.git_dir
    }

    /// Git for commands that read no file in the worktree.
    pub fn git(&self) -> Git {
        self.git_in(&self.folder)
    }

    /// The same, with another folder in the worktree's place.
    pub(super) fn git_in(&self, folder: &Path) -> Git {
        Git::at(folder)
            .with_env("GIT_DIR", &self.git_dir)
            .with_env("GIT_WORK_TREE", folder)
            .with_config("core.hooksPath=/dev/null")
            .with_config("core.fsmonitor=false")
    }

    /// Git for commands that read the worktree's files. A file that needs an untrusted filter is an
    /// error, since leaving the filter out could store what it was meant to encrypt.
    pub(super) fn reader(&self) -> Result<Git> {
        let mut git = self.git();
        for name in self.untrusted_filters()? {
            git = git
                .with_config(format!("filter.{name}.process="))
                .with_config(format!("filter.{name}.required=1"));
        }
        Ok(git)
    }

    /// The names of the configured filters that must not run.
    pub(super) fn untrusted_filters(&self) -> Result<BTreeSet<String>> {
        let mut names = self.configured_filters()?;
        names.retain(|name| !INSTALLED_FILTERS.contains(&name.as_str()));
        Ok(names)
    }

    pub(super) fn configured_filters(&self) -> Result<BTreeSet<String>> {
        let keys = self.git().list(&["config", "--list", "--name-only", "-z"])?;
        let names = keys.iter().filter_map(|key| key.strip_prefix("filter.")?.rsplit_once('.'));
        Ok(names.map(|(name, _)| name.to_owned()).collect())
    }

    pub fn head(&self) -> Result<Head> {
        let args = ["rev-parse", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD", "--"];
        let found = self.git().text(&args)?;
        let mut lines = found.lines();
        let mut next = || lines.next().unwrap_or_default();
        Ok(Head { commit: next().parse()?, tree: next().parse()?, name: next().to_owned() })
    }

    /// Stages exactly this tree. No file is touched.
    pub fn stage(&self, tree: &Sha) -> Result<()> {
        // Without `-i`, git refuses if it is told to overlook a file that has changed.
        self.reader()?.text(&["read-tree", "--reset", "-i", tree.as_str()]).map(drop)
    }
}

/// `.git/proofrun/tasks/NAME` for the git folder `.git/worktrees/NAME`.
pub(super) fn notes_of(git_dir: &Path) -> PathBuf {
    let common = git_dir.ancestors().nth(2).unwrap_or(git_dir);
    common.join("proofrun/tasks").join(git_dir.file_name().unwrap_or_default())
}

/// The full name of the branch of the task with this slug.
pub(super) fn branch_ref(slug: &str) -> String {
    format!("refs/heads/proofrun/{slug}")
}

/// The paths in a list from git, in which each is ended by a NUL.
pub(super) fn paths(list: &[u8]) -> impl Iterator<Item = &Path> {
    let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    names.map(|name| Path::new(OsStr::from_bytes(name)))
}

pub(super) fn path_set(list: &[u8]) -> BTreeSet<PathBuf> {
    paths(list).map(PathBuf::from).collect()
}

/// A list for git, in which each path is ended by a NUL.
pub(super) fn list_of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths.into_iter().flat_map(|it| [it.as_ref().as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// The untracked files that git does not ignore, each ended by a NUL.
pub(super) fn new_files(git: &Git, pathspecs: &[&str]) -> Result<Vec<u8>> {
    let others = ["ls-files", "-z", "--others", "--exclude-standard", "--"];
    let listed = git.feed(&[&others, pathspecs].concat(), b"")?;
    // A repository inside this one is listed as a folder, and is left out.
    let files = listed.split_inclusive(|&byte| byte == 0).filter(|path| !path.ends_with(b"/\0"));
    Ok(files.flatten().copied().collect())
}

/// The first few paths, for a message.
pub(super) fn some_of<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    text::some_of(&Vec::from_iter(paths.into_iter().map(|path| path.to_string_lossy())))
}
