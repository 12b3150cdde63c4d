//! What the default branch requires, under rulesets and classic protection alike.

use serde_json::Value;

use super::client::{Failure, GitHub};
use super::reads::escape;

pub struct Protection {
    pub branch: String,
    /// The names of the required statuses and check runs.
    pub required: Vec<String>,
}

impl GitHub {
    pub fn protection(&self) -> Result<Protection, Failure> {
        let repository: Value = self.get("", "metadata: read")?;
        let branch = repository["default_branch"].as_str().unwrap_or_default().to_owned();
        let rules = self.rules(&branch)?;
        let classic: Value =
            self.get(&format!("/branches/{}", escape(&branch)), "contents: read")?;
        let classic = items(&classic["protection"]["required_status_checks"]["contexts"]);
        let ruled =
            rules.iter().flat_map(|rule| items(&rule["parameters"]["required_status_checks"]));
        let names = classic.chain(ruled.map(|check| &check["context"])).filter_map(Value::as_str);
        Ok(Protection { required: names.map(str::to_owned).collect(), branch })
    }

    /// A plan or a server that has no rulesets refuses this call, which means that there are none.
    fn rules(&self, branch: &str) -> Result<Vec<Value>, Failure> {
        match self.list(&format!("/rules/branches/{}", escape(branch)), "metadata: read") {
            Err(failure) if failure.is_forbidden() || failure.status == Some(404) => Ok(Vec::new()),
            listed => listed,
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
