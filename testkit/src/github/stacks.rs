//! The asynchronous merge, which is the only one that a member of a stack takes.

use serde_json::{Value, json};

use super::merging::head_ref;
use super::state::{AsyncMerge, PullState, State};
use super::wire::Reply;

fn result(status: &str, message: &str) -> Value {
    json!({"status": status, "details": {"message": message}})
}

fn merged(commit: &str) -> Value {
    json!({"status": "merged", "details": {"message": "Pull request was merged.", "sha": commit}})
}

impl State {
    /// Only the pull request's own state is checked here. The rules are checked when it runs.
    pub(super) fn start_merge(&mut self, pull: &PullState, body: &Value) -> Reply {
        let mut earlier = self.async_merges.values();
        if let Some(commit) = &pull.merge_commit {
            return Reply::json(200, &merged(commit));
        } else if pull.closed || pull.draft {
            return Reply::json(400, &result("failed", "Pull request is not ready to be merged."));
        } else if let Some(running) =
            earlier.find(|it| it.pull == pull.number && it.result["status"] == "pending")
        {
            return Reply::json(409, &running.result);
        }
        let uuid = format!("00000000-0000-4000-8000-{:012}", self.tick());
        let or = |field: &str, default: &str| body[field].as_str().unwrap_or(default).to_owned();
        let mut pending = result("pending", "Merge request enqueued.");
        for (field, value) in [
            ("uuid", uuid.clone()),
            ("merge_method", or("merge_method", "default")),
            ("merge_action", or("merge_action", "default")),
            ("expected_head_sha", or("sha", &self.head(pull))),
        ] {
            pending["details"][field] = value.into();
        }
        let merge =
            AsyncMerge { pull: pull.number, request: body.clone(), result: pending.clone() };
        self.async_merges.insert(uuid, merge);
        Reply::json(202, &pending)
    }

    /// The work in the background is done when it is first asked about, or when a test says so.
    pub fn finish_async_merges(&mut self) {
        for (uuid, mut merge) in self.async_merges.clone() {
            if merge.result["status"] == "pending" {
                merge.result = self.run_merge(merge.pull, &merge.request);
                self.async_merges.insert(uuid, merge);
            }
        }
    }

    fn run_merge(&mut self, number: u64, request: &Value) -> Value {
        let pull = self.pull_mut(number).clone();
        if self.rules_of(&pull).queue && request["merge_action"] != "direct_merge" {
            return match self.enqueue(number, request["sha"].as_str()) {
                Ok(_) => result("enqueued", "Pull request was added to the merge queue."),
                Err(why) => result("failed", &why),
            };
        }
        // Every open member below this one is merged with it.
        let is_below =
            |it: &&PullState| pull.stack.is_some() && !it.closed && it.branch == pull.base;
        if let Some(below) = self.pulls.values().find(is_below).map(|it| it.number) {
            let result = self.run_merge(below, &json!({"merge_method": request["merge_method"]}));
            let request = json!({"merge_method": request["merge_method"]});
            return if result["status"] == "merged" {
                self.run_merge(number, &request)
            } else {
                result
            };
        }
        // This kind of merge is atomic, so it never stalls half-way.
        let reply = self.land(&PullState { merge_stalls: false, ..pull.clone() }, false, request);
        let reply: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let Some(commit) = reply["sha"].as_str() else {
            return result("failed", reply["message"].as_str().unwrap_or_default());
        };
        self.restack_above(&pull, commit);
        merged(commit)
    }

    /// The next member is rebased onto the stack's base, and retargeted.
    fn restack_above(&mut self, landed: &PullState, commit: &str) {
        let is_above =
            |it: &&PullState| it.stack.is_some() && !it.closed && it.base == landed.branch;
        let Some(above) = self.pulls.values().find(is_above).cloned() else { return };
        if let Some(tree) = self.git.merged_tree(commit, &self.head(&above)) {
            self.git.set(&head_ref(&above), &self.git.commit_tree(&tree, &[commit], &above.title));
        }
        let now = self.tick();
        let above = self.pull_mut(above.number);
        (above.base, above.retargeted_at) = (landed.base.clone(), Some(now));
    }
}
