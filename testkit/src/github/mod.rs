//! A stateful GitHub on loopback, backed by a real bare repository.
//!
//! It serves REST, the few GraphQL fields that proofrun reads, and `git fetch`, for the
//! repository `acme/shop`. `author`, `maintainer` and `admin` can write; anyone else can only read.

mod artifacts;
mod bare;
mod events;
mod faults;
mod front;
mod merging;
mod objects;
mod pull;
mod routes;
mod shapes;
mod stacks;
mod state;
mod wire;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

pub use bare::Edit;
pub use events::{Event, time_ago};
pub use faults::{Effect, Exchange};
pub use pull::Pull;
pub use routes::operations;
pub use state::{
    CheckRun, Comment, Deployment, Dispatch, Merge, PullState, Reaction, Rules, RunStart, State,
    Status, Token,
};
use tempfile::TempDir;
pub use wire::{Reply, Request};

use crate::http::Server;

pub const REPOSITORY: &str = "acme/shop";
pub const REPOSITORY_ID: u64 = 4242;
/// Who a workflow's own token posts as.
pub const BOT: &str = "github-actions[bot]";

/// The sample workflow's verify job, and any job of a fork or Dependabot.
pub const READ_TOKEN: &str = "dummy-read-token";
/// The sample workflow's gate job.
pub const GATE_TOKEN: &str = "dummy-gate-token";
/// A gate job that can also read checks, workflow runs and deployments.
pub const MERGING_GATE_TOKEN: &str = "dummy-merging-gate-token";
/// A merging gate job that can also start workflows.
pub const DISPATCHING_GATE_TOKEN: &str = "dummy-dispatching-gate-token";
/// A gate job that can also read artifacts and keep pictures in the repository.
pub const PICTURES_GATE_TOKEN: &str = "dummy-pictures-gate-token";
/// An App that may merge.
pub const MERGE_TOKEN: &str = "dummy-merge-token";
/// A person who may merge past branch rules.
pub const ADMIN_TOKEN: &str = "dummy-admin-token";

/// A handle; its clones share one server.
#[derive(Clone)]
pub struct FakeGitHub {
    state: Arc<Mutex<State>>,
    _owned: Arc<(Server, TempDir)>,
}

impl FakeGitHub {
    /// Starts with `files` as the one commit on `main`.
    pub fn start(files: &[(&str, &str)]) -> Self {
        let github = Self::empty();
        github.commit("main", files);
        github
    }

    /// Starts with no commit: push `main` and branches to `git_dir` with git.
    pub fn empty() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let state =
            Arc::new(Mutex::new(State::new(bare::Bare::create(&folder.path().join("shop.git")))));
        let shared = Arc::clone(&state);
        let server = Server::start(move |request| front::answer(&shared, request));
        front::lock(&state).origin = server.url();
        Self { state, _owned: Arc::new((server, folder)) }
    }

    /// Requests wait while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        front::lock(&self.state)
    }

    /// The bare repository, to clone from or push to.
    pub fn git_dir(&self) -> PathBuf {
        self.state().git.path.clone()
    }

    pub fn api_url(&self) -> String {
        self.state().api_url()
    }

    /// The variables by which a runner names its GitHub and repository.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        let state = self.state();
        vec![
            ("GITHUB_API_URL", state.api_url()),
            ("GITHUB_GRAPHQL_URL", state.graphql_url()),
            ("GITHUB_SERVER_URL", state.origin.clone()),
            ("GITHUB_REPOSITORY", REPOSITORY.into()),
            ("GITHUB_REPOSITORY_ID", REPOSITORY_ID.to_string()),
        ]
    }

    pub fn tip(&self, branch: &str) -> String {
        self.state().git.branch(branch).expect("the branch exists")
    }

    /// Commits to a branch, which starts from `main` if it is new. Text that begins with `#!` is executable.
    pub fn commit(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let mut state = self.state();
        let (parent, message) = (
            state.git.branch(branch).or(state.git.branch("main")),
            format!("Change {}", state.tick()),
        );
        state.git.commit(
            &format!("refs/heads/{branch}"),
            parent.as_deref(),
            &message,
            &writes(files),
        )
    }

    /// Opens a pull request by `author` from an existing branch into `main`. Numbers start at 7.
    pub fn open_branch(&self, branch: &str) -> Pull {
        let mut state = self.state();
        let number = state.pulls.len() as u64 + 7;
        let pull = PullState {
            number,
            title: format!("Try {branch}"),
            author: "author".into(),
            base: "main".into(),
            branch: branch.into(),
            ..PullState::default()
        };
        state.head(&pull);
        state.pulls.insert(number, pull);
        Pull { github: self.clone(), number }
    }

    /// Commits `files` to a branch and opens a pull request from it.
    pub fn open(&self, branch: &str, files: &[(&str, &str)]) -> Pull {
        self.commit(branch, files);
        self.open_branch(branch)
    }

    /// Opens a pull request by `outsider`, whose branch exists only in `outsider/shop`.
    pub fn open_fork(&self, branch: &str, files: &[(&str, &str)]) -> Pull {
        let pull = self.open_branch("main");
        pull.edit(|pull| {
            (pull.author, pull.fork) = ("outsider".into(), Some("outsider/shop".into()));
            (pull.branch, pull.title) = (branch.into(), format!("Try {branch}"));
        });
        pull.push(files);
        pull
    }

    /// Applies `effect` to the next `times` requests that match `pattern`, such as `PUT /merge`.
    pub fn fault(&self, pattern: &str, times: usize, effect: Effect) {
        self.state().faults.push(faults::Fault { pattern: pattern.into(), times, effect });
    }

    pub fn clear_faults(&self) {
        // A hook may hold the last handle to something that locks the state when dropped.
        let faults = std::mem::take(&mut self.state().faults);
        drop(faults);
    }

    /// The requests since the last call.
    pub fn take_log(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.state().log)
    }

    /// How many logged requests match `pattern`.
    pub fn count(&self, pattern: &str) -> usize {
        self.state().log.iter().filter(|exchange| exchange.request.matches(pattern)).count()
    }
}

fn writes<'a>(files: &[(&'a str, &'a str)]) -> Vec<Edit<'a>> {
    files.iter().map(|(path, text)| (*path, Some(*text))).collect()
}
