//! What the fake remembers. Tests read and change it through `FakeGitHub::state`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::artifacts::Storage;
use super::bare::Bare;
use super::faults::{Exchange, Fault};
use super::{
    ADMIN_TOKEN, BOT, DISPATCHING_GATE_TOKEN, GATE_TOKEN, MERGE_TOKEN, MERGING_GATE_TOKEN,
    PICTURES_GATE_TOKEN, READ_TOKEN, REPOSITORY,
};

pub struct State {
    pub git: Bare,
    /// Scheme, host and port, as clients reach them.
    pub origin: String,
    /// Serve under `/api/v3` and `/api/graphql`, as Enterprise Server does.
    pub enterprise: bool,
    /// Requests for any other name under the same owner are redirected, as after a rename.
    pub repository: String,
    pub tokens: BTreeMap<String, Token>,
    /// A login's permission; anyone else has `read`.
    pub people: BTreeMap<String, &'static str>,
    pub pulls: BTreeMap<u64, PullState>,
    pub comments: Vec<Comment>,
    pub statuses: Vec<Status>,
    pub runs: Vec<WorkflowRun>,
    pub checks: Vec<CheckRun>,
    pub deployments: Vec<Deployment>,
    /// The rules on `main`.
    pub rules: Rules,
    pub merge_methods: Vec<&'static str>,
    pub merges: Vec<Merge>,
    /// The inputs of each workflow file that has a `workflow_dispatch` trigger.
    pub dispatchable: BTreeMap<String, Vec<String>>,
    pub dispatches: Vec<Dispatch>,
    /// What becomes of a run that is dispatched.
    pub run_start: RunStart,
    /// Each asynchronous merge, by its UUID.
    pub(super) async_merges: BTreeMap<String, AsyncMerge>,
    pub(super) artifacts: Option<Storage>,
    /// Added to every request.
    pub delay: Duration,
    pub log: Vec<Exchange>,
    pub(super) faults: Vec<Fault>,
    clock: u64,
}

#[derive(Clone)]
pub struct Token {
    pub login: String,
    /// Such as `statuses:write`, which includes reading.
    pub grants: BTreeSet<String>,
    pub bypasses_rules: bool,
}

impl Token {
    pub fn new(login: &str, grants: &str) -> Self {
        Self {
            login: login.into(),
            grants: grants.split(' ').map(Into::into).collect(),
            bypasses_rules: false,
        }
    }

    pub(super) fn may(&self, grant: &str) -> bool {
        grant == "metadata:read"
            || self.grants.contains(grant)
            || self.grants.contains(&grant.replace(":read", ":write"))
    }
}

