//! Branch rules, real merges, branch updates and the merge queue.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::state::{Merge, PullState, Rules, State, Token};
use super::wire::Reply;

impl State {
    pub(super) fn rules_for(&self, branch: &str) -> Rules {
        if branch == "main" { self.rules.clone() } else { Rules::default() }
    }

    /// A member of a stack is held to the rules of the stack's base.
    pub(super) fn rules_of(&self, pull: &PullState) -> Rules {
        self.rules_for(pull.stack.as_ref().unwrap_or(&pull.base))
    }

    pub(super) fn review_decision(&self, pull: &PullState) -> Option<&'static str> {
        let opinions = pull.reviews.iter().filter(|(_, state)| *state != "COMMENTED");
        let last: BTreeMap<_, _> = opinions.map(|(login, state)| (login, *state)).collect();
        let count = |wanted| last.values().filter(|state| **state == wanted).count();
        match self.rules_of(pull).approvals {
            0 => None,
            _ if count("CHANGES_REQUESTED") > 0 => Some("CHANGES_REQUESTED"),
            needed if count("APPROVED") < needed => Some("REVIEW_REQUIRED"),
            _ => Some("APPROVED"),
        }
    }

    fn unmet_rule(&self, pull: &PullState) -> Option<String> {
        let (rules, head) = (self.rules_of(pull), self.head(pull));
        let passes = |name: &str| {
            let check = self.checks.iter().rfind(|check| {
                check.sha == head
                    && check.name == name
                    && rules.required_app.is_none_or(|app| app == self.app_of(check))
            });
            let check = check
                .map(|check| matches!(check.conclusion, Some("success" | "neutral" | "skipped")));
            // The statuses here are all posted by GitHub Actions.
            let status = self
                .status(&head, name)
                .filter(|_| rules.required_app.is_none_or(|app| app == 15368))
                .map(|status| status.state == "success");
            check.or(status).is_some() && check != Some(false) && status != Some(false)
        };
        if let Some(name) = rules.required.iter().find(|name| !passes(name)) {
            return Some(format!("Required status check \"{name}\" is expected."));
        }
        if self.review_decision(pull).is_some_and(|decision| decision != "APPROVED") {
            return Some(
                "At least 1 approving review is required by reviewers with write access.".into(),
            );
        }
        rules.unmet.map(|rule| format!("The rule {rule} is not met."))
    }

    pub(super) fn mergeable_state(&self, pull: &PullState) -> &'static str {
        let (base, head) = (self.base(pull), self.head(pull));
        if pull.closed || pull.computing > 0 {
            "unknown"
        } else if self.git.merged_tree(&base, &head).is_none() {
            "dirty"
        } else if self.unmet_rule(pull).is_some() {
            "blocked"
        } else if self.rules_for(&pull.base).up_to_date && !self.git.contains(&head, &base) {
            "behind"
        } else {
            "clean"
        }
    }

    pub(super) fn merge(&mut self, pull: &PullState, token: &Token, body: &Value) -> Reply {
        if pull.stack.is_some() {
            return Reply::error(403, "A stacked pull request must be merged asynchronously.");
        }
        self.land(pull, token.bypasses_rules, body)
    }

    pub(super) fn land(&mut self, pull: &PullState, bypasses_rules: bool, body: &Value) -> Reply {
        let (base, head) = (self.base(pull), self.head(pull));
        let method = body["merge_method"].as_str().unwrap_or("merge");
        if body["sha"].as_str().is_some_and(|sha| sha != head) {
            return Reply::error(409, "Head branch was modified. Review and try the merge again.");
        }
        let Some(tree) = self.git.merged_tree(&base, &head).filter(|_| !pull.closed && !pull.draft)
        else {
            return Reply::error(405, "Pull Request is not mergeable");
        };
        let ruled = self.rules_of(pull).methods;
        if !self.merge_methods.contains(&method) || !(ruled.is_empty() || ruled.contains(&method)) {
            return Reply::error(
                405,
                &format!("The {method} method is not allowed on this repository."),
            );
        }
        let queue = self
            .rules_for(&pull.base)
            .queue
            .then(|| "Changes must be made through the merge queue".into());
        let behind = || {
            (self.mergeable_state(pull) == "behind")
                .then(|| "The head branch is not up to date.".into())
        };
        if let Some(rule) =
            queue.or_else(|| self.unmet_rule(pull)).or_else(behind).filter(|_| !bypasses_rules)
        {
            return Reply::error(405, &format!("Repository rule violations found\n\n{rule}\n\n"));
        }
        // The repository's setting is the title alone, so only a given body credits co-authors.
        let detail = body["commit_message"].as_str().unwrap_or_default();
        let title = format!("{} (#{})\n\n{detail}", pull.title, pull.number);
        let commit = match method {
            "merge" => self.git.commit_tree(&tree, &[&base, &head], &title),
            "squash" => self.git.commit_tree(&tree, &[&base], &title),
            _ => match self.rebased(&base, &head) {
                Some(commit) => commit,
                None => return Reply::error(405, "This branch can't be rebased"),
            },
        };
        self.git.set(&format!("refs/heads/{}", pull.base), &commit);
        let (number, method) = (pull.number, method.to_owned());
        self.merges.push(Merge {
            pull: number,
            head,
            base: pull.base.clone(),
            method,
            commit: commit.clone(),
        });
        if pull.merge_stalls {
            return Reply::error(500, "Server Error");
        }
        let pull = self.pull_mut(number);
        (pull.closed, pull.merge_commit, pull.final_base) =
            (true, Some(commit.clone()), Some(base));
        Reply::json(
            200,
            &json!({"sha": commit, "merged": true, "message": "Pull Request successfully merged"}),
        )
    }

    /// Each of the head's commits, made again on `base`.
    pub(super) fn rebased(&self, base: &str, head: &str) -> Option<String> {
        let range = format!("{base}..{head}");
        let log =
            self.git.run(&["log", "--reverse", "--no-merges", "--format=%H %s", &range], b"")?;
        String::from_utf8_lossy(&log).lines().try_fold(base.to_owned(), |tip, line| {
            let (commit, subject) = line.split_once(' ')?;
            Some(self.git.commit_tree(&self.git.merged_tree(base, commit)?, &[&tip], subject))
        })
    }

    pub(super) fn update_branch(&mut self, pull: &PullState, body: &Value) -> Reply {
        let (base, head) = (self.base(pull), self.head(pull));
        if body["expected_head_sha"].as_str().is_some_and(|sha| sha != head) {
            return Reply::error(422, "expected head sha didn't match current head ref.");
        }
        let Some(tree) = self.git.merged_tree(&base, &head) else {
            return Reply::error(422, "merge conflict between base and head");
        };
        let commit =
            self.git.commit_tree(&tree, &[&head, &base], &format!("Merge branch '{}'", pull.base));
        self.git.set(&head_ref(pull), &commit);
        Reply::json(202, &json!({"message": "Updating pull request branch.", "url": self.origin}))
    }

    /// Builds the merge group's commit and its ref.
    pub(super) fn enqueue(
        &mut self,
        number: u64,
        expected: Option<&str>,
    ) -> Result<String, String> {
        let pull = self.pulls.get(&number).cloned().ok_or("Could not resolve to a node")?;
        let (base, head) = (self.base(&pull), self.head(&pull));
        if !self.rules_for(&pull.base).queue {
            return Err("No merge queue found for the base branch".into());
        } else if expected.is_some_and(|sha| sha != head) {
            return Err("Expected head oid does not match the pull request's head".into());
        } else if pull.queued.is_some() {
            return Err("Pull request is already in the queue".into());
        } else if let Some(rule) = self.unmet_rule(&pull) {
            return Err(rule);
        }
        let tree = self.git.merged_tree(&base, &head).ok_or("Pull request has merge conflicts")?;
        let commit = self.git.commit_tree(&tree, &[&base], &format!("{} (#{number})", pull.title));
        self.git.set(&queue_ref(&pull, &base), &commit);
        self.pull_mut(number).queued = Some(commit.clone());
        Ok(commit)
    }
}

/// The ref that a push to the pull request moves. A fork's branch is not in this repository.
pub(super) fn head_ref(pull: &PullState) -> String {
    match pull.fork {
        Some(_) => format!("refs/pull/{}/head", pull.number),
        None => format!("refs/heads/{}", pull.branch),
    }
}

pub(super) fn queue_ref(pull: &PullState, base: &str) -> String {
    format!("refs/heads/gh-readonly-queue/{}/pr-{}-{base}", pull.base, pull.number)
}
