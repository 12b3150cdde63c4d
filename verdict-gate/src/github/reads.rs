//! What the gate and the plan ask GitHub.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use proofrun_core::Result;
use proofrun_core::model::{Sha, policy};
use serde::Deserialize;
use serde_json::Value;

use super::call::Call;
use super::client::{GitHub, items, string, unreadable};
use super::failure::Failure;
use super::types::{
    CheckRun, Comment, Comparison, Deployment, ListedPull, Pull, Review, Status, Timeline,
    WorkflowJob, WorkflowRun,
};

const ACTIONS: &str = "actions: read";
const PULLS: &str = "pull-requests: read";
/// A comparison lists no more files than this, and does not say whether it left any out.
const MAX_COMPARED_FILES: usize = 300;

/// `GET /user` is closed to a workflow's token, and REST knows nothing of merge queues.
const TIMELINE: &str = "query($owner: String!, $name: String!, $number: Int!) {
  viewer { login }
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      isMergeQueueEnabled
      isInMergeQueue
      mergeQueueEntry { headCommit { oid } }
      reviewDecision
      comments(last: 100) { nodes { id updatedAt lastEditedAt } }
      timelineItems(last: 1, itemTypes: [BASE_REF_CHANGED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT]) {
        nodes {
          ... on BaseRefChangedEvent { createdAt }
          ... on AutomaticBaseChangeSucceededEvent { createdAt }
        }
      }
    }
  }
}";

#[derive(Deserialize)]
struct File {
    filename: String,
    previous_filename: Option<String>,
    status: String,
    contents_url: Option<String>,
}

/// The first 3,000 changed files of whatever the head was when they were read. `None` if GitHub
/// gave up on the diff.
pub struct Files(Option<Vec<File>>);

impl Files {
    /// Whether the list's own links show that it is of this head.
    pub fn are_of(&self, head: &Sha) -> bool {
        let kept = self.0.iter().flatten().filter(|file| file.status != "removed");
        let mut links = kept.filter_map(|file| file.contents_url.as_ref()).peekable();
        links.peek().is_some() && links.all(|link| link.ends_with(head.as_str()))
    }

    /// With both names of a rename. `None` unless these are all of the `count` files.
    pub fn paths(self, count: usize) -> Option<Vec<String>> {
        let files = self.0.filter(|files| files.len() == count)?;
        Some(paths_of(files))
    }
}

fn paths_of(files: Vec<File>) -> Vec<String> {
    let names = |file: File| file.previous_filename.into_iter().chain([file.filename]);
    files.into_iter().flat_map(names).collect()
}

/// Encodes a name for a path or a query. A branch's name keeps its slashes.
pub(super) fn escape(name: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
    utf8_percent_encode(name, ESCAPED)
}

