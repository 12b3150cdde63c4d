//! A task's worktree. The writer can change anything in it, its `.git` file included, so git is
//! always told where the real git folder is, and is let run nothing that the worktree could supply.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{hooks, spare};
use crate::agent::local::store::Folder;
use crate::cli::log;
use crate::git::Git;
use crate::model::Sha;
use crate::model::task::Task;
use crate::os::files;
use crate::{Error, Result};

/// In the worktree's own folder under the repository's `.git`, which the writer cannot reach.
pub(super) const MARKER: &str = "proofrun-task.json";
/// Any other filter may be a script in the worktree.
const INSTALLED_FILTERS: [&str; 2] = ["filter.lfs", "filter.git-crypt"];

#[derive(Serialize, Deserialize)]
struct Marker {
    agent: PathBuf,
    worktree: PathBuf,
    identity: Option<Identity>,
}

/// Tells a folder from a later one at the same path: its inode, and when it was made.
type Identity = (u64, Option<SystemTime>);

fn identity(folder: &Path) -> Option<Identity> {
    folder.metadata().ok().map(|about| (about.ino(), about.created().ok()))
}

pub struct Worktree {
    pub folder: PathBuf,
    pub(super) git_dir: PathBuf,
    identity: Option<Identity>,
}

pub struct Head {
    pub commit: Sha,
    pub tree: Sha,
    /// The ref that is checked out, or `HEAD`.
    pub name: String,
}

/// Refuses a task whose branch or folder is taken, unless by the task that it replaces.
pub fn check_vacant(task: &Task, replaced: Option<&Task>) -> Result<()> {
    let (branch, folder) = (task.branch(), task.worktree.display());
    if replaced.is_none() && branch_tip(task)?.is_some() {
        return Err(Error::input(
            format!("the branch {branch} already exists"),
            format!("choose another slug, or delete it with `git branch -d {branch}`"),
        ));
    }
    let is_ours = replaced
        .and_then(Worktree::find)
        .is_some_and(|it| it.folder == task.worktree && it.is_there());
    if task.worktree.symlink_metadata().is_ok() && !is_ours {
        let help = "choose another slug, or move it away";
        return Err(Error::input(format!("the folder {folder} already exists"), help));
    }
    // Git would make the branch first, and leave it behind.
    let parent = task.worktree.parent().unwrap_or(&task.worktree);
    rustix::fs::access(parent, rustix::fs::Access::WRITE_OK).map_err(|error| {
        let help = "clone the repository into a folder that you can write";
        Error::input(format!("the folder {folder} cannot be made: {error}"), help)
    })
}

pub(super) fn branch_tip(task: &Task) -> Result<Option<Sha>> {
    let name = format!("refs/heads/{}", task.branch());
    Ok(Git::at(&task.root).commits(&[&name])?.pop().flatten())
}

/// Makes the worktree. A branch left by the task that this one replaces keeps its commits.
pub fn create(task: &Task, agent: &Folder) -> Result<()> {
    let (branch, folder) = (task.branch(), task.worktree.to_string_lossy());
    let git = Git::at(&task.root);
    let behind = |tip: &Sha| git.merge_base(&task.base, tip).is_ok_and(|common| common == *tip);
    let start = branch_tip(task)?.filter(|tip| !behind(tip)).unwrap_or_else(|| task.base.clone());
    git.text(&["worktree", "add", "--quiet", "-B", &branch, &folder, start.as_str()]).map_err(
        |error| {
            let help = "if an earlier worktree was deleted, run `git worktree prune`";
            Error::input(error.message, help)
        },
    )?;
    let git_dir = Git::at(&task.worktree).text(&["rev-parse", "--absolute-git-dir"])?;
    let marker = Marker {
        agent: agent.path().to_owned(),
        worktree: task.worktree.clone(),
        identity: identity(&task.worktree),
    };
    files::store(&Path::new(&git_dir).join(MARKER), &marker)?;
    hooks::install(&task.worktree, Path::new(&git_dir))
}

/// The agent whose worktree has this git folder, if it is a task's.
pub fn agent_of(git_dir: &Path) -> Result<Option<Folder>> {
    Ok(files::load::<Marker>(&git_dir.join(MARKER))?.map(|marker| Folder::at(marker.agent)))
}

impl Worktree {
    /// `None` once it has been put away, by proofrun or by git.
    pub fn find(task: &Task) -> Option<Self> {
        let all = fs::read_dir(Git::at(&task.root).common_dir().ok()?.join("worktrees")).ok()?;
        all.flatten().map(|entry| entry.path()).find_map(|git_dir| {
            let Marker { worktree, identity, .. } = files::load(&git_dir.join(MARKER)).ok()??;
            (worktree == task.worktree).then_some(Self { folder: worktree, git_dir, identity })
        })
    }

