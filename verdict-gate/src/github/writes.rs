//! What the gate changes on GitHub.

use proofrun_core::model::Sha;
use proofrun_core::model::policy::MergeMethod;
use serde_json::{Value, json};

use super::client::{Call, Failure, GitHub, parse};
use super::types::{Comment, NewStatus, Pull, Status};

const COMMENTS: &str = "pull-requests: write";
const MERGES: &str = "contents: write";
const ENQUEUE: &str = "mutation($input: EnqueuePullRequestInput!) {
  enqueuePullRequest(input: $input) { mergeQueueEntry { position } }
}";

impl GitHub {
    pub fn post_status(&self, sha: &Sha, status: &NewStatus) -> Result<Status, Failure> {
        let path = format!("/statuses/{sha}");
        Ok(parse(&self.rest(&Call {
            body: Some(json!(status)),
            ..Call::new("POST", &path, "statuses: write")
        })?)?)
    }

    /// This is never retried, because a second attempt could make a second comment.
    pub fn create_comment(&self, number: u64, body: &str) -> Result<Comment, Failure> {
        let (path, body) = (format!("/issues/{number}/comments"), Some(json!({"body": body})));
        Ok(parse(&self.rest(&Call {
            body,
            repeatable: false,
            ..Call::new("POST", &path, COMMENTS)
        })?)?)
    }

    /// This is never retried, because the comment may have changed since `body` was made from it.
    pub fn edit_comment(&self, id: u64, body: &str) -> Result<Comment, Failure> {
        let (path, body) = (format!("/issues/comments/{id}"), Some(json!({"body": body})));
        Ok(parse(&self.rest(&Call {
            body,
            repeatable: false,
            ..Call::new("PATCH", &path, COMMENTS)
        })?)?)
    }

    pub fn delete_comment(&self, id: u64) -> Result<(), Failure> {
        match self.rest(&Call::new("DELETE", &format!("/issues/comments/{id}"), COMMENTS)) {
            Ok(_) | Err(Failure { status: Some(404), .. }) => Ok(()),
            Err(failure) => Err(failure),
        }
    }

    /// Merges exactly the head in `pull`, and returns the new commit. This is never retried.
    pub fn merge(&self, pull: &Pull, method: MergeMethod) -> Result<Option<String>, Failure> {
        let reply =
            self.put_once(pull, "merge", json!({"sha": pull.head.sha, "merge_method": method}))?;
        Ok(reply["sha"].as_str().map(str::to_owned))
    }

    pub fn update_branch(&self, pull: &Pull) -> Result<(), Failure> {
        self.put_once(pull, "update-branch", json!({"expected_head_sha": pull.head.sha})).map(drop)
    }

    pub fn enqueue(&self, pull: &Pull) -> Result<(), Failure> {
        let input = json!({"pullRequestId": pull.node_id, "expectedHeadOid": pull.head.sha});
        self.graphql(ENQUEUE, &json!({"input": input}), MERGES).map(drop)
    }

    fn put_once(&self, pull: &Pull, action: &str, body: Value) -> Result<Value, Failure> {
        let path = format!("/pulls/{}/{action}", pull.number);
        Ok(parse(&self.rest(&Call {
            body: Some(body),
            repeatable: false,
            ..Call::new("PUT", &path, MERGES)
        })?)?)
    }
}
