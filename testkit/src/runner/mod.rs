//! Runs a workflow under the real act, with no Docker, against the fake GitHub.
//!
//! Every action comes from a local folder. The proxy variables name a loopback server that forwards
//! nothing, and a test fails if anything asks it for another host.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::github::{
    DISPATCHING_GATE_TOKEN, Event, FakeGitHub, MERGING_GATE_TOKEN, PICTURES_GATE_TOKEN,
};
use crate::http::{Response, Server};
use crate::{Cmd, Model, Repo, World, bin_dir, project_root, tools};

/// What stands for proofrun in `uses:`. To act, a SHA is only a label.
pub const ACTION: &str = "acme/proofrun@0123456789abcdef0123456789abcdef01234567";
const ACTION_FILES: &str = "launch action.yml {spawn,queue-add,kill,verdict-gate}/action.yml";

/// A self-hosted runner: `$PROOFRUN_STATE_DIR` and the caches last from job to job.
pub struct Runner {
    world: World,
    github: FakeGitHub,
    /// Where act starts. It holds only the workflow.
    repo: Repo,
    /// Each action's folder, by `owner/name`.
    actions: BTreeMap<String, PathBuf>,
    token: &'static str,
    proxy: Server,
    escapes: Arc<Mutex<Vec<String>>>,
}

impl Runner {
    /// `OWNER/proofrun@RELEASE_SHA` in the workflow is this checkout's actions and binaries.
    pub fn new(world: &World, github: &FakeGitHub, workflow: &str) -> Self {
        let (name, sha) = ACTION.split_once('@').unwrap();
        let workflow = workflow.replace("OWNER/proofrun", name).replace("RELEASE_SHA", sha);
        // GitHub gives a skipped job's outputs as empty. act gives their unevaluated expressions.
        let (record, verdict) = ("needs.verify.outputs.record", "needs.review.outputs.verdict");
        let build = "needs.warm.outputs.build";
        let workflow = workflow
            .replace(build, &format!("(needs.warm.result != 'skipped' && {build} || '')"))
            .replace(record, &format!("needs.verify.result != 'skipped' && {record} || ''"))
            .replace(verdict, &format!("needs.review.result != 'skipped' && {verdict} || ''"));
        // act does not know this key yet, and has no cache server here.
        let lines = workflow.lines().filter(|line| !line.trim().starts_with("cache-mode:"));
        let workflow: String = lines.flat_map(|line| [line, "\n"]).collect();
        if let Some((_, trigger)) = workflow.split_once("  workflow_dispatch:") {
            let lines = trigger.lines().skip(1).take_while(|line| line.starts_with("    "));
            let inputs = lines.filter_map(|line| {
                Some(line.strip_prefix("      ")?.split_once(':')?.0.to_owned())
            });
            github.state().dispatchable.insert("proofrun.yml".into(), inputs.collect());
        }
        let token = if workflow.contains("{actions: write") {
            DISPATCHING_GATE_TOKEN
        } else if workflow.contains("{actions: read, contents: write") {
            PICTURES_GATE_TOKEN
        } else {
            MERGING_GATE_TOKEN
        };
        let repo = world.repo(world.fresh_path("workflow").to_str().unwrap());
        repo.write(".github/workflows/proofrun.yml", workflow).commit("Add the workflow");
        repo.git(["remote", "add", "origin", "https://github.com/acme/shop"]);

        let escapes = Arc::<Mutex<Vec<_>>>::default();
        let log = escapes.clone();
        let proxy = Server::start(move |request| {
            log.lock().unwrap().push(request.path);
            Some(Response::new(403, "text/plain", "tests stay on loopback"))
        });
        let (world, github) = (world.clone(), github.clone());
        let actions = world.mkdir(world.fresh_path("actions"));
        let copy = world.sh(&format!("cp --parents {ACTION_FILES} \"$0\"")).arg(&actions);
        copy.cwd(project_root()).exits(0);
        world.set_env("PROOFRUN_BIN_DIR", bin_dir());
        let runner = Self { world, github, repo, actions: BTreeMap::new(), token, proxy, escapes };
        runner.github.state().serve_artifacts(runner.artifacts());
        runner
            .action(name, &actions)
            .stand_in("actions/checkout", include_str!("checkout.yml"))
            .stand_in("actions/upload-artifact", include_str!("upload-artifact.yml"))
            .stand_in("actions/cache/save", include_str!("cache-save.yml"))
            .stand_in("actions/cache/restore", include_str!("cache-restore.yml"))
    }

