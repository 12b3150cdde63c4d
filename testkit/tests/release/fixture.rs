//! A miniature project with the real launcher, released by the real `cargo xtask dist`. Its four
//! programs only say what they are, so that these tests are quick.

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use testkit::http::{Response, Server};
use testkit::{Cmd, Repo, World, bin_dir, project_root};

pub const NAMES: [&str; 4] = ["spawn", "queue-add", "kill", "verdict-gate"];
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn archive_name() -> String {
    format!("proofrun-{VERSION}-{ARCH}-linux.tar.gz")
}

/// `cargo xtask dist` for this machine's processor, as if `project` were the checkout.
pub fn dist(world: &World, project: &Path, out: &Path) -> Cmd {
    let xtask = world.command(bin_dir().join("xtask")).arg("dist");
    xtask.env("CARGO_MANIFEST_DIR", project.join("xtask")).flag("arch", ARCH).flag("out", out)
}

pub struct Fixture {
    pub world: World,
    /// Where a runner would unpack the action of the fork `acme/tools`.
    pub project: Repo,
    /// What the server serves.
    pub site: PathBuf,
    /// The files of the release, in the repository `upstream/proofrun`.
    pub published: PathBuf,
    server: Server,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Fixture {
    /// A commit that is not a release.
    pub fn unreleased() -> Self {
        let world = World::new();
        let project = world.repo("_actions/acme/tools/0123abc");
        for file in ["launch", "LICENSE", "xtask/publish"] {
            project.script(file, "");
            project.write(file, fs::read(project_root().join(file)).unwrap());
        }
        let mut lock = String::from("version = 4\n");
        for name in ["kill", "queue-add", "spawn", "verdict-gate"] {
            let package = format!("name = \"proofrun-{name}\"\nversion = \"0.0.0\"\n");
            lock += &format!("\n[[package]]\n{package}");
            project.write(
                &format!("{name}/Cargo.toml"),
                format!("[package]\n{package}edition = \"2024\""),
            );
            let said = r#"option_env!("GITHUB_TOKEN").unwrap_or("no token")"#;
            let main = format!("fn main() {{ println!(\"built {name} with {{}}\", {said}) }}");
            project.write(&format!("{name}/src/main.rs"), main);
            let body =
                format!("echo \"released {name}: pid $$, $# arguments: $*\"; exit ${{CODE:-0}}");
            world.script(format!("built/proofrun-{name}"), &body);
        }
        project
            .write("Cargo.toml", format!("[workspace]\nresolver = \"3\"\nmembers = {NAMES:?}\n"));
        project.write("Cargo.lock", lock).write("core/lib.rs", "").commit("Add the project");

        let (site, requests) = (world.mkdir("site"), Arc::<Mutex<Vec<_>>>::default());
        let (folder, log) = (site.clone(), requests.clone());
        let server = Server::start(move |request| {
            assert!(!request.headers.contains_key("authorization"));
            log.lock().unwrap().push(request.path.clone());
            let file = fs::read(folder.join(&request.path[1..]));
            Some(Response::new(if file.is_ok() { 200 } else { 404 }, "", file.unwrap_or_default()))
        });
        world.set_env("GITHUB_SERVER_URL", server.url());
        let published = site.join(format!("upstream/proofrun/releases/download/v{VERSION}"));
        Self { world, project, site, published, server, requests }
    }

    /// Packs and serves the release, but makes no release commit.
    pub fn packed() -> Self {
        let it = Self::unreleased();
        dist(&it.world, it.project.path(), &it.published)
            .flag("binaries", it.world.path("built"))
            .flag("repository", it.url("upstream/proofrun"))
            .exits(0);
        it
    }

    pub fn released() -> Self {
        let it = Self::packed();
        it.project.write("SHA256SUMS", it.world.read(it.published.join("SHA256SUMS")));
        it
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.server.url())
    }

    pub fn launch(&self, name: &str) -> Cmd {
        self.world.command(self.project.path().join("kill/../launch")).arg(name)
    }

    /// The repositories that were asked for something since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        let paths = std::mem::take(&mut *self.requests.lock().unwrap());
        let repository = |path: &String| path[1..].split("/releases/").next().unwrap().to_owned();
        paths.iter().map(repository).collect()
    }

    /// The launcher's copy of a program.
    pub fn cached(&self, name: &str) -> PathBuf {
        let found = self.world.sh(&format!("find \"$XDG_CACHE_HOME\" -name proofrun-{name}"));
        found.exits(0).stdout.trim_end().into()
    }
}
