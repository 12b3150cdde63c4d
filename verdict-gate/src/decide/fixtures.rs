//! A pull request for the table tests to vary. As it is, it passes and can be merged.

use proofrun_core::model::Slug;
use proofrun_core::model::policy::Policy;
use proofrun_core::model::record::{Outcome, Record, Subject};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::facts::Facts;
use super::memory::Memory;
use super::trigger::{Kind, Trigger};
use crate::github::types::{Comment, Status, StatusState, Timeline};

pub const HEAD: &str = "1111111111111111111111111111111111111111";
pub const BASE: &str = "2222222222222222222222222222222222222222";
pub const OTHER: &str = "3333333333333333333333333333333333333333";

pub type Change = fn(&mut Facts);

pub fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn facts() -> Facts {
    let repo =
        json!({"id": 1, "full_name": "acme/shop", "default_branch": "main", "clone_url": ""});
    Facts {
        name: Slug::nearest("proofrun"),
        trigger: Trigger { kind: Kind::Changed, time: Some(0), ..Trigger::default() },
        pull: from(
            json!({"number": 7, "node_id": "", "html_url": "", "title": "", "state": "open",
            "user": {"login": "author", "type": "User"}, "merged": false, "changed_files": 1,
            "mergeable_state": "clean", "labels": [], "head": {"ref": "fix", "sha": HEAD, "repo": repo},
            "base": {"ref": "main", "sha": BASE, "repo": repo}}),
        ),
        timeline: Timeline::default(),
        policy: Ok(Policy::default()),
        paths: Some(vec!["price.py".into()]),
        comments: Vec::new(),
        reports: Vec::new(),
        memory: Memory::default(),
        statuses: Default::default(),
        writers: ["maintainer".to_owned()].into(),
    }
}

pub fn comment(login: &str, body: &str) -> Comment {
    from(json!({"id": 1, "html_url": "", "user": {"login": login, "type": "User"}, "body": body,
        "created_at": "", "updated_at": ""}))
}

pub fn add_status(facts: &mut Facts, context: &str, state: StatusState, description: &str) {
    let statuses = facts.statuses.entry(from(json!(HEAD))).or_default();
    let (id, description) = (statuses.len() as u64, Some(description.into()));
    let (context, created_at) = (context.into(), String::new());
    statuses.insert(
        0,
        Status { id, context, state, description, target_url: None, creator: None, created_at },
    );
}

pub fn record(created: u64, conclusion: &str) -> Record {
    let subject: Subject =
        from(json!({"repository": "acme/shop", "pull": 7, "base_branch": "main",
        "merge_queue": false, "head": HEAD, "base": BASE, "policy": Policy::default().hash(),
        "contract": ""}));
    let verdict = from(json!({"verdict": conclusion, "commit": HEAD, "summary": "",
        "alters_behaviour": true, "setup": "", "checks": [], "missing": ""}));
    Record::new(created, subject, "claude", Outcome::Verdict(verdict))
}
