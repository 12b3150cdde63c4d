//! Running git.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use super::store::ObjectStore;
use crate::model::Sha;
use crate::os::env;
use crate::{Error, OrFail, OrNotRun, Result};

/// The variables that would point git at another repository.
const LOCATION_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

/// Git, in one folder. Variables that would point it elsewhere are not inherited.
#[derive(Clone, Debug)]
pub struct Git {
    folder: PathBuf,
    env: Vec<(&'static str, OsString)>,
    config: Vec<String>,
    store: Option<ObjectStore>,
}

impl Git {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        let git = Self { folder: folder.into(), env: Vec::new(), config: Vec::new(), store: None };
        match in_job_workspace(&git.folder) {
            Some(folder) => git.with_config(format!("safe.directory={}", folder.display())),
            None => git,
        }
    }

    /// At the root of the repository that the current folder is in, if there is one.
    pub fn discover() -> Option<Self> {
        let here = std::env::current_dir().ok()?;
        here.ancestors().find(|folder| folder.join(".git").exists()).map(Self::at)
    }

    /// Like [`Self::discover`], for work that cannot do without one.
    pub fn here() -> Result<Self> {
        Self::discover().ok_or_else(|| {
            Error::input(
                "this folder is not in a git repository",
                "run this in your repository; in a workflow, put actions/checkout first",
            )
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn with_env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name, value.as_ref().to_owned()));
        self
    }

    /// `setting` is `name=value`, and wins over every configuration file.
    pub fn with_config(mut self, setting: impl Into<String>) -> Self {
        self.config.extend(["-c".into(), setting.into()]);
        self
    }

    /// Writes every new object to `store`. The repository's own objects can still be read.
    pub fn with_store(mut self, store: &ObjectStore) -> Result<Self> {
        let own = self.common_dir()?.join("objects");
        self.store = Some(store.clone());
        Ok(self
            .with_env("GIT_OBJECT_DIRECTORY", store.git_objects())
            .with_alternates(&[own])
            .with_config(format!("lfs.storage={}", store.lfs().display())))
    }

    /// Reads objects from these folders too.
    pub fn with_alternates(self, folders: &[PathBuf]) -> Self {
        let list =
            Vec::from_iter(folders.iter().map(|folder| quoted(folder))).join(OsStr::new(":"));
        self.with_env("GIT_ALTERNATE_OBJECT_DIRECTORIES", list)
    }

    pub(super) fn store(&self) -> Option<&ObjectStore> {
        self.store.as_ref()
    }

    /// Git in the submodule at `path`. It shares the store, which holds the submodule's snapshot.
    pub fn submodule(&self, path: &Path) -> Result<Self> {
        self.sharing_store(Self::at(self.folder.join(path)))
    }

    /// The same for a submodule of which only the git folder is left. Its own `core.worktree` may
    /// name a folder that has gone, so that is overridden.
    pub fn submodule_stored_in(&self, git_dir: &Path) -> Result<Self> {
        let git = Self::at(git_dir).with_env("GIT_DIR", git_dir).with_env("GIT_WORK_TREE", git_dir);
        self.sharing_store(git)
    }

    fn sharing_store(&self, git: Self) -> Result<Self> {
        match &self.store {
            Some(store) => git.with_store(store),
            None => Ok(git),
        }
    }

    /// Every folder of objects that a checkout must borrow from: the store's, the repository's, and
    /// those that the repository itself borrows from.
    pub fn object_folders(&self) -> Result<Vec<PathBuf>> {
        let mut folders = Vec::from_iter(self.store.as_ref().map(ObjectStore::git_objects));
        let mut unvisited = vec![self.common_dir()?.join("objects")];
        while let Some(folder) = unvisited.pop() {
            let Some(folder) = folder.canonicalize().ok().filter(|it| !folders.contains(it)) else {
                continue;
            };
            let alternates = fs::read_to_string(folder.join("info/alternates")).unwrap_or_default();
            unvisited.extend(alternates.lines().map(|line| folder.join(line)));
            folders.push(folder);
        }
        Ok(folders)
    }

    /// Every folder that may hold the content of an LFS file, as `12/34/1234…`.
    pub fn lfs_folders(&self) -> Result<Vec<PathBuf>> {
        let storage =
            self.store.iter().map(ObjectStore::lfs).chain([self.common_dir()?.join("lfs")]);
        Ok(storage.map(|folder| folder.join("objects")).collect())
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_OPTIONAL_LOCKS", "0").env("LC_ALL", "C");
        command
            .envs(self.env.iter().cloned())
            .current_dir(&self.folder)
            .args(&self.config)
            .args(args);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Starts a command from [`Self::command`].
    pub fn start(&self, command: &mut Command) -> Result<Child> {
        let started = command.spawn();
        // The system reports a missing folder just as it does a missing program.
        if started.is_err() && !self.folder.is_dir() {
            return Err(Error::input(
                format!("the repository is no longer at {}", self.folder.display()),
                "move it back, or start a new agent where it is now",
            ));
        }
        started.or_not_run("git")
    }

    /// Runs git, whatever its exit status.
    pub fn output(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        let mut child = self.start(self.command(args).stdin(Stdio::piped()))?;
        let stdin = child.stdin.take().filter(|_| !input.is_empty());
        std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin {
                // If git stops reading, its exit status says why.
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output().or_fail("wait for git")
        })
    }

