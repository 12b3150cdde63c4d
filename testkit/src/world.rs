//! A scratch machine: its own home, state, temporary folder and environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs};

use tempfile::TempDir;

use crate::{Cmd, Model, Process, Repo, Signal, processes, tools, wait};

/// A world has these only when its test adds them, so that no test runs a person's own agent CLI.
const HIDDEN: [&str; 4] = ["claude", "codex", "cargo", "rustc"];
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
const GIT_CONFIG: &str = "[user]\nname = author\nemail = author@example.com\n\
    [init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// The root of this project's checkout.
pub fn project_root() -> PathBuf {
    // Read at run time first, so a target folder shared between checkouts still finds the right one.
    let testkit = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&testkit).parent().unwrap().to_owned()
}

/// Where cargo put the four binaries: the folder above the running test. `TESTKIT_BIN_DIR` names
/// another.
pub fn bin_dir() -> PathBuf {
    if let Some(folder) = env::var_os("TESTKIT_BIN_DIR") {
        return folder.into();
    }
    let test = env::current_exe().unwrap();
    let folder = test.ancestors().skip(1).find(|folder| folder.join("proofrun-spawn").is_file());
    folder.expect("the binaries are not built: run `cargo build --workspace`").to_owned()
}

/// Clones share one world. When the last goes, its processes are ended and its files removed.
#[derive(Clone)]
pub struct World(Arc<Inner>);

struct Inner {
    root: TempDir,
    env: Mutex<BTreeMap<OsString, OsString>>,
    names: AtomicUsize,
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    pub fn new() -> Self {
        // Short, because socket paths under it are limited to 108 bytes.
        let root = tempfile::Builder::new().prefix("w").tempdir_in("/tmp").unwrap();
        let world = Self(Arc::new(Inner { root, env: Mutex::default(), names: 0.into() }));
        for (name, folder) in [
            ("HOME", "home"),
            ("TMPDIR", "t"),
            ("PROOFRUN_STATE_DIR", "state"),
            ("XDG_CACHE_HOME", "home/.cache"),
            ("XDG_CONFIG_HOME", "home/.config"),
            ("XDG_DATA_HOME", "home/.local/share"),
            ("XDG_STATE_HOME", "home/.local/state"),
        ] {
            world.set_env(name, world.mkdir(folder));
        }
        world.write("home/.gitconfig", GIT_CONFIG);
        world.set_env("GIT_CONFIG_NOSYSTEM", "1").set_env("LANG", "C.UTF-8");
        let system = SYSTEM_PATH.map(|folder| world.without_hidden(Path::new(folder)));
        let path = [world.mkdir("bin"), world.installed_binaries()].into_iter().chain(system);
        world.set_env("PATH", env::join_paths(path).unwrap());
        world
    }

    /// A folder of links to the four binaries. If cargo's own folder were on `PATH`, every
    /// verification would take it for a toolchain and search all that is under it for settings.
    fn installed_binaries(&self) -> PathBuf {
        let links = self.mkdir("binaries");
        for name in ["spawn", "queue-add", "kill", "verdict-gate"] {
            let name = format!("proofrun-{name}");
            symlink(bin_dir().join(&name), links.join(name)).unwrap();
        }
        links
    }

    /// `folder`, or a copy of it in links if it holds a hidden program.
    fn without_hidden(&self, folder: &Path) -> PathBuf {
        if !HIDDEN.iter().any(|name| folder.join(name).exists()) {
            return folder.to_owned();
        }
        let links = self.mkdir(self.fresh_path("system"));
        for entry in fs::read_dir(folder).unwrap().flatten() {
            if !HIDDEN.iter().any(|name| entry.file_name() == *name) {
                symlink(entry.path(), links.join(entry.file_name())).unwrap();
            }
        }
        links
    }

    pub fn root(&self) -> &Path {
        self.0.root.path()
    }

