//! A fresh checkout that borrows the real repository's objects and nothing else of it.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use proofrun_core::git::Git;
use proofrun_core::model::Sha;
use proofrun_core::{Cause, Error, OrFail, OrNotRun, Result};

use crate::sandbox::machine;

const MAX_SUBMODULE_DEPTH: usize = 8;
const MAX_LFS_POINTER: u64 = 1024;

/// A real repository, or one of its submodules.
#[derive(Clone)]
pub struct Origin {
    pub root: PathBuf,
    pub common: PathBuf,
    git: Git,
    objects: Vec<PathBuf>,
    /// As `packed-refs` lists them. Builds often take their version from `git describe`.
    tags: String,
}

pub struct Checkout {
    pub folder: PathBuf,
    pub commit: Sha,
    pub origin: Origin,
    /// The paths of [`Self::files`], each ended by a NUL. One buffer takes half the memory.
    names: Vec<u8>,
    /// The object stores that git inside it has to read.
    pub objects: Vec<PathBuf>,
    /// What could not be filled in.
    pub gaps: Vec<String>,
}

impl Origin {
    pub fn open(git: &Git) -> Result<Self> {
        let tags = git.text(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"])?;
        let tags = tags.lines().map(|line| format!("{line}\n")).collect();
        let (root, objects) = (git.folder().to_owned(), git.object_folders()?);
        Ok(Self { root, common: git.common_dir()?, git: git.clone(), objects, tags })
    }

    /// Its object store, and those that it borrows from.
    pub fn objects(&self) -> Vec<PathBuf> {
        self.objects.clone()
    }

    /// Writes a git folder at `commit`, with no remote, hook or credential, and returns git for
    /// it. No one's configuration applies, so a change's attributes can name no filter to run.
    pub fn lend(&self, git_dir: &Path, work_tree: &Path, commit: &Sha) -> Result<Git> {
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(git_dir.join("objects/info"))?;
            fs::create_dir_all(git_dir.join("refs"))?;
            fs::write(git_dir.join("HEAD"), format!("{commit}\n"))?;
            fs::write(git_dir.join("config"), "[core]\n\trepositoryformatversion = 0\n")?;
            fs::write(git_dir.join("packed-refs"), &self.tags)?;
            if let Ok(shallow) = fs::read(self.common.join("shallow")) {
                fs::write(git_dir.join("shallow"), shallow)?;
            }
            let objects = Vec::from_iter(self.objects.iter().map(|it| it.as_os_str().as_bytes()));
            fs::write(git_dir.join("objects/info/alternates"), objects.join(&b'\n'))
        };
        write().or_fail("prepare a checkout")?;
        Ok(Git::at(work_tree)
            .with_env("GIT_DIR", git_dir)
            .with_env("GIT_WORK_TREE", work_tree)
            .with_env("GIT_CONFIG_GLOBAL", "/dev/null")
            .with_env("GIT_CONFIG_NOSYSTEM", "1"))
    }

    /// Checks `commit` out in the empty `folder`, around copies of the `cache` paths.
    pub fn check_out(&self, commit: &Sha, folder: &Path, cache: &[String]) -> Result<Checkout> {
        // First, and with their times, so that every source file is newer than anything built.
        for path in cache {
            self.copy_cache(path, folder)?;
        }
        self.fill(commit, folder, 0)
    }

    fn copy_cache(&self, path: &str, folder: &Path) -> Result<()> {
        let Ok(source) = self.root.join(path).canonicalize() else { return Ok(()) };
        let tracked =
            Git::at(&self.root).list(&["--literal-pathspecs", "ls-files", "-z", "--", path]);
        let root = self.root.canonicalize().or_fail("resolve the repository")?;
        if source != root.join(path) || !tracked?.is_empty() {
            return Err(Error::new(
                Cause::Setup,
                format!("`cache` names `{path}`, which is a link or holds tracked files"),
                "cache only real folders that git ignores, so one commit's files never reach another",
            ));
        }
        let mut copy = Command::new("cp");
        copy.args(["-a", "--reflink=auto", "--parents", "--", path]).arg(folder).current_dir(root);
        let output = copy.output().or_not_run("cp")?;
        if output.status.success() {
            return machine::relocate(path, &self.root, folder);
        }
        Err(String::from_utf8_lossy(&output.stderr)).or_fail(format_args!("copy `{path}`"))
    }

