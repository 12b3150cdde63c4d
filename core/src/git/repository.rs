//! Running git.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::model::Sha;
use crate::os::files;
use crate::{Error, OrFail, OrNotRun, Result};

/// The committer of every commit that no branch holds.
pub const SCRATCH_EMAIL: &str = "proofrun@localhost";

/// Git, in one folder. Variables that would point it elsewhere are not inherited.
#[derive(Clone, Debug)]
pub struct Git {
    folder: PathBuf,
    env: Vec<(&'static str, OsString)>,
    config: Vec<String>,
}

impl Git {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), env: Vec::new(), config: Vec::new() }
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

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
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

    /// Runs git, whatever its exit status.
    pub fn output(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().map_err(|error| {
            Error::input(
                format!("could not run git in {}: {error}", self.folder.display()),
                "install git 2.39 or later",
            )
        })?;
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

    /// What git printed, without the last line end.
    pub fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.feed(args, b"")?).trim_end_matches('\n').to_owned())
    }

    /// What git printed under `-z`.
    pub fn list(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self.text(args)?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The same, an entry at a time, for a list as long as the repository.
    pub fn each(&self, args: &[&str], mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut child = self.command(args).spawn().or_not_run("git")?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        std::thread::scope(|scope| {
            // Read meanwhile, so that git never waits on a full pipe.
            let stderr = scope.spawn(|| stderr.map(std::io::read_to_string));
            let mut entries = stdout.into_iter().flat_map(|it| BufReader::new(it).split(0));
            let visited = entries.try_for_each(|entry| visit(&entry.or_fail("read from git")?));
            drop(entries);
            let status = child.wait().or_fail("wait for git")?;
            let stderr = stderr.join().ok().flatten().and_then(Result::ok).unwrap_or_default();
            let output = Output { status, stdout: Vec::new(), stderr: stderr.into() };
            visited
                .and_then(|()| status.success().then_some(()).ok_or_else(|| failure(args, &output)))
        })
    }

    /// The commit that each revision names, if any, in one call.
    pub fn commits(&self, revisions: &[&str]) -> Result<Vec<Option<Sha>>> {
        let line = |revision: &&str| format!("{}^{{commit}}\n", revision.replace('\n', " "));
        let input: String = revisions.iter().map(line).collect();
        let found = self.feed(&["cat-file", "--batch-check=%(objectname)"], input.as_bytes())?;
        Ok(String::from_utf8_lossy(&found).lines().map(|line| line.parse().ok()).collect())
    }

    pub fn commit(&self, revision: &str) -> Result<Sha> {
        self.commits(&[revision])?.pop().flatten().ok_or_else(|| {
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

    pub fn merge_base(&self, base: &Sha, head: &Sha) -> Result<Sha> {
        self.text(&["merge-base", base.as_str(), head.as_str()]).and_then(|id| id.parse()).map_err(
            |_| {
                Error::input(
                    format!("{} and {} share no history here", base.short(), head.short()),
                    "run `git fetch --unshallow`; in a workflow, check out with `fetch-depth: 0`",
                )
            },
        )
    }

    /// Every path that differs between two commits or trees, with both names of a rename.
    pub fn changed_paths(&self, from: &Sha, to: &Sha) -> Result<Vec<String>> {
        let how = ["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none"];
        self.list(&[&how[..], &["--no-renames", from.as_str(), to.as_str()]].concat())
    }

    /// A file in a commit or tree, or `None` if it has none there. Reads one byte past `limit`.
    pub fn file(&self, commit: &Sha, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let args = ["cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks"];
        let mut child = self.command(&args).stdin(Stdio::piped()).spawn().or_not_run("git")?;
        let mut read = || -> std::io::Result<(String, Vec<u8>)> {
            let (mut header, mut content) = (String::new(), Vec::new());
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

    /// The folder that holds the objects and refs, which all worktrees share.
    pub fn common_dir(&self) -> Result<PathBuf> {
        let plain = self.folder.join(".git");
        if plain.is_dir() {
            return Ok(plain);
        }
        Ok(self.text(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?.into())
    }

    /// The working tree as a tree object, new files included, with the paths in `except` as they
    /// are in `HEAD`. The index is not touched.
    pub fn working_tree(&self, except: &[PathBuf]) -> Result<Sha> {
        self.on_index_copy(|git| {
            git.text(&["add", "--all"])?;
            for path in
                except.iter().filter_map(|path| path.strip_prefix(&self.folder).ok()?.to_str())
            {
                git.text(&["--literal-pathspecs", "reset", "--quiet", "HEAD", "--", path])?;
            }
            git.text(&["write-tree"])?.parse()
        })
    }

    /// Gives `work` a git whose changes to the index are thrown away.
    pub fn on_index_copy<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let scratch = files::scratch()?;
        let copy = scratch.path().join("index");
        let index = self.folder.join(self.text(&["rev-parse", "--git-path", "index"])?);
        // Git rereads files that are as new as the index, so the copy keeps the index's time.
        if let Ok(modified) = index.metadata().and_then(|index| index.modified()) {
            std::fs::copy(&index, &copy)
                .and_then(|_| std::fs::File::open(&copy)?.set_modified(modified))
                .or_fail("copy git's index")?;
        }
        work(&self.clone().with_env("GIT_INDEX_FILE", &copy))
    }

    /// A commit that no branch holds. The same tree and parents give the same id.
    pub fn scratch_commit(&self, tree: &Sha, parents: &[&Sha], message: &str) -> Result<Sha> {
        let mut git = self.clone();
        for (author, committer, value) in [
            ("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "proofrun"),
            ("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL", SCRATCH_EMAIL),
            ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE", "2000-01-01T00:00:00Z"),
        ] {
            git = git.with_env(author, value).with_env(committer, value);
        }
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", message, tree.as_str()];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        git.text(&args)?.parse()
    }

    /// The working tree as a commit: `HEAD` itself if nothing has changed.
    pub fn snapshot(&self, except: &[PathBuf]) -> Result<Sha> {
        let (head, tree) = (self.commit("HEAD")?, self.working_tree(except)?);
        if self.text(&["rev-parse", "HEAD^{tree}"])? == tree.as_str() {
            return Ok(head);
        }
        self.scratch_commit(&tree, &[&head], "Working tree")
    }
}

pub fn failure(args: &[&str], output: &Output) -> Error {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let verb = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('='));
    Error::system(format!("git {} failed: {}", verb.unwrap_or(&""), stderr.trim()))
}
