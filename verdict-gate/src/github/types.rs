//! GitHub's objects, with the fields that proofrun reads. The fields are named as in its replies.

use proofrun_core::model::Sha;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub node_id: String,
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub state: PullState,
    #[serde(default)]
    pub draft: bool,
    pub merged: bool,
    pub merge_commit_sha: Option<String>,
    pub mergeable_state: MergeState,
    pub changed_files: usize,
    pub labels: Vec<Label>,
    pub head: Head,
    pub base: Base,
    /// Present if it is a member of one of GitHub's own stacks.
    pub stack: Option<Stack>,
    pub requested_reviewers: Option<Vec<User>>,
    pub requested_teams: Option<Vec<Team>>,
}

/// A pull request as a list gives it. Once it is closed, its head no longer follows the branch.
#[derive(Deserialize)]
pub struct ListedPull {
    pub state: PullState,
    pub head: Head,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Stack {
    pub base: StackBase,
}

#[derive(Clone, Debug, Deserialize)]
pub struct StackBase {
    #[serde(rename = "ref")]
    pub branch: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Team {
    pub slug: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Head {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: Sha,
    /// Absent once a fork is deleted.
    pub repo: Option<Repository>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Base {
    #[serde(rename = "ref")]
    pub branch: String,
    /// This can lag behind the branch's tip.
    pub sha: Sha,
    pub repo: Repository,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Repository {
    pub id: u64,
    pub full_name: String,
    pub default_branch: String,
    pub clone_url: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type")]
    pub kind: UserKind,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default)]
    pub node_id: String,
    pub html_url: String,
    pub user: Option<User>,
    #[serde(default)]
    pub body: String,
    /// Times are in UTC and all of one width, so they can be compared as text.
    pub created_at: String,
    pub updated_at: String,
    /// Whether [`Timeline::unedited`] has it.
    #[serde(skip)]
    pub is_known_unedited: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Status {
    pub id: u64,
    pub context: String,
    pub state: StatusState,
    pub description: Option<String>,
    pub target_url: Option<String>,
    pub creator: Option<User>,
    pub created_at: String,
}

/// The facts about a pull request that only the GraphQL API gives.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// Who the token posts as.
    pub viewer: String,
    pub retargeted_at: Option<String>,
    pub review_decision: Option<ReviewDecision>,
    pub has_queue: bool,
    pub queued: bool,
    /// The merge group's commit, once the queue has built it, if the token may see it.
    pub group: Option<Sha>,
    /// The node id and the time of update of each of the latest comments that nobody has edited.
    pub unedited: Vec<(String, String)>,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == PullState::Open
    }

    pub fn is_fork(&self) -> bool {
        self.head.repo.as_ref().is_none_or(|head| head.id != self.base.repo.id)
    }

    pub fn is_by(&self, login: &str) -> bool {
        self.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(login))
    }

    /// The branch whose rules apply: a stack's base, or else the pull request's own.
    pub fn trunk(&self) -> &str {
        self.stack.as_ref().map_or(&self.base.branch, |stack| &stack.base.branch)
    }

    /// Dependabot and Renovate can also be run under a person's account, with their usual branches.
    pub fn is_bots(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.kind != UserKind::User)
            || ["dependabot/", "renovate/"].iter().any(|start| self.head.branch.starts_with(start))
    }

    /// The people and teams who were asked for a review and have not answered.
    pub fn awaited_reviewers(&self) -> Vec<&String> {
        let people = self.requested_reviewers.iter().flatten().map(|user| &user.login);
        people.chain(self.requested_teams.iter().flatten().map(|team| &team.slug)).collect()
    }

    pub fn is_dependabots(&self) -> bool {
        self.is_by("dependabot[bot]")
    }
}

impl Comment {
    /// GitHub does not promise that only an edit moves `updated_at`, and the gate adds reactions.
    pub fn may_be_edited(&self) -> bool {
        self.created_at != self.updated_at && !self.is_known_unedited
    }

