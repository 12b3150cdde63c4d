//! Creating git's blobs, trees and commits through the API.

use base64::prelude::*;
use serde_json::{Value, json};

use super::shapes;
use super::state::State;
use super::wire::Reply;

fn created(object: Option<Value>) -> Reply {
    object.map_or_else(|| Reply::error(422, "Validation Failed"), |it| Reply::json(201, &it))
}

impl State {
    pub(super) fn create_blob(&self, body: &Value) -> Reply {
        let bytes = body["content"].as_str().and_then(|content| match body["encoding"].as_str() {
            Some("base64") => BASE64_STANDARD.decode(content).ok(),
            None | Some("utf-8") => Some(content.into()),
            Some(_) => None,
        });
        created(
            bytes.and_then(|it| self.write_object("blobs", &["hash-object", "-w", "--stdin"], &it)),
        )
    }

    pub(super) fn create_tree(&self, body: &Value) -> Reply {
        let tree = || {
            let entries = body["tree"].as_array().filter(|entries| !entries.is_empty())?;
            let mut listing = String::new();
            for entry in entries {
                let [mode, kind, sha, path] =
                    ["mode", "type", "sha", "path"].map(|name| entry[name].as_str());
                listing += &format!("{} {} {}\t{}\n", mode?, kind?, sha?, path?);
            }
            let mut tree = self.write_object("trees", &["mktree"], listing.as_bytes())?;
            (tree["tree"], tree["truncated"]) = (entries.clone().into(), false.into());
            Some(tree)
        };
        created(tree())
    }

    pub(super) fn create_commit(&self, body: &Value) -> Reply {
        let commit = || {
            let (tree, message) = (body["tree"].as_str()?, body["message"].as_str()?);
            let (mut args, mut parents) = (vec!["commit-tree", tree], Vec::new());
            for parent in body["parents"].as_array().into_iter().flatten() {
                args.extend(["-p", parent.as_str()?]);
                parents.push(self.object_json("commits", parent.as_str()?));
            }
            let mut commit = self.write_object("commits", &args, message.as_bytes())?;
            let person =
                json!({"name": "GitHub", "email": "noreply@example.com", "date": shapes::time(0)});
            (commit["author"], commit["committer"]) = (person.clone(), person);
            (commit["tree"], commit["parents"]) = (self.object_json("trees", tree), parents.into());
            (commit["message"], commit["node_id"]) = (message.into(), "C".into());
            commit["verification"] = json!({"verified": false, "reason": "unsigned",
                "signature": null, "payload": null, "verified_at": null});
            Some(commit)
        };
        created(commit())
    }

    /// Runs the git command that writes an object and prints its id.
    fn write_object(&self, kind: &str, args: &[&str], input: &[u8]) -> Option<Value> {
        let sha = String::from_utf8(self.git.run(args, input)?).ok()?;
        Some(self.object_json(kind, sha.trim()))
    }

    fn object_json(&self, kind: &str, sha: &str) -> Value {
        let url = self.url(&format!("/git/{kind}/{sha}"));
        json!({"sha": sha, "url": url, "html_url": url})
    }
}