    fn fill(&self, commit: &Sha, folder: &Path, depth: usize) -> Result<Checkout> {
        let git = self.lend(&folder.join(".git"), folder, commit)?;
        let read_tree = ["-c", "checkout.workers=0", "read-tree", "-u", "--reset", commit.as_str()];
        git.text(&read_tree).map_err(|error| {
            Error::new(
                Cause::Setup,
                format!(
                    "could not check out {} of {}: {error}",
                    commit.short(),
                    self.root.display()
                ),
                "fetch all of that commit: use `fetch-depth: 0`, and no `filter`",
            )
        })?;
        let mut checkout = Checkout {
            folder: folder.to_owned(),
            commit: commit.clone(),
            origin: self.clone(),
            names: Vec::new(),
            objects: self.objects(),
            gaps: Vec::new(),
        };
        // Each entry is `MODE ID STAGE\tPATH`.
        git.each(&["ls-files", "--stage", "-z"], |entry| {
            let Some((about, path)) = entry.split_at_checked(50) else { return Ok(()) };
            let path = Path::new(OsStr::from_bytes(path));
            if about.starts_with(b"160000") {
                let commit = String::from_utf8_lossy(&about[7..47]).parse()?;
                return checkout.add_submodule(path, &commit, depth);
            }
            checkout.add_file(path);
            Ok(())
        })?;
        if checkout.files().any(|path| path.ends_with(".gitattributes")) {
            checkout.add_lfs_files(&git)?;
        }
        Ok(checkout)
    }
}

impl Checkout {
    /// Every tracked file, from `folder`, those of submodules included.
    pub fn files(&self) -> impl Iterator<Item = &Path> + Clone {
        let names = self.names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        names.map(|name| Path::new(OsStr::from_bytes(name)))
    }

    fn add_file(&mut self, path: &Path) {
        self.names.extend_from_slice(path.as_os_str().as_bytes());
        self.names.push(0);
    }

    fn add_submodule(&mut self, path: &Path, commit: &Sha, depth: usize) -> Result<()> {
        let real = self.origin.root.join(path);
        if depth == MAX_SUBMODULE_DEPTH || !real.join(".git").exists() {
            self.gaps.push(format!(
                "The submodule {} is empty, as it is in the workspace. Check it out, or set `submodules: recursive`.",
                path.display()
            ));
            return Ok(());
        }
        let inner = Origin::open(&self.origin.git.submodule(path)?)?.fill(
            commit,
            &self.folder.join(path),
            depth + 1,
        )?;
        inner.files().for_each(|file| self.add_file(&path.join(file)));
        self.objects.extend(inner.objects);
        self.gaps.extend(inner.gaps);
        Ok(())
    }

    fn add_lfs_files(&mut self, git: &Git) -> Result<()> {
        let paths = git.list(&["ls-files", "-z", ":(attr:filter=lfs)"])?;
        let (mut filled, mut absent) = (String::new(), Vec::new());
        let folders = self.origin.git.lfs_folders()?;
        for path in paths {
            let file = self.folder.join(&path);
            let Some(id) = lfs_id(&file) else { continue };
            let object = format!("{}/{}/{id}", &id[..2], &id[2..4]);
            match folders.iter().find_map(|folder| fs::File::open(folder.join(&object)).ok()) {
                Some(mut object) => {
                    fs::File::create(&file)
                        .and_then(|mut file| std::io::copy(&mut object, &mut file))
                        .or_fail(format_args!("fill in {path}"))?;
                    filled.push_str(&format!("{path}\0"));
                }
                None => absent.push(path),
            }
        }
        if let Some(path) = absent.first() {
            self.gaps.push(format!(
                "{} LFS file(s), such as {path}, are only pointers. Run `git lfs fetch`, or set `lfs: true`.",
                absent.len()
            ));
        }
        if !filled.is_empty() {
            git.feed(&["update-index", "--assume-unchanged", "-z", "--stdin"], filled.as_bytes())?;
        }
        Ok(())
    }
}

/// The object that an LFS pointer names.
fn lfs_id(file: &Path) -> Option<String> {
    let mut pointer = String::new();
    let plain = Some(file).filter(|file| !file.is_symlink())?;
    fs::File::open(plain).ok()?.take(MAX_LFS_POINTER).read_to_string(&mut pointer).ok()?;
    let id = pointer.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| id.to_owned())
}
