//! A real git repository inside a world.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Cmd, World, project_root};

#[derive(Clone)]
pub struct Repo {
    world: World,
    path: PathBuf,
}

impl Repo {
    /// A repository that is already there, such as a clone or a worktree.
    pub fn open(world: &World, folder: impl AsRef<Path>) -> Self {
        Self { world: world.clone(), path: world.path(folder) }
    }

    pub(crate) fn init(world: &World, name: &str) -> Self {
        let repo = Self::open(world, world.mkdir(name));
        repo.git(["init", "--quiet"]);
        repo
    }

    pub(crate) fn example(world: &World, name: &str) -> Self {
        let repo = Self::init(world, name);
        repo.copy_in(&project_root().join("examples").join(name));
        repo.commit(&format!("Add the {name}"));
        repo
    }

    pub(crate) fn shop(world: &World) -> Self {
        const POLICY: &str = ".proofrun/policy.yml";
        let repo = Self::init(world, "shop");
        let policy = repo.copy_in(&project_root().join("examples/shop")).read(POLICY);
        repo.write(POLICY, policy.split_once("  - name: the page").unwrap().0);
        repo.commit("Add the shop");
        repo
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// Runs git, which must succeed, and returns its stdout without the last newline.
    #[track_caller]
    pub fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> String {
        self.world.command("git").cwd(self).args(args).exits(0).stdout.trim_end().to_owned()
    }

    /// Copies the contents of a folder into the working tree.
    pub fn copy_in(&self, folder: &Path) -> &Self {
        self.world.command("cp").arg("-R").arg(folder.join(".")).arg(&self.path).exits(0);
        self
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        self.world.write(self.path.join(file), content);
        self
    }

    /// Writes an executable bash script.
    pub fn script(&self, file: &str, body: &str) -> &Self {
        self.world.script(self.path.join(file), body);
        self
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        self.world.read(self.path.join(file))
    }

    /// Replaces every `old` in a file, which must have one.
    #[track_caller]
    pub fn replace(&self, file: &str, old: &str, new: &str) -> &Self {
        let text = self.read(file);
        assert!(text.contains(old), "{file} does not contain {old:?}");
        self.write(file, text.replace(old, new))
    }

    pub fn remove(&self, file: &str) -> &Self {
        fs::remove_file(self.path.join(file)).unwrap();
        self
    }

    /// Applies `examples/changes/<change>.patch` to the working tree.
    #[track_caller]
    pub fn apply(&self, change: &str) -> &Self {
        let patch = project_root().join(format!("examples/changes/{change}.patch"));
        self.git(["apply", patch.to_str().unwrap()]);
        self
    }

    /// Commits everything, even if that is nothing, and returns the full SHA.
    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        self.git(["add", "--all"]);
        self.git(["commit", "--quiet", "--allow-empty", "--message", message]);
        self.head()
    }

    /// Makes a branch here and switches to it.
    #[track_caller]
    pub fn branch(&self, name: &str) -> &Self {
        self.git(["checkout", "--quiet", "-b", name]);
        self
    }

    #[track_caller]
    pub fn checkout(&self, revision: &str) -> &Self {
        self.git(["checkout", "--quiet", revision]);
        self
    }

    /// Commits one of the examples' changes on a new branch of that name, and returns its SHA.
    #[track_caller]
    pub fn change(&self, change: &str) -> String {
        self.branch(change).apply(change).commit(change)
    }

    #[track_caller]
    pub fn rev(&self, revision: &str) -> String {
        self.git(["rev-parse", "--verify", revision])
    }

    #[track_caller]
    pub fn head(&self) -> String {
        self.rev("HEAD")
    }

    /// A bash script, run in the repository. So are the four binaries below.
    pub fn sh(&self, script: &str) -> Cmd {
        self.world.sh(script).cwd(self)
    }

    pub fn spawn(&self) -> Cmd {
        self.world.spawn().cwd(self)
    }

    pub fn queue_add(&self) -> Cmd {
        self.world.queue_add().cwd(self)
    }

    pub fn kill(&self) -> Cmd {
        self.world.kill().cwd(self)
    }

    pub fn verdict_gate(&self) -> Cmd {
        self.world.verdict_gate().cwd(self)
    }
}

impl AsRef<Path> for Repo {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}