    /// False once its folder has gone, even if another has taken the name.
    pub(super) fn is_there(&self) -> bool {
        let is_same = self.identity.is_none() || self.identity == identity(&self.folder);
        self.folder.is_dir() && (is_same || self.is_linked())
    }

    /// The worktree, mended. No writer may be running.
    pub fn of(task: &Task) -> Result<Self> {
        let worktree = Self::find(task).filter(Self::is_there).ok_or_else(|| {
            Error::input(
                format!(
                    "the worktree of task `{}` is not at {}",
                    task.slug,
                    task.worktree.display()
                ),
                "move it back, or kill the task and start another",
            )
        })?;
        worktree.mend().map(|()| worktree)
    }

    /// Puts the `.git` file back as it should be, for the person's own git.
    pub fn mend(&self) -> Result<()> {
        if self.is_linked() {
            return Ok(());
        }
        let path = self.folder.join(".git");
        if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            let kept = spare::move_to(&path, &format!("{}.git", self.folder.display()))?;
            log::say(&format!("A repository that was made in the worktree is kept in {kept}"));
        }
        files::replace(&path, self.link())
    }

    fn link(&self) -> Vec<u8> {
        [b"gitdir: ", self.git_dir.as_os_str().as_bytes(), b"\n"].concat()
    }

    fn is_linked(&self) -> bool {
        let (path, link) = (self.folder.join(".git"), self.link());
        let fits = |about: fs::Metadata| about.is_file() && about.len() == link.len() as u64;
        path.symlink_metadata().is_ok_and(fits) && fs::read(&path).is_ok_and(|now| now == link)
    }

    /// For commands that read no file in the worktree.
    pub fn git(&self) -> Git {
        Git::at(&self.folder)
            .with_env("GIT_DIR", &self.git_dir)
            .with_env("GIT_WORK_TREE", &self.folder)
            .with_config("core.hooksPath=/dev/null")
            .with_config("core.fsmonitor=false")
    }

    /// For commands that do. A file that needs another filter is an error, since leaving the
    /// filter out could store what it was meant to encrypt.
    pub(super) fn reader(&self) -> Result<Git> {
        let keys = self.git().list(&["config", "--list", "--name-only", "-z"])?;
        let sections = keys.iter().filter_map(|key| Some(key.rsplit_once('.')?.0));
        let filters =
            sections.filter(|it| it.starts_with("filter.") && !INSTALLED_FILTERS.contains(it));
        Ok(filters.fold(self.git(), |git, filter| {
            git.with_config(format!("{filter}.process="))
                .with_config(format!("{filter}.required=1"))
        }))
    }

    pub fn head(&self) -> Result<Head> {
        let args = ["rev-parse", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD", "--"];
        let found = self.git().text(&args)?;
        let mut lines = found.lines();
        let mut next = || lines.next().unwrap_or_default();
        Ok(Head { commit: next().parse()?, tree: next().parse()?, name: next().to_owned() })
    }

    /// Every file that git does not ignore, as a tree. The index is not touched.
    pub fn tree(&self) -> Result<Sha> {
        self.reader()?.on_index_copy(add_all)
    }

    /// Stages exactly this tree. No file is touched.
    pub fn stage(&self, tree: &Sha) -> Result<()> {
        self.reader()?.text(&["read-tree", "--reset", tree.as_str()]).map(drop)
    }
}

/// `git add --all` would run git inside each submodule, under a configuration that the writer made.
pub(super) fn add_all(git: &Git) -> Result<Sha> {
    let update = |how: &[&str], paths: &[&[u8]]| {
        let args = [&["update-index"], how, &["-z", "--stdin"]].concat();
        if paths.is_empty() { Ok(()) } else { git.feed(&args, &paths.join(&0)).map(drop) }
    };
    let differing = ["diff-files", "-z", "--name-status", "--ignore-submodules=dirty"];
    let differing = git.feed(&differing, b"")?;
    let fields: Vec<_> = differing.split(|&byte| byte == 0).collect();
    let (mut gone, mut changed) = (Vec::new(), Vec::new());
    for entry in fields.chunks_exact(2) {
        if entry[0] == b"D" { &mut gone } else { &mut changed }.push(entry[1]);
    }
    update(&["--force-remove"], &gone)?;
    let new = git.feed(&["ls-files", "-z", "--others", "--exclude-standard"], b"")?;
    // A repository inside this one is listed as a folder, and is left out.
    let is_file = |path: &&[u8]| path.last().is_some_and(|&last| last != b'/');
    changed.extend(new.split(|&byte| byte == 0).filter(is_file));
    update(&["--add", "--remove", "--replace"], &changed)?;
    git.text(&["write-tree"])?.parse()
}
