//! What the gate changes on GitHub.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofrun_core::model::Sha;
use proofrun_core::model::policy::MergeMethod;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::Call;
use super::client::{GitHub, parse};
use super::failure::Failure;
use super::reads::escape;
use super::types::{AsyncMerge, Comment, NewStatus, Pull};

const COMMENTS: &str = "pull-requests: write";
const CONTENTS: &str = "contents: write";
const ENQUEUE: &str = "mutation($input: EnqueuePullRequestInput!) {
  enqueuePullRequest(input: $input) { mergeQueueEntry { position } }
}";

impl GitHub {
    pub fn post_status(&self, sha: &Sha, status: &NewStatus) -> Result<(), Failure> {
        let (path, body) = (format!("/statuses/{sha}"), Some(json!(status)));
        self.rest(&Call { body, ..Call::new("POST", &path, "statuses: write") }).map(drop)
    }

    /// This is never retried, because a second attempt could make a second comment.
    pub fn create_comment(&self, number: u64, body: &str) -> Result<Comment, Failure> {
        let path = format!("/issues/{number}/comments");
        self.write_once("POST", &path, COMMENTS, json!({"body": body}))
    }

    /// This is never retried, because the comment may have changed since `body` was made from it.
    pub fn edit_comment(&self, id: u64, body: &str) -> Result<Comment, Failure> {
        let path = format!("/issues/comments/{id}");
        self.write_once("PATCH", &path, COMMENTS, json!({"body": body}))
    }

    /// GitHub keeps one of each reaction from each user, so this is safe to repeat.
    pub fn react(&self, comment: u64, content: &str) -> Result<(), Failure> {
        let path = format!("/issues/comments/{comment}/reactions");
        let body = Some(json!({"content": content}));
        self.rest(&Call { body, ..Call::new("POST", &path, COMMENTS) }).map(drop)
    }

    pub fn delete_comment(&self, id: u64) -> Result<(), Failure> {
        match self.rest(&Call::new("DELETE", &format!("/issues/comments/{id}"), COMMENTS)) {
            Ok(_) | Err(Failure { status: Some(404), .. }) => Ok(()),
            Err(failure) => Err(failure),
        }
    }

    /// Merges exactly the head in `pull`, and returns the new commit. This is never retried.
    pub fn merge(
        &self,
        pull: &Pull,
        method: MergeMethod,
        message: Option<&str>,
    ) -> Result<Option<String>, Failure> {
        let path = format!("/pulls/{}/merge", pull.number);
        let reply: Value =
            self.write_once("PUT", &path, CONTENTS, merge_body(pull, Some(method), message))?;
        Ok(reply["sha"].as_str().map(str::to_owned))
    }

    /// Starts the only kind of merge that a stack takes. With no method, it joins the merge queue.
    /// It also merges every pull request below this one.
    pub fn start_merge(
        &self,
        pull: &Pull,
        method: Option<MergeMethod>,
        message: Option<&str>,
    ) -> Result<AsyncMerge, Failure> {
        let mut body = merge_body(pull, method, message);
        body["merge_action"] = if method.is_some() { "direct_merge" } else { "merge_queue" }.into();
        let path = format!("/pulls/{}/merge-async", pull.number);
        self.write_once("PUT", &path, CONTENTS, body)
    }

    pub fn merge_result(&self, pull: &Pull, uuid: &str) -> Result<AsyncMerge, Failure> {
        self.get(&format!("/pulls/{}/merge-async/{}", pull.number, escape(uuid)), CONTENTS)
    }

    /// Starts the workflow in `file`, as it is on `branch`. Returns the run's id, if the server
    /// gives one.
    pub fn dispatch(
        &self,
        file: &str,
        branch: &str,
        inputs: &Value,
    ) -> Result<Option<u64>, Failure> {
        const DETAILS: &str = "return_run_details";
        let path = format!("/actions/workflows/{}/dispatches", escape(file));
        let send = |body| {
            self.rest(&Call { body: Some(body), ..Call::new("POST", &path, "actions: write") })
        };
        let response = match send(json!({"ref": branch, "inputs": inputs, DETAILS: true})) {
            // Older releases of Enterprise Server refuse that key.
            Err(failure) if failure.says(DETAILS) => send(json!({"ref": branch, "inputs": inputs})),
            answer => answer,
        }?;
        Ok(parse::<Value>(&response).ok().and_then(|reply| reply["workflow_run_id"].as_u64()))
    }

    /// Makes a commit that has only these files, and no parent. Nothing refers to it yet.
    pub fn commit_files(&self, files: &[(String, Vec<u8>)], message: &str) -> Result<Sha, Failure> {
        #[derive(Deserialize)]
        struct Object {
            sha: Sha,
        }
        let create = |path, body| -> Result<Sha, Failure> {
            let call = Call { body: Some(body), ..Call::new("POST", path, CONTENTS) };
            Ok(parse::<Object>(&self.rest(&call)?)?.sha)
        };
        let mut entries = Vec::new();
        for (path, bytes) in files {
            let blob = json!({"content": STANDARD.encode(bytes), "encoding": "base64"});
            let sha = create("/git/blobs", blob)?;
            entries.push(json!({"path": path, "mode": "100644", "type": "blob", "sha": sha}));
        }
        let tree = create("/git/trees", json!({"tree": entries}))?;
        create("/git/commits", json!({"message": message, "tree": tree, "parents": []}))
    }

    /// Creates `refs/NAME`, or returns `false` if it exists. Of two requests for one name, GitHub
    /// lets only the first succeed.
    pub fn create_ref(&self, name: &str, sha: &Sha) -> Result<bool, Failure> {
        let body = json!({"ref": format!("refs/{name}"), "sha": sha});
        match self.write_once::<Value>("POST", "/git/refs", CONTENTS, body) {
            Ok(_) => Ok(true),
            Err(failure) if failure.says("already exists") => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    /// This is never retried, because someone else may have created the ref again by then.
    pub fn delete_ref(&self, name: &str) -> Result<(), Failure> {
        let path = format!("/git/refs/{name}");
        match self.rest(&Call { repeatable: false, ..Call::new("DELETE", &path, CONTENTS) }) {
            Err(failure) if !failure.says("does not exist") => Err(failure),
            _ => Ok(()),
        }
    }

    pub fn update_branch(&self, pull: &Pull) -> Result<(), Failure> {
        let path = format!("/pulls/{}/update-branch", pull.number);
        let body = json!({"expected_head_sha": pull.head.sha});
        self.write_once::<Value>("PUT", &path, CONTENTS, body).map(drop)
    }

    pub fn enqueue(&self, pull: &Pull) -> Result<(), Failure> {
        let input = json!({"pullRequestId": pull.node_id, "expectedHeadOid": pull.head.sha});
        self.graphql(ENQUEUE, &json!({"input": input}), CONTENTS).map(drop)
    }

    /// Sends a request that is not safe to repeat, and reads its reply.
    fn write_once<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        needs: &str,
        body: Value,
    ) -> Result<T, Failure> {
        let call = Call { body: Some(body), repeatable: false, ..Call::new(method, path, needs) };
        Ok(parse(&self.rest(&call)?)?)
    }
}

fn merge_body(pull: &Pull, method: Option<MergeMethod>, message: Option<&str>) -> Value {
    let mut body = json!({"sha": pull.head.sha});
    if let Some(method) = method {
        body["merge_method"] = json!(method);
    }
    if let Some(message) = message {
        body["commit_message"] = message.into();
    }
    body
}
