//! Webhook payloads: GitHub's published examples, with the fake's state laid over them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::{Value, json};

use super::merging::queue_ref;
use super::{FakeGitHub, Pull, REPOSITORY_ID};

#[derive(Clone, Debug)]
pub struct Event {
    /// As in `GITHUB_EVENT_NAME`.
    pub name: &'static str,
    pub payload: Value,
}

impl Event {
    /// Writes the payload into `folder`, for `GITHUB_EVENT_PATH`.
    pub fn write(&self, folder: &Path) -> PathBuf {
        let path = folder.join("event.json");
        fs::write(&path, self.payload.to_string()).expect("a written event");
        path
    }
}

#[derive(Deserialize)]
struct Webhook {
    name: String,
    examples: Vec<Value>,
}

static WEBHOOKS: LazyLock<Vec<Webhook>> = LazyLock::new(|| {
    let index = crate::tools::package("webhooks-examples").join("api.github.com/index.json");
    serde_json::from_slice(&fs::read(index).expect("the webhook examples"))
        .expect("a list of webhooks")
});

/// A time by the real clock, as GitHub writes it.
pub fn time_ago(age: Duration) -> String {
    humantime::format_rfc3339_seconds(SystemTime::now() - age).to_string()
}

fn overlay(under: &mut Value, over: Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(key, value)| overlay(under.entry(key).or_insert(Value::Null), value));
        }
        (under, over) => *under = over,
    }
}

impl FakeGitHub {
    /// The `push` event for the newest commit of `branch`.
    pub fn push_event(&self, branch: &str) -> Event {
        let webhook = WEBHOOKS.iter().find(|webhook| webhook.name == "push");
        let mut payload = webhook.expect("a published event").examples[0].clone();
        let (after, state) = (self.tip(branch), self.state());
        let fields = json!({"ref": format!("refs/heads/{branch}"), "after": after, "deleted": false,
            "repository": state.repo_json(&state.repository)});
        overlay(&mut payload, fields);
        Event { name: "push", payload }
    }

    /// The `workflow_dispatch` events that have been asked for since the last call.
    pub fn take_dispatches(&self) -> Vec<Event> {
        let mut state = self.state();
        let repository = state.repo_json(&state.repository);
        let event = |dispatch: super::Dispatch| Event {
            name: "workflow_dispatch",
            payload: json!({"inputs": dispatch.inputs, "ref": format!("refs/heads/{}", dispatch.branch), "repository": repository}),
        };
        state.dispatches.drain(..).map(event).collect()
    }
}

impl Pull {
    fn example(&self, name: &'static str, action: &str, sender: &str, fields: Value) -> Event {
        let examples = &WEBHOOKS
            .iter()
            .find(|webhook| webhook.name == name)
            .expect("a published event")
            .examples;
        let mut payload = examples
            .iter()
            .find(|example| example["action"] == action)
            .unwrap_or(&examples[0])
            .clone();
        let state = self.github.state();
        let repository = state.repo_json(&state.repository);
        overlay(
            &mut payload,
            json!({"action": action, "repository": repository, "sender": state.user_json(sender)}),
        );
        overlay(&mut payload, fields);
        Event { name, payload }
    }

    /// A `pull_request` event, such as `opened`, for the pull request as it is now.
    pub fn event(&self, action: &str) -> Event {
        let (mut pull, author) =
            self.with(|state, pull| (state.pull_json(pull), pull.author.clone()));
        pull["updated_at"] = time_ago(Duration::ZERO).into();
        self.example(
            "pull_request",
            action,
            &author,
            json!({"number": self.number, "pull_request": pull}),
        )
    }

    /// Changes the base branch, and returns the `edited` event.
    pub fn retarget_event(&self, base: &str) -> Event {
        let changes = json!({"base": {"ref": {"from": self.edit(|pull| pull.base.clone())}, "sha": {"from": self.base()}}});
        self.retarget(base);
        let mut event = self.event("edited");
        event.payload["changes"] = changes;
        event
    }

    /// Posts a comment, and returns the `issue_comment` event.
    pub fn comment_event(&self, author: &str, body: &str) -> Event {
        let comment = self.say(author, body);
        let fields = self.with(|state, pull| {
            let issue = json!({"number": pull.number, "title": pull.title, "pull_request": {"url": state.api_url()}});
            json!({"comment": state.comment_json(&comment), "issue": issue})
        });
        self.example("issue_comment", "created", author, fields)
    }

    /// The `merge_group` event of a queued pull request.
    pub fn merge_group_event(&self) -> Event {
        let group = self.with(|state, pull| {
            let (base, head) = (state.base(pull), pull.queued.as_ref().expect("a queued pull request"));
            json!({"head_sha": head, "head_ref": queue_ref(pull, &base), "head_commit": {"id": head, "timestamp": time_ago(Duration::ZERO)},
                "base_sha": base, "base_ref": format!("refs/heads/{}", pull.base)})
        });
        self.example("merge_group", "checks_requested", "maintainer", json!({"merge_group": group}))
    }

    /// The `workflow_run` event for another workflow that has finished on the head.
    pub fn workflow_run_event(&self) -> Event {
        let run = self.with(|state, pull| {
            let side = |branch: &str, sha| json!({"ref": branch, "sha": sha, "repo": {"id": REPOSITORY_ID}});
            let listed = json!({"number": pull.number, "head": side(&pull.branch, state.head(pull)),
                "base": side(&pull.base, state.base(pull))});
            // GitHub lists no pull request for a fork's run.
            let pulls = if pull.fork.is_some() { json!([]) } else { json!([listed]) };
            json!({"head_sha": state.head(pull), "head_branch": pull.branch, "event": "pull_request", "pull_requests": pulls})
        });
        self.example("workflow_run", "completed", "author", json!({"workflow_run": run}))
    }
}
