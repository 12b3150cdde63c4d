//! The real git repository behind the fake.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};
use std::{env, fs};

/// A path and its new text, or `None` to delete it.
pub type Edit<'a> = (&'a str, Option<&'a str>);

/// With a full path, starting git does not fork the whole test process.
static GIT: LazyLock<PathBuf> = LazyLock::new(|| crate::tools::path("git"));

type Answers = HashMap<Vec<String>, Option<Vec<u8>>>;

pub struct Bare {
    pub path: PathBuf,
    answers: Mutex<Answers>,
}

pub struct Changed {
    pub status: &'static str,
    pub path: String,
    pub previous: Option<String>,
}

impl Bare {
    pub fn create(path: &Path) -> Self {
        for folder in ["objects", "refs/heads"] {
            fs::create_dir_all(path.join(folder)).expect("the repository's folders");
        }
        // Refs stay loose, so that they can be read without starting git.
        let config = "[core]\nbare = true\nfsync = none\n[gc]\nauto = 0\n[receive]\nautogc = false\n\
                      [fastimport]\nunpackLimit = 0\n[uploadpack]\nallowAnySHA1InWant = true\n\
                      [user]\nname = GitHub\nemail = noreply@example.com\n";
        fs::write(path.join("config"), config).expect("the repository's config");
        fs::write(path.join("HEAD"), "ref: refs/heads/main\n").expect("the repository's HEAD");
        Self { path: path.to_owned(), answers: Mutex::default() }
    }

    /// Git's output, or `None` if it failed.
    pub fn run(&self, args: &[&str], input: &[u8]) -> Option<Vec<u8>> {
        let mut child = Command::new(&*GIT)
            .args(args)
            .current_dir(&self.path)
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("git on PATH");
        child.stdin.take().expect("a pipe to git").write_all(input).ok();
        let output = child.wait_with_output().ok()?;
        output.status.success().then_some(output.stdout)
    }

    pub fn line(&self, args: &[&str]) -> Option<String> {
        self.run(args, b"").as_deref().map(first_line)
    }

    /// For questions about objects named by hash, whose answers never change.
    fn ask(&self, args: &[&str]) -> Option<Vec<u8>> {
        let key = args.iter().map(ToString::to_string).collect();
        self.answers
            .lock()
            .expect("no panic while asking")
            .entry(key)
            .or_insert_with(|| self.run(args, b""))
            .clone()
    }

    pub fn tip(&self, reference: &str) -> Option<String> {
        fs::read(self.path.join(reference)).ok().as_deref().map(first_line)
    }

    pub fn branch(&self, name: &str) -> Option<String> {
        self.tip(&format!("refs/heads/{name}"))
    }

    pub fn set(&self, reference: &str, sha: &str) {
        let (file, fresh) = (self.path.join(reference), self.path.join("fresh-ref"));
        fs::create_dir_all(file.parent().expect("a ref's folder")).expect("a ref's folder");
        fs::write(&fresh, format!("{sha}\n"))
            .and_then(|()| fs::rename(fresh, file))
            .expect("a written ref");
    }

    /// Commits `edits` on `parent` and points `reference` at the result.
    pub fn commit(
        &self,
        reference: &str,
        parent: Option<&str>,
        message: &str,
        edits: &[Edit],
    ) -> String {
        let mut script = format!(
            "commit {reference}\ncommitter Author <author@example.com> 1700000000 +0000\ndata {}\n{message}\n",
            message.len()
        );
        script.extend(parent.map(|parent| format!("from {parent}\n")));
        script.extend(edits.iter().map(|(path, text)| match text {
            Some(text) => {
                let mode = if text.starts_with("#!") { 755 } else { 644 };
                format!("M {mode} inline {path}\ndata {}\n{text}\n", text.len())
            }
            None => format!("D {path}\n"),
        }));
        self.run(&["fast-import", "--quiet", "--force"], script.as_bytes()).expect("a commit");
        self.tip(reference).expect("the new commit")
    }

    pub fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> String {
        let mut args = vec!["commit-tree", tree, "-m", message];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.line(&args).expect("a commit")
    }

    pub fn file(&self, commit: &str, path: &str) -> Option<Vec<u8>> {
        self.ask(&["cat-file", "blob", &format!("{commit}:{path}")])
    }

    /// The tree of the two merged, or `None` on a conflict.
    pub fn merged_tree(&self, base: &str, head: &str) -> Option<String> {
        self.ask(&["merge-tree", "--write-tree", base, head]).as_deref().map(first_line)
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.ask(&["merge-base", one, other]).as_deref().map(first_line)
    }

    /// The lines that a git command prints about objects named by hash.
    pub fn lines(&self, args: &[&str]) -> Vec<String> {
        String::from_utf8_lossy(&self.ask(args).unwrap_or_default())
            .lines()
            .map(Into::into)
            .collect()
    }

    pub fn contains(&self, commit: &str, ancestor: &str) -> bool {
        self.ask(&["merge-base", "--is-ancestor", ancestor, commit]).is_some()
    }

    /// What `head` changes since its merge base with `base`.
    pub fn changes(&self, base: &str, head: &str) -> Vec<Changed> {
        let raw = self
            .ask(&["diff", "--name-status", "-z", "-M", &format!("{base}...{head}")])
            .unwrap_or_default();
        let raw = String::from_utf8_lossy(&raw);
        let mut fields = raw.split('\0').map(str::to_owned);
        let next = || {
            let status = match fields.next()?.chars().next()? {
                'A' => "added",
                'D' => "removed",
                'R' => "renamed",
                _ => "modified",
            };
            let previous = if status == "renamed" { fields.next() } else { None };
            Some(Changed { status, previous, path: fields.next()? })
        };
        std::iter::from_fn(next).collect()
    }
}

fn first_line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).lines().next().unwrap_or_default().to_owned()
}