    /// Serves `owner/name`, at any revision, from a folder.
    #[must_use]
    pub fn action(mut self, repository: &str, folder: &Path) -> Self {
        self.actions.insert(repository.to_owned(), folder.to_owned());
        self
    }

    /// Serves `owner/name` or `owner/name/folder` as this `action.yml`.
    #[must_use]
    pub fn stand_in(self, action: &str, yaml: &str) -> Self {
        self.world.write(format!("stand-ins/{action}/action.yml"), yaml);
        let repository = action.split('/').take(2).collect::<Vec<_>>().join("/");
        let folder = self.world.path("stand-ins").join(&repository);
        self.action(&repository, &folder)
    }

    /// The folder that has one folder for each uploaded artifact.
    pub fn artifacts(&self) -> PathBuf {
        self.world.mkdir("uploaded")
    }

    /// The Actions cache. It has a folder for each scope, `main` or `pull-NUMBER`, and in that a file
    /// for each key.
    pub fn cache(&self) -> PathBuf {
        self.world.mkdir("actions-cache")
    }

    /// act, ready to deliver an event. It exits 1 if a job fails. Add `--secret`, `--var` or `--job`.
    pub fn on(&self, event: &Event) -> Cmd {
        let payload = event.write(&self.world.mkdir(self.world.fresh_path("event")));
        let head = event.payload["pull_request"]["head"]["sha"].as_str().unwrap_or_default();
        let mut act = (self.world.command(tools::path("act")).cwd(&self.repo).arg(event.name))
            .flag("eventpath", payload)
            .args(["-P", "ubuntu-24.04=-self-hosted", "-P", "ubuntu-latest=-self-hosted"])
            .args(["--container-daemon-socket", "-", "--no-cache-server", "--no-skip-checkout"])
            // Two runs at once would otherwise unpack their actions into one folder.
            .flag("action-cache-path", self.world.fresh_path("act"))
            .flag("secret", format!("GITHUB_TOKEN={}", self.token))
            .flag(
                "env",
                "GITHUB_WORKFLOW_REF=acme/shop/.github/workflows/proofrun.yml@refs/heads/main",
            )
            .flag("secret", format!("PROOFRUN_API_KEY={}", Model::KEY))
            .env_remove("PROOFRUN_API_KEY")
            .env("ACT_DISABLE_VERSION_CHECK", "1")
            .envs(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, self.proxy.url())))
            .env("NO_PROXY", "127.0.0.1,localhost")
            .env("TESTKIT_GIT_DIR", self.github.git_dir())
            .env("TESTKIT_HEAD", head)
            .env("TESTKIT_CACHE", self.cache())
            .env("TESTKIT_ARTIFACTS", self.artifacts());
        for (name, value) in self.github.env() {
            act = act.flag("env", format!("{name}={value}"));
        }
        for (repository, revision) in self.uses() {
            let Some(folder) = self.actions.get(&repository) else {
                panic!("the workflow uses {repository}, which has no stand-in");
            };
            act = act
                .flag("local-repository", format!("{repository}@{revision}={}", folder.display()));
        }
        act
    }

    /// Each repository and revision that the workflow and the root action use.
    fn uses(&self) -> Vec<(String, String)> {
        let root_action = fs::read_to_string(project_root().join("action.yml")).unwrap();
        let yaml = self.repo.read(".github/workflows/proofrun.yml") + &root_action;
        let parse = |line: &str| {
            let used = line.trim_start_matches([' ', '-']).strip_prefix("uses: ")?;
            let (action, revision) = used.split(' ').next()?.split_once('@')?;
            Some((action.split('/').take(2).collect::<Vec<_>>().join("/"), revision.to_owned()))
        };
        yaml.lines().filter_map(parse).collect()
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let escapes = self.escapes.lock().unwrap();
        assert!(
            escapes.is_empty() || std::thread::panicking(),
            "asked for other hosts: {escapes:?}"
        );
    }
}