    /// Runs git with this input, and requires success.
    pub fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(args, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(failure(args, &output)) }
    }

    /// Runs a short command that takes one of git's lock files, and requires success.
    ///
    /// It gets a process group of its own, so killing ours cannot leave that file behind. It keeps
    /// `held` open until it exits, and with it any lock on that file.
    pub fn run_to_completion(&self, args: &[&str], held: Option<File>) -> Result<()> {
        let stdin = held.map_or_else(Stdio::null, Stdio::from);
        let child = self.start(self.command(args).process_group(0).stdin(stdin))?;
        let output = child.wait_with_output().or_fail("wait for git")?;
        if output.status.success() { Ok(()) } else { Err(failure(args, &output)) }
    }

    /// What git printed, without the last line end.
    pub fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.feed(args, b"")?).trim_end_matches('\n').to_owned())
    }

    /// What git printed under `-z`.
    pub fn list(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self.text(args)?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Like [`Self::list`], but an entry at a time, for a list as long as the repository.
    pub fn each(&self, args: &[&str], mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut child = self.start(&mut self.command(args))?;
        let stdout = child.stdout.take();
        let stderr = child.stderr.take();
        std::thread::scope(|scope| {
            // Read meanwhile, so that git never waits on a full pipe.
            let stderr = scope.spawn(|| stderr.map(std::io::read_to_string));
            let mut entries = stdout.into_iter().flat_map(|it| BufReader::new(it).split(0));
            let visited = entries.try_for_each(|entry| visit(&entry.or_fail("read from git")?));
            drop(entries);
            let status = child.wait().or_fail("wait for git")?;
            let stderr = stderr.join().ok().flatten().and_then(Result::ok).unwrap_or_default();
            let output = Output { status, stdout: Vec::new(), stderr: stderr.into() };
            // If `visit` stopped early, git died of the closed pipe, which is not the cause.
            visited?;
            if status.success() { Ok(()) } else { Err(failure(args, &output)) }
        })
    }

    /// The commit that each revision names, if any, in one call.
    pub fn commits(&self, revisions: &[&str]) -> Result<Vec<Option<Sha>>> {
        let line = |revision: &&str| format!("{}^{{commit}}\n", revision.replace('\n', " "));
        let input: String = revisions.iter().map(line).collect();
        let found = self.feed(&["cat-file", "--batch-check=%(objectname)"], input.as_bytes())?;
        let found = String::from_utf8_lossy(&found);
        if found.lines().any(|id| id.len() == 64 && id.bytes().all(|it| it.is_ascii_hexdigit())) {
            return Err(Error::input(
                "this repository has SHA-256 object ids, which proofrun does not support",
                "use a repository with SHA-1 ids, as those on GitHub have",
            ));
        }
        Ok(found.lines().map(|line| line.parse().ok()).collect())
    }

    /// The commit that a revision names, if any.
    pub fn find_commit(&self, revision: &str) -> Result<Option<Sha>> {
        Ok(self.commits(&[revision])?.pop().flatten())
    }

    pub fn commit(&self, revision: &str) -> Result<Sha> {
        self.find_commit(revision)?.ok_or_else(|| {
            Error::input(
                format!("{revision:?} is not a commit in this repository"),
                "check the name, or fetch it; in a workflow, check out with `fetch-depth: 0`",
            )
        })
    }

    /// The default branch's name and commit. `known` is its name, if an event gave it.
    pub fn default_branch(&self, known: Option<&str>) -> Result<Option<(String, Sha)>> {
        let names = match known {
            Some(name) => vec![format!("refs/remotes/origin/{name}"), format!("refs/heads/{name}")],
            None => ["origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk"]
                .map(str::to_owned)
                .into(),
        };
        let commits = self.commits(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok(names.into_iter().zip(commits).find_map(|(name, commit)| Some((name, commit?))))
    }

    /// The default branch's own name, such as `main`, and its commit.
    pub fn named_default_branch(&self) -> Result<Option<(String, Sha)>> {
        let Some((mut name, tip)) = self.default_branch(None)? else { return Ok(None) };
        if name == "origin/HEAD" {
            name = self.text(&["rev-parse", "--abbrev-ref", &name])?;
        }
        Ok(Some((name.strip_prefix("origin/").unwrap_or(&name).to_owned(), tip)))
    }

    pub fn merge_base(&self, base: &Sha, head: &Sha) -> Result<Sha> {
        let args = ["merge-base", base.as_str(), head.as_str()];
        let output = self.output(&args, b"")?;
        match output.status.code() {
            Some(0) => String::from_utf8_lossy(&output.stdout).trim_end().parse(),
            Some(1) if output.stderr.is_empty() => Err(Error::input(
                format!("{} and {} share no history here", base.short(), head.short()),
                "run `git fetch --unshallow`; in a workflow, check out with `fetch-depth: 0`",
            )),
            _ => Err(failure(&args, &output)),
        }
    }

    /// Every path that differs between two commits or trees, with both names of a rename.
    pub fn changed_paths(&self, from: &Sha, to: &Sha) -> Result<Vec<String>> {
        Ok(self.changes(from, to)?.into_iter().map(|(path, _)| path).collect())
    }

    /// The same, each with whether it is a submodule on either side.
    pub fn changes(&self, from: &Sha, to: &Sha) -> Result<Vec<(String, bool)>> {
        let how = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"];
        let fields = self.list(&[&how[..], &[from.as_str(), to.as_str()]].concat())?;
        // Each entry is `:MODE MODE ID ID STATUS`, and then its path.
        let is_submodule = |header: &str| header.split([':', ' ']).any(|word| word == "160000");
        let entries = fields.as_chunks().0.iter();
        Ok(entries.map(|[header, path]| (path.clone(), is_submodule(header))).collect())
    }

    /// A file in a commit or tree, or `None` if it has none there. Reads one byte past `limit`.
    pub fn file(&self, commit: &Sha, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let args = ["cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks"];
        let mut child = self.start(self.command(&args).stdin(Stdio::piped()))?;
        let mut read = || -> std::io::Result<(String, Vec<u8>)> {
            let mut header = String::new();
            let mut content = Vec::new();
            if let (Some(mut stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) {
                writeln!(stdin, "{commit}:{path}")?;
                drop(stdin);
                let mut stdout = BufReader::new(stdout);
                stdout.read_line(&mut header)?;
                let size = header.strip_prefix("blob ").and_then(|size| size.trim().parse().ok());
                stdout.take(size.unwrap_or(0).min(limit as u64 + 1)).read_to_end(&mut content)?;
            }
            Ok((header, content))
        };
        let read = read();
        let output = child.wait_with_output().or_fail("wait for git")?;
        match read {
            Ok((header, content)) if header.starts_with("blob ") => Ok(Some(content)),
            Ok((header, _)) if header.ends_with(" missing\n") => Ok(None),
            Ok((header, _)) if !header.is_empty() => Err(Error::input(
                format!("{path} in {} is not a file", commit.short()),
                "make it a file, or a link to one in the repository",
            )),
            _ => Err(failure(&args, &output)),
        }
    }

    /// The content of each of these blobs, in one call.
    pub fn blobs(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let batch =
            self.feed(&["cat-file", "--batch=%(objectsize)", "--buffer"], input.as_bytes())?;
        let mut unread = &batch[..];
        let mut next = || {
            let header = unread.split(|byte| *byte == b'\n').next()?;
            let size = str::from_utf8(header).ok()?.parse().ok()?;
            let (content, rest) = unread.get(header.len() + 1..)?.split_at_checked(size)?;
            unread = rest.get(1..)?;
            Some(content.to_vec())
        };
        let missing = |id| Error::system(format!("git could not read the object {id}"));
        ids.iter().map(|id| next().ok_or_else(|| missing(id))).collect()
    }

    /// The folder that holds the objects and refs, which all worktrees share.
    pub fn common_dir(&self) -> Result<PathBuf> {
        let plain = self.folder.join(".git");
        if plain.is_dir() {
            return Ok(plain);
        }
        Ok(self.text(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?.into())
    }
}

/// The real path of `folder`, if it lies in a workflow job's workspace.
///
/// Git refuses a repository that another user owns, because its settings and hooks could run that
/// user's programs as this one. In a container job the workspace belongs to the runner's user, who
/// already decides everything that the job runs, so trusting it gives nobody more power. Anywhere
/// else the owner may be a stranger, and git's refusal stands.
fn in_job_workspace(folder: &Path) -> Option<PathBuf> {
    let workspace = Path::new(&env("GITHUB_WORKSPACE")?).canonicalize().ok()?;
    folder.canonicalize().ok().filter(|folder| folder.starts_with(workspace))
}

/// A path as one entry of a list that git splits at colons.
fn quoted(path: &Path) -> OsString {
    let mut quoted = vec![b'"'];
    for &byte in path.as_os_str().as_bytes() {
        if matches!(byte, b'"' | b'\\') {
            quoted.push(b'\\');
        }
        quoted.push(byte);
    }
    quoted.push(b'"');
    OsString::from_vec(quoted)
}

/// The error for a git command that failed.
pub fn failure(args: &[&str], output: &Output) -> Error {
    let stderr = String::from_utf8_lossy(&output.stderr);
    if let Some((_, rest)) = stderr.split_once("detected dubious ownership in repository at ") {
        let folder = rest.lines().next().unwrap_or_default();
        return Error::input(
            format!("another user owns the repository {folder}, and its settings can run programs"),
            format!(
                "run this as that user or, if you trust them, run `git config --global --add safe.directory {folder}`"
            ),
        );
    }
    let verb = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('='));
    Error::system(format!("git {} failed: {}", verb.unwrap_or(&""), stderr.trim()))
}