    /// Whether `author` wrote it, and its first line is `marker`.
    pub fn is_marked(&self, marker: &str, author: &str) -> bool {
        self.body.lines().next() == Some(marker)
            && self.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(author))
    }

    /// The author's login, unless that is a bot.
    pub fn person(&self) -> Option<&str> {
        self.user
            .as_ref()
            .filter(|user| user.kind == UserKind::User)
            .map(|user| user.login.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    #[serde(other)]
    Closed,
}

/// Whether GitHub would let a pull request be merged now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeState {
    Clean,
    /// A check that is not required has not passed.
    Unstable,
    HasHooks,
    Blocked,
    Behind,
    /// It conflicts with its base.
    Dirty,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum UserKind {
    User,
    /// A bot or an organisation.
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StatusState {
    Success,
    Pending,
    Failure,
    #[serde(other)]
    Error,
}

#[derive(Serialize)]
pub struct NewStatus {
    pub context: String,
    pub state: StatusState,
    pub description: String,
    pub target_url: String,
}

#[derive(Deserialize)]
pub struct Review {
    pub user: Option<User>,
    pub state: ReviewState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewState {
    Approved,
    ChangesRequested,
    Dismissed,
    /// A comment or an unfinished review, which leaves its author's opinion as it was.
    #[serde(other)]
    NoOpinion,
}

/// What the reviews add up to under the base branch's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewDecision {
    Approved,
    ChangesRequested,
    #[serde(other)]
    ReviewRequired,
}

#[derive(Deserialize)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    /// Absent until it has finished.
    pub conclusion: Option<Conclusion>,
    pub check_suite: Option<Id>,
    pub app: Option<Id>,
}

#[derive(Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    pub workflow_id: u64,
    pub check_suite_id: Option<u64>,
    pub path: String,
    pub event: String,
    pub status: Option<RunStatus>,
    /// Absent until it has finished.
    pub conclusion: Option<Conclusion>,
}

impl WorkflowRun {
    /// The workflow's file, without the ref that GitHub may add.
    pub fn file(&self) -> Option<&str> {
        self.path.split('@').next()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// GitHub has not yet decided whether it may run, or its jobs are waiting for a runner.
    #[serde(alias = "requested")]
    Queued,
    Completed,
    /// It is running, or waiting for its concurrency group or an environment's approval.
    #[serde(other)]
    InProgress,
}

#[derive(Deserialize)]
pub struct WorkflowJob {
    /// Absent until it has finished.
    pub conclusion: Option<Conclusion>,
}

/// How a check run or a workflow run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    Neutral,
    Skipped,
    /// Every other ending blocks a merge.
    #[serde(other)]
    Failure,
}

#[derive(Deserialize)]
pub struct Id {
    pub id: u64,
}

/// What the second of two commits has changed since their merge base.
pub struct Comparison {
    /// The second commit has the first in its history.
    pub descends: bool,
    /// With both names of a rename. `None` if GitHub cannot list them all.
    pub paths: Option<Vec<String>>,
}

/// The state of an asynchronous merge.
#[derive(Deserialize)]
#[serde(tag = "status", content = "details", rename_all = "snake_case")]
pub enum AsyncMerge {
    Pending { uuid: String },
    Merged { sha: Option<String> },
    Enqueued {},
    Failed { message: String },
}

#[derive(Deserialize)]
pub struct Deployment {
    pub id: u64,
    #[serde(default)]
    pub transient_environment: bool,
    /// Newest first. These come from a request of their own.
    #[serde(skip)]
    pub statuses: Vec<DeploymentStatus>,
}

#[derive(Deserialize)]
pub struct DeploymentStatus {
    pub id: u64,
    pub state: DeploymentState,
    pub environment_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeploymentState {
    Success,
    #[serde(alias = "error")]
    Failure,
    Inactive,
    /// `pending`, `queued`, `in_progress`, or `waiting` for an environment's approval.
    #[serde(other)]
    InProgress,
}