/// Turns "not found" into `None`. For a commit that it does not know, GitHub answers 422.
fn found<T>(result: Result<T, Failure>) -> Result<Option<T>> {
    match result {
        Err(Failure { status: Some(404 | 422), .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}

#[derive(Deserialize)]
struct RunsPage {
    workflow_runs: Vec<WorkflowRun>,
}

impl GitHub {
    pub fn pull(&self, number: u64) -> Result<Pull> {
        Ok(self.get(&format!("/pulls/{number}"), PULLS)?)
    }

    pub fn timeline(&self, number: u64) -> Result<Timeline> {
        let data = self.query_pull(TIMELINE, number)?;
        let pull = &data["repository"]["pullRequest"];
        // Without its own login the gate would miss its comment, and the failures stored there.
        let viewer = string(&data["viewer"]["login"])
            .ok_or_else(|| unreadable("it does not say whose token this is"))?;
        let comments = pull["comments"]["nodes"].as_array().into_iter().flatten();
        let unedited = comments.filter(|comment| comment["lastEditedAt"].is_null());
        Ok(Timeline {
            viewer,
            unedited: unedited
                .filter_map(|it| string(&it["id"]).zip(string(&it["updatedAt"])))
                .collect(),
            retargeted_at: string(&pull["timelineItems"]["nodes"][0]["createdAt"]),
            review_decision: Deserialize::deserialize(&pull["reviewDecision"]).ok(),
            has_queue: pull["isMergeQueueEnabled"] == true,
            queued: pull["isInMergeQueue"] == true,
            group: string(&pull["mergeQueueEntry"]["headCommit"]["oid"])
                .and_then(|sha| sha.parse().ok()),
        })
    }

    pub fn files(&self, number: u64) -> Result<Files> {
        Ok(Files(found(self.list(&format!("/pulls/{number}/files"), PULLS))?))
    }

    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let mut comments: Vec<Comment> = self.list(&format!("/issues/{number}/comments"), PULLS)?;
        comments.dedup_by_key(|comment| comment.id);
        Ok(comments)
    }

    pub fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        Ok(self.list(&format!("/pulls/{number}/reviews"), PULLS)?)
    }

    /// Newest first. A commit that GitHub does not know has none.
    pub fn statuses(&self, sha: &Sha) -> Result<Vec<Status>> {
        Ok(found(self.list(&format!("/commits/{sha}/statuses"), "statuses: read"))?
            .unwrap_or_default())
    }

    /// The default branch's policy file, if it has one.
    pub fn policy_file(&self) -> Result<Option<Vec<u8>>> {
        let path = format!("/contents/{}", policy::PATH);
        let call = Call {
            accept: "application/vnd.github.raw+json",
            ..Call::new("GET", &path, "contents: read")
        };
        Ok(found(self.rest(&call))?.map(|response| response.body))
    }

    /// The paths in the default branch's policy folder.
    pub fn policy_folder(&self) -> Result<Vec<String>> {
        let listing: Option<Value> =
            found(self.get(&format!("/contents/{}", policy::FOLDER), "contents: read"))?;
        let paths = listing.iter().flat_map(items).filter_map(|entry| entry["path"].as_str());
        Ok(paths.map(str::to_owned).collect())
    }

    /// `None` if the commits have nothing in common, or GitHub gives up on them.
    pub fn compare(&self, from: &Sha, to: &Sha) -> Result<Option<Comparison>> {
        #[derive(Deserialize)]
        struct Reply {
            behind_by: u64,
            files: Option<Vec<File>>,
        }
        // A page's size applies to the commits, which are not needed. The first has all the files.
        let path = format!("/compare/{from}...{to}?per_page=1");
        Ok(found(self.get(&path, "contents: read"))?.map(|reply: Reply| Comparison {
            descends: reply.behind_by == 0,
            paths: reply.files.filter(|files| files.len() < MAX_COMPARED_FILES).map(paths_of),
        }))
    }

    /// The newest pull requests from this branch of the repository, whether open or closed.
    pub fn pulls_from(&self, repository: &str, branch: &str) -> Result<Vec<ListedPull>> {
        let owner = repository.split('/').next().unwrap_or_default();
        let path = format!("/pulls?state=all&per_page=100&head={owner}:{}", escape(branch));
        Ok(self.get(&path, PULLS)?)
    }

    pub fn can_write(&self, login: &str) -> Result<bool> {
        let reply: Option<Value> = found(
            self.get(&format!("/collaborators/{}/permission", escape(login)), "metadata: read"),
        )?;
        Ok(reply
            .is_some_and(|reply| reply["permission"] == "admin" || reply["permission"] == "write"))
    }

    pub fn branch_tip(&self, name: &str) -> Result<Sha> {
        let reply: Value = self.get(&format!("/branches/{}", escape(name)), "contents: read")?;
        reply["commit"]["sha"].as_str().unwrap_or_default().parse()
    }

    pub fn check_runs(&self, sha: &Sha) -> Result<Vec<CheckRun>> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<CheckRun>,
        }
        let pages =
            self.pages::<Page>(&format!("/commits/{sha}/check-runs?filter=all"), "checks: read")?;
        Ok(pages.into_iter().flat_map(|page| page.check_runs).collect())
    }

    pub fn workflow_runs(&self, sha: &Sha) -> Result<Vec<WorkflowRun>> {
        let pages = self.pages::<RunsPage>(&format!("/actions/runs?head_sha={sha}"), ACTIONS)?;
        Ok(pages.into_iter().flat_map(|page| page.workflow_runs).collect())
    }

    /// The newest 100 runs that were dispatched, of any workflow.
    pub fn dispatched_runs(&self) -> Result<Vec<WorkflowRun>> {
        let page: RunsPage =
            self.get("/actions/runs?event=workflow_dispatch&per_page=100", ACTIONS)?;
        Ok(page.workflow_runs)
    }

    pub fn workflow_run(&self, id: u64) -> Result<Option<WorkflowRun>> {
        found(self.get(&format!("/actions/runs/{id}"), ACTIONS))
    }

    /// The first 100 jobs of a workflow run.
    pub fn workflow_jobs(&self, run: u64) -> Result<Vec<WorkflowJob>> {
        #[derive(Deserialize)]
        struct Page {
            jobs: Vec<WorkflowJob>,
        }
        let page: Option<Page> =
            found(self.get(&format!("/actions/runs/{run}/jobs?per_page=100"), ACTIONS))?;
        Ok(page.map(|page| page.jobs).unwrap_or_default())
    }

    /// A commit's newest deployment.
    pub fn deployment(&self, sha: &Sha, environment: Option<&str>) -> Result<Option<Deployment>> {
        const NEEDS: &str = "deployments: read";
        let filter =
            environment.map(|name| format!("&environment={}", escape(name))).unwrap_or_default();
        let deployments: Vec<Deployment> =
            self.list(&format!("/deployments?sha={sha}{filter}"), NEEDS)?;
        let Some(mut newest) = deployments.into_iter().max_by_key(|it| it.id) else {
            return Ok(None);
        };
        newest.statuses = self.list(&format!("/deployments/{}/statuses", newest.id), NEEDS)?;
        newest.statuses.sort_by_key(|status| std::cmp::Reverse(status.id));
        Ok(Some(newest))
    }
}