#[derive(Clone, Default)]
pub struct PullState {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub author: String,
    pub base: String,
    pub branch: String,
    /// The head repository's name, for a fork.
    pub fork: Option<String>,
    pub draft: bool,
    pub closed: bool,
    pub labels: Vec<String>,
    /// Login and state, oldest first.
    pub reviews: Vec<(String, &'static str)>,
    /// Who has been asked for a review and has not answered.
    pub requested_reviewers: Vec<String>,
    /// The base branch of the stack that it is a member of.
    pub stack: Option<String>,
    pub merge_commit: Option<String>,
    /// The base's tip when it was closed.
    pub final_base: Option<String>,
    pub retargeted_at: Option<u64>,
    /// The merge group's commit, while queued.
    pub queued: Option<String>,
    /// How many more reads find `mergeable` still null.
    pub computing: u32,
    /// A merge reaches the base, then fails with the pull request left open.
    pub merge_stalls: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub pull: u64,
    pub author: String,
    pub body: String,
    /// On the same clock as `id`, which is also the time of creation.
    pub updated: u64,
    pub reactions: Vec<Reaction>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reaction {
    /// Also the time at which it was added.
    pub id: u64,
    pub author: String,
    pub content: String,
}

impl Comment {
    /// The documentation does not say that a reaction leaves `updated_at` alone, so here it does not.
    pub(super) fn touched(&self) -> u64 {
        self.reactions.iter().map(|reaction| reaction.id).fold(self.updated, u64::max)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub id: u64,
    pub sha: String,
    pub context: String,
    pub state: String,
    pub description: String,
    pub target_url: Option<String>,
    pub creator: String,
}

/// Its id is also its check suite's.
#[derive(Clone)]
pub struct WorkflowRun {
    pub id: u64,
    pub sha: String,
    pub path: String,
    pub event: &'static str,
    pub start: RunStart,
    /// How often it has been read by its id.
    pub reads: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RunStart {
    Runs,
    /// Its job is queued, since no runner is free.
    WaitsForRunner,
    /// An Actions policy forbids the event. The dispatch succeeds, and the run then fails with no
    /// jobs. GitHub does not say how soon, so the first read still finds it queued.
    Forbidden,
    /// The `if` of every job is false.
    SkipsJobs,
    /// It stays queued, and never gets a job.
    Stuck,
}

#[derive(Clone)]
pub struct CheckRun {
    pub id: u64,
    pub suite: u64,
    pub sha: String,
    pub name: String,
    /// `None` while it runs.
    pub conclusion: Option<&'static str>,
}

#[derive(Clone)]
pub struct Deployment {
    pub id: u64,
    pub sha: String,
    pub environment: String,
    pub state: &'static str,
    pub url: String,
    pub transient: bool,
}

#[derive(Clone, Debug)]
pub struct Dispatch {
    pub branch: String,
    pub inputs: Value,
}

#[derive(Clone)]
pub(super) struct AsyncMerge {
    pub pull: u64,
    pub request: Value,
    pub result: Value,
}

#[derive(Clone, Default)]
pub struct Rules {
    /// Classic branch protection, which the rules endpoint does not list.
    pub classic: bool,
    pub required: Vec<String>,
    /// The App whose check alone meets a required name.
    pub required_app: Option<u64>,
    /// The merge methods that a ruleset allows, if it names any.
    pub methods: Vec<&'static str>,
    pub up_to_date: bool,
    pub approvals: usize,
    pub queue: bool,
    /// A further rule that no pull request meets, by its type.
    pub unmet: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Merge {
    pub pull: u64,
    pub head: String,
    pub base: String,
    pub method: String,
    pub commit: String,
}

impl State {
    pub(super) fn new(git: Bare) -> Self {
        let gate = "contents:read pull-requests:write statuses:write";
        let merger = "contents:write pull-requests:write";
        let tokens = [
            (READ_TOKEN, Token::new(BOT, "contents:read pull-requests:read statuses:read")),
            (GATE_TOKEN, Token::new(BOT, gate)),
            (
                MERGING_GATE_TOKEN,
                Token::new(BOT, &format!("{gate} checks:read actions:read deployments:read")),
            ),
            (
                DISPATCHING_GATE_TOKEN,
                Token::new(BOT, &format!("{gate} checks:read actions:write deployments:read")),
            ),
            (
                PICTURES_GATE_TOKEN,
                Token::new(BOT, &format!("{gate} checks:read actions:read contents:write")),
            ),
            (MERGE_TOKEN, Token::new("merger[bot]", merger)),
            (ADMIN_TOKEN, Token { bypasses_rules: true, ..Token::new("admin", merger) }),
        ];
        let people = [("author", "write"), ("maintainer", "write"), ("admin", "admin")];
        Self {
            git,
            origin: String::new(),
            enterprise: false,
            repository: REPOSITORY.into(),
            tokens: tokens.map(|(secret, token)| (secret.to_owned(), token)).into(),
            people: people.map(|(login, permission)| (login.to_owned(), permission)).into(),
            pulls: BTreeMap::new(),
            comments: Vec::new(),
            statuses: Vec::new(),
            runs: Vec::new(),
            checks: Vec::new(),
            deployments: Vec::new(),
            rules: Rules::default(),
            merge_methods: vec!["merge", "squash", "rebase"],
            merges: Vec::new(),
            dispatchable: BTreeMap::new(),
            dispatches: Vec::new(),
            run_start: RunStart::Runs,
            async_merges: BTreeMap::new(),
            artifacts: None,
            delay: Duration::ZERO,
            log: Vec::new(),
            faults: Vec::new(),
            clock: 1000,
        }
    }

    /// The next id, which doubles as a time in seconds.
    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn api_url(&self) -> String {
        format!("{}{}", self.origin, if self.enterprise { "/api/v3" } else { "" })
    }

    pub fn graphql_url(&self) -> String {
        format!("{}{}/graphql", self.origin, if self.enterprise { "/api" } else { "" })
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut PullState {
        self.pulls.get_mut(&number).expect("a known pull request")
    }

    /// The pull request's head. Its ref follows the branch, which a test may push to with git.
    pub fn head(&self, pull: &PullState) -> String {
        let reference = format!("refs/pull/{}/head", pull.number);
        let known = self.git.tip(&reference);
        match self.git.branch(&pull.branch).filter(|_| pull.fork.is_none() && !pull.closed) {
            Some(tip) if known.as_ref() != Some(&tip) => {
                self.git.set(&reference, &tip);
                tip
            }
            _ => known.expect("a pull request has a head"),
        }
    }

    pub fn base(&self, pull: &PullState) -> String {
        pull.final_base
            .clone()
            .or_else(|| self.git.branch(&pull.base))
            .expect("the base branch exists")
    }

    /// The App that made a check: GitHub Actions for a workflow's job, and otherwise a third party.
    pub(super) fn app_of(&self, check: &CheckRun) -> u64 {
        if self.runs.iter().any(|run| run.id == check.suite) { 15368 } else { 99 }
    }

    pub fn add_comment(&mut self, pull: u64, author: &str, body: &str) -> Comment {
        let id = self.tick();
        let comment = Comment {
            id,
            pull,
            author: author.into(),
            body: body.into(),
            updated: id,
            reactions: Vec::new(),
        };
        self.comments.push(comment.clone());
        comment
    }

    pub fn status(&self, sha: &str, context: &str) -> Option<&Status> {
        self.statuses
            .iter()
            .rfind(|status| status.sha == sha && status.context.eq_ignore_ascii_case(context))
    }
}
