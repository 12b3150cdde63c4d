//! What a branch requires, under rulesets and classic protection alike.

use proofrun_core::model::Sha;
use proofrun_core::model::policy::MergeMethod;
use serde::Deserialize;
use serde_json::Value;

use super::client::{GitHub, items};
use super::failure::Failure;
use super::pages::join;
use super::reads::escape;

pub struct Branch {
    pub name: String,
    pub tip: Sha,
    pub is_protected: bool,
    /// The names of the required statuses and check runs.
    pub required: Vec<String>,
    /// The merge methods that a ruleset rules out.
    pub forbidden_methods: Vec<MergeMethod>,
}

impl GitHub {
    pub fn default_branch(&self) -> Result<Branch, Failure> {
        let repository: Value = self.get("", "metadata: read")?;
        self.branch(repository["default_branch"].as_str().unwrap_or_default())
    }

    pub fn branch(&self, name: &str) -> Result<Branch, Failure> {
        let (branch, rules) = std::thread::scope(|scope| {
            let rules = scope.spawn(|| self.rules(name));
            (
                self.get::<Value>(&format!("/branches/{}", escape(name)), "contents: read"),
                join(rules),
            )
        });
        let (branch, rules) = (branch?, rules?);
        let classic = items(&branch["protection"]["required_status_checks"]["contexts"]);
        let ruled =
            rules.iter().flat_map(|rule| items(&rule["parameters"]["required_status_checks"]));
        let names = classic.chain(ruled.map(|check| &check["context"])).filter_map(Value::as_str);
        let forbids = |rule: &Value, method: &MergeMethod| {
            let allowed =
                Vec::<MergeMethod>::deserialize(&rule["parameters"]["allowed_merge_methods"]);
            allowed.is_ok_and(|allowed| !allowed.contains(method))
                || (rule["type"] == "required_linear_history" && *method == MergeMethod::Merge)
        };
        let mut forbidden_methods =
            vec![MergeMethod::Squash, MergeMethod::Merge, MergeMethod::Rebase];
        forbidden_methods.retain(|method| rules.iter().any(|rule| forbids(rule, method)));
        Ok(Branch {
            name: name.to_owned(),
            tip: branch["commit"]["sha"].as_str().unwrap_or_default().parse()?,
            is_protected: branch["protected"] == true,
            required: names.map(str::to_owned).collect(),
            forbidden_methods,
        })
    }

    /// A plan or a server that has no rulesets refuses this call, which means that there are none.
    fn rules(&self, branch: &str) -> Result<Vec<Value>, Failure> {
        match self.list(&format!("/rules/branches/{}", escape(branch)), "metadata: read") {
            Err(failure) if failure.is_forbidden() || failure.status == Some(404) => Ok(Vec::new()),
            listed => listed,
        }
    }
}