    /// A path inside the world.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root().join(relative)
    }

    /// A path that nothing has used yet.
    pub fn fresh_path(&self, stem: &str) -> PathBuf {
        self.path(format!("{stem}-{}", self.0.names.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// `$TMPDIR`.
    pub fn tmp(&self) -> PathBuf {
        self.path("t")
    }

    /// `$PROOFRUN_STATE_DIR`.
    pub fn state_dir(&self) -> PathBuf {
        self.path("state")
    }

    pub fn mkdir(&self, relative: impl AsRef<Path>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(&path).unwrap();
        path
    }

    /// Writes a file, making its folders.
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        let path = self.path(relative);
        match fs::read(&path) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    /// Writes an executable bash script. Under `bin/` it is on `PATH`.
    pub fn script(&self, relative: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.write(relative, format!("#!/usr/bin/env bash\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Sets a variable for every later command.
    pub fn set_env(&self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &Self {
        self.0.env.lock().unwrap().insert(name.as_ref().into(), value.as_ref().into());
        self
    }

    pub fn remove_env(&self, name: impl AsRef<OsStr>) -> &Self {
        self.0.env.lock().unwrap().remove(name.as_ref());
        self
    }

    /// The whole environment that a command starts with.
    pub fn env(&self) -> BTreeMap<OsString, OsString> {
        self.0.env.lock().unwrap().clone()
    }

    /// Puts a folder first on `PATH`.
    pub fn add_to_path(&self, folder: &Path) -> &Self {
        let mut path = OsString::from(folder);
        path.push(":");
        path.push(&self.env()[OsStr::new("PATH")]);
        self.set_env("PATH", path)
    }

    /// Puts one of the [`tools`] on `PATH`.
    #[track_caller]
    pub fn add_tool(&self, name: &str) -> &Self {
        let program = tools::path(name);
        if tools::version(name).is_some() {
            return self.add_to_path(program.parent().unwrap());
        }
        // Its neighbours stay out of reach: they may include someone's own agent CLI.
        let link = self.path("bin").join(name);
        if !link.exists() {
            symlink(program, link).unwrap();
        }
        self
    }

    /// Gives `proofrun-browse` Chromium, Node, and the playwright-core that it would have fetched.
    pub fn add_browser(&self) -> &Self {
        let version = tools::version("playwright-core").unwrap();
        let cached =
            self.mkdir("home/.cache/proofrun/cli").join(format!("playwright-core-{version}"));
        symlink(tools::package("playwright-core").parent().unwrap(), cached).unwrap();
        self.add_tool("chromium").add_tool("node")
    }

    /// Puts the Rust toolchain that built the tests on `PATH`, without rustup.
    pub fn add_rust(&self) -> &Self {
        self.add_to_path(Path::new(env!("CARGO")).parent().unwrap())
    }

    /// Puts the real Claude Code CLI on `PATH`, talking to `model` with a dummy key.
    #[track_caller]
    pub fn use_claude(&self, model: &Model) -> &Self {
        self.add_tool("claude").set_env("ANTHROPIC_BASE_URL", model.url());
        self.set_env("PROOFRUN_API_KEY", Model::KEY)
    }

    /// Puts the real Codex CLI on `PATH`, talking to `model` with a dummy key.
    #[track_caller]
    pub fn use_codex(&self, model: &Model) -> &Self {
        self.add_tool("codex").set_env("OPENAI_BASE_URL", format!("{}/v1", model.url()));
        self.set_env("PROOFRUN_API_KEY", Model::KEY)
    }

    /// Points `--agent api` at the scripted model. The test still has to name a model.
    pub fn use_api(&self, model: &Model) -> &Self {
        self.set_env("OPENAI_BASE_URL", format!("{}/v1", model.url()));
        self.set_env("PROOFRUN_API_KEY", Model::KEY)
    }

    /// Any program, by path or from the world's `PATH`, starting in the world's root.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Cmd {
        Cmd::new(self.clone(), program.as_ref())
    }

    /// A bash script that stops at its first failure.
    pub fn sh(&self, script: &str) -> Cmd {
        self.command("bash").args(["-euo", "pipefail", "-c", script])
    }

    pub fn spawn(&self) -> Cmd {
        self.command(bin_dir().join("proofrun-spawn"))
    }

    pub fn queue_add(&self) -> Cmd {
        self.command(bin_dir().join("proofrun-queue-add"))
    }

    pub fn kill(&self) -> Cmd {
        self.command(bin_dir().join("proofrun-kill"))
    }

    pub fn verdict_gate(&self) -> Cmd {
        self.command(bin_dir().join("proofrun-verdict-gate"))
    }

    /// A new repository in the folder `name`, on `main`, with no commit yet.
    pub fn repo(&self, name: &str) -> Repo {
        Repo::init(self, name)
    }

    /// A new repository whose `main` has one commit: the app in `examples/<name>`.
    pub fn example(&self, name: &str) -> Repo {
        Repo::example(self, name)
    }

    /// The shop, without its policy's slow check in a browser.
    pub fn shop(&self) -> Repo {
        Repo::shop(self)
    }

    /// The live processes that this world's commands started, at any depth.
    pub fn processes(&self) -> Vec<Process> {
        processes::under(self.root())
    }

    /// The same, with the supervisors that clean up after them.
    pub fn all_processes(&self) -> Vec<Process> {
        [self.processes(), processes::supervisors(self.root())].concat()
    }

    /// Asserts that no process is left, allowing a moment for those already exiting.
    #[track_caller]
    pub fn assert_no_processes(&self) {
        let gone = || self.all_processes().is_empty().then_some(());
        let gone = wait::within(Duration::from_secs(15), gone).is_some();
        assert!(gone, "processes are left: {:#?}", self.all_processes());
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        wait::within(Duration::from_secs(5), || {
            let left = processes::under(self.root.path());
            left.iter().for_each(|process| process.signal(Signal::KILL));
            left.is_empty().then_some(())
        });
        if env::var_os("TESTKIT_KEEP").is_some() {
            self.root.disable_cleanup(true);
        }
    }
}
