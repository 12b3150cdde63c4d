//! GitHub's JSON for the fake's state, with every field that its OpenAPI description requires.

use serde_json::{Value, json};

use super::REPOSITORY_ID;
use super::bare::Changed;
use super::state::{
    CheckRun, Comment, Deployment, PullState, Reaction, RunStart, State, Status, WorkflowRun,
};

/// The fake's clock as a timestamp.
pub fn time(tick: u64) -> String {
    format!(
        "2026-01-{:02}T{:02}:{:02}:{:02}Z",
        1 + tick / 86_400,
        tick / 3600 % 24,
        tick / 60 % 60,
        tick % 60
    )
}

fn fill(value: &mut Value, names: &str, with: &Value) {
    names.split_whitespace().for_each(|name| value[name] = with.clone());
}

/// Adds `url`, and the `NAME_url` fields that no client of the fake follows.
fn linked(mut value: Value, url: &str, names: &str) -> Value {
    value["url"] = url.into();
    names.split_whitespace().for_each(|name| value[format!("{name}_url")] = url.into());
    value
}

fn entity(id: u64, mut value: Value) -> Value {
    (value["id"], value["node_id"]) = (id.into(), format!("N_{id}").into());
    fill(&mut value, "created_at updated_at", &time(id % 1_000_000).into());
    value
}

fn number_for(name: &str) -> u64 {
    name.bytes().fold(0, |hash, byte| (hash * 31 + u64::from(byte)) % 999_983)
}

impl State {
    pub(super) fn url(&self, rest: &str) -> String {
        format!("{}/repos/{}{rest}", self.api_url(), self.repository)
    }

    fn page_url(&self, pull: u64) -> String {
        format!("{}/{}/pull/{pull}", self.origin, self.repository)
    }

    pub(super) fn user_json(&self, login: &str) -> Value {
        let (id, kind) = (number_for(login), if login.ends_with("[bot]") { "Bot" } else { "User" });
        let user = json!({"id": id, "node_id": format!("U_{id}"), "login": login, "type": kind,
            "site_admin": false, "gravatar_id": ""});
        let links = "avatar html followers following gists starred subscriptions organizations repos events received_events";
        linked(user, &format!("{}/users/{id}", self.api_url()), links)
    }

    pub(super) fn repo_json(&self, full_name: &str) -> Value {
        let (owner, name) = full_name.split_once('/').unwrap_or_default();
        let fork = full_name != self.repository;
        let repo = json!({"name": name, "full_name": full_name, "owner": self.user_json(owner), "fork": fork,
            "default_branch": "main", "pushed_at": time(0),
            "clone_url": format!("{}/{full_name}.git", self.origin), "html_url": format!("{}/{full_name}", self.origin)});
        let links = "archive assignees blobs branches collaborators comments commits compare contents contributors \
            deployments downloads events forks git_commits git_refs git_tags git hooks issue_comment issue_events \
            issues keys labels languages merges milestones notifications pulls releases ssh stargazers statuses \
            subscribers subscription svn tags teams trees";
        let mut repo = linked(entity(REPOSITORY_ID + u64::from(fork), repo), &self.url(""), links);
        fill(&mut repo, "description homepage language license mirror_url", &Value::Null);
        let flags = "private archived disabled has_issues has_projects has_wiki has_pages has_downloads has_discussions";
        fill(&mut repo, flags, &false.into());
        let counts = "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count \
            network_count subscribers_count";
        fill(&mut repo, counts, &0.into());
        repo
    }

    pub(super) fn pull_json(&self, pull: &PullState) -> Value {
        let (base, head, state) = (self.base(pull), self.head(pull), self.mergeable_state(pull));
        let url = self.url(&format!("/pulls/{}", pull.number));
        let side = |branch: &str, sha: &str, repo: &str| {
            let owner = repo.split('/').next().unwrap_or_default();
            json!({"label": format!("{owner}:{branch}"), "ref": branch, "sha": sha,
                "repo": self.repo_json(repo), "user": self.user_json(owner)})
        };
        let label = |name: &String| {
            json!({"id": number_for(name), "node_id": "L", "url": url, "name": name, "description": null,
                "color": "ededed", "default": false, "archived_by": null, "archived_at": null})
        };
        let mut value = json!({
            "number": pull.number, "title": pull.title, "body": pull.body, "user": self.user_json(&pull.author),
            "state": if pull.closed { "closed" } else { "open" }, "draft": pull.draft,
            "labels": pull.labels.iter().map(label).collect::<Vec<_>>(),
            "base": side(&pull.base, &base, &self.repository),
            "head": side(&pull.branch, &head, pull.fork.as_ref().unwrap_or(&self.repository)),
            "merged": pull.merge_commit.is_some(), "merge_commit_sha": pull.merge_commit,
            "mergeable": (state != "unknown").then_some(state != "dirty"), "mergeable_state": state,
            "changed_files": self.git.changes(&base, &head).len(), "html_url": self.page_url(pull.number),
            "comments": self.comments.iter().filter(|comment| comment.pull == pull.number).count(),
            "author_association": "CONTRIBUTOR", "_links": {}, "requested_teams": [],
            "requested_reviewers": pull.requested_reviewers.iter().map(|it| self.user_json(it)).collect::<Vec<_>>(),
            "stack": pull.stack.as_ref().map(|trunk| json!({"base": {"ref": trunk, "sha": self.git.branch(trunk)}})),
        });
        let links = "comments commits statuses html issue review_comments review_comment self";
        fill(&mut value["_links"], links, &json!({"href": url}));
        fill(
            &mut value,
            "assignee closed_at merged_at merged_by milestone auto_merge",
            &Value::Null,
        );
        fill(&mut value, "locked maintainer_can_modify", &false.into());
        fill(&mut value, "additions deletions commits review_comments", &0.into());
        let links = "diff patch issue commits review_comments review_comment comments statuses";
        linked(entity(pull.number, value), &url, links)
    }

    /// `at` is the commit that has the file.
    pub(super) fn file_json(&self, file: Changed, at: &str) -> Value {
        let mut value = json!({"filename": file.path, "status": file.status, "sha": null});
        fill(
            &mut value,
            "blob_url raw_url contents_url",
            &self.url(&format!("/contents/file?ref={at}")).into(),
        );
        fill(&mut value, "additions deletions changes", &0.into());
        if let Some(previous) = file.previous {
            value["previous_filename"] = previous.into();
        }
        value
    }

    pub(super) fn review_json(
        &self,
        pull: &PullState,
        id: usize,
        login: &str,
        state: &str,
    ) -> Value {
        let url = self.page_url(pull.number);
        json!({"id": id + 1, "node_id": "R", "user": self.user_json(login), "body": "", "state": state,
            "commit_id": null, "html_url": url, "pull_request_url": url, "author_association": "CONTRIBUTOR",
            "_links": {"html": {"href": url}, "pull_request": {"href": url}}})
    }

    pub(super) fn comment_json(&self, comment: &Comment) -> Value {
        let value = json!({"body": comment.body, "user": self.user_json(&comment.author),
            "html_url": format!("{}#issuecomment-{}", self.page_url(comment.pull), comment.id),
            "author_association": "CONTRIBUTOR"});
        let mut value = linked(
            entity(comment.id, value),
            &self.url(&format!("/issues/comments/{}", comment.id)),
            "issue",
        );
        value["updated_at"] = time(comment.touched()).into();
        value
    }

    pub(super) fn reaction_json(&self, reaction: &Reaction) -> Value {
        json!({"id": reaction.id, "node_id": format!("N_{}", reaction.id), "content": reaction.content,
            "user": self.user_json(&reaction.author), "created_at": time(reaction.id)})
    }

    /// The last 100 of a pull request's comments, as GraphQL's nodes.
    pub(super) fn comment_nodes(&self, pull: u64) -> Vec<Value> {
        let node = |comment: &Comment| {
            json!({"id": format!("N_{}", comment.id), "updatedAt": time(comment.touched()),
                "lastEditedAt": (comment.updated != comment.id).then(|| time(comment.updated))})
        };
        let all: Vec<_> = self.comments.iter().filter(|it| it.pull == pull).map(node).collect();
        all[all.len().saturating_sub(100)..].to_vec()
    }

    pub(super) fn status_json(&self, status: &Status) -> Value {
        let value = json!({"state": status.state, "context": status.context, "description": status.description,
            "target_url": status.target_url, "creator": self.user_json(&status.creator)});
        linked(entity(status.id, value), &self.url(&format!("/statuses/{}", status.sha)), "avatar")
    }

    pub(super) fn check_json(&self, check: &CheckRun) -> Value {
        let url = self.url(&format!("/check-runs/{}", check.id));
        let id = self.app_of(check);
        let app = json!({"owner": self.user_json("github"), "name": "App", "description": null,
            "permissions": {}, "events": [], "external_url": url, "html_url": url});
        let mut value = json!({"head_sha": check.sha, "name": check.name, "conclusion": check.conclusion,
            "status": if check.conclusion.is_some() { "completed" } else { "in_progress" },
            "check_suite": {"id": check.suite}, "app": entity(id, app), "pull_requests": [],
            "output": {"title": null, "summary": null, "text": null, "annotations_count": 0, "annotations_url": url}});
        fill(&mut value, "started_at completed_at external_id", &Value::Null);
        linked(entity(check.id, value), &url, "html details")
    }

    pub(super) fn run_json(&self, run: &WorkflowRun) -> Value {
        let jobs: Vec<_> = self
            .checks
            .iter()
            .filter(|check| check.suite == run.id)
            .map(|check| check.conclusion)
            .collect();
        let done = !jobs.is_empty() && jobs.iter().all(Option::is_some);
        let conclusion = jobs
            .iter()
            .flatten()
            .find(|end| !matches!(**end, "success" | "skipped"))
            .unwrap_or(&"success");
        let (status, conclusion) = match run.start {
            RunStart::Forbidden if run.reads > 1 => ("completed", Some("startup_failure")),
            RunStart::SkipsJobs => ("completed", Some("skipped")),
            _ if done => ("completed", Some(*conclusion)),
            RunStart::Runs if !jobs.is_empty() => ("in_progress", None),
            _ => ("queued", None),
        };
        let repo = self.repo_json(&self.repository);
        let value = json!({"name": run.path.rsplit('/').next(), "path": run.path, "workflow_id": number_for(&run.path),
            "check_suite_id": run.id, "head_sha": run.sha, "head_branch": null, "head_commit": null, "run_number": 1,
            "display_title": "", "event": run.event, "status": status,
            "conclusion": conclusion, "pull_requests": [], "repository": repo, "head_repository": repo});
        let links = "html jobs logs check_suite cancel rerun artifacts workflow";
        linked(entity(run.id, value), &self.url(&format!("/actions/runs/{}", run.id)), links)
    }

    pub(super) fn job_json(&self, job: &CheckRun) -> Value {
        let mut value = json!({"run_id": job.suite, "head_sha": job.sha, "name": job.name, "labels": [],
            "status": if job.conclusion.is_some() { "completed" } else { "queued" },
            "conclusion": job.conclusion, "started_at": time(job.id)});
        let unknown = "workflow_name head_branch completed_at runner_id runner_name runner_group_id runner_group_name";
        fill(&mut value, unknown, &Value::Null);
        let url = self.url(&format!("/actions/jobs/{}", job.id));
        linked(entity(job.id, value), &url, "html run check_run")
    }

    pub(super) fn deployment_json(&self, deployment: &Deployment) -> Value {
        let value = json!({"sha": deployment.sha, "ref": deployment.sha, "task": "deploy", "payload": {},
            "environment": deployment.environment, "transient_environment": deployment.transient, "creator": null, "description": null});
        linked(entity(deployment.id, value), &self.url("/deployments"), "statuses repository")
    }

    /// Newest first. A deployment becomes inactive after it has succeeded, and only its success
    /// carries an address.
    pub(super) fn deployment_statuses_json(&self, deployment: &Deployment) -> Vec<Value> {
        let status = |id, state: &str| {
            let url = if state == "success" { deployment.url.as_str() } else { "" };
            let value =
                json!({"state": state, "environment_url": url, "creator": null, "description": ""});
            linked(entity(id, value), &self.url("/deployments"), "target deployment repository")
        };
        match deployment.state {
            "" => Vec::new(),
            "inactive" => vec![status(2, "inactive"), status(1, "success")],
            state => vec![status(1, state)],
        }
    }

    fn commit_json(&self, sha: &str) -> Value {
        let url = self.url("/commits");
        let detail = json!({"author": null, "committer": null, "comment_count": 0, "message": "", "url": url,
            "tree": {"sha": sha, "url": url}});
        let commit = json!({"sha": sha, "node_id": "C", "commit": detail, "author": null, "committer": null, "parents": []});
        linked(commit, &url, "html comments")
    }

    /// The files are those that `head` changes since the merge base, and at most 300 of them.
    pub(super) fn comparison_json(&self, base: &str, head: &str) -> Option<Value> {
        let common = self.git.merge_base(base, head)?;
        let sides =
            self.git.lines(&["rev-list", "--left-right", "--reverse", &format!("{base}...{head}")]);
        let ahead: Vec<_> = sides.iter().filter_map(|line| line.strip_prefix('>')).collect();
        let behind = sides.len() - ahead.len();
        let status = match (ahead.len(), behind) {
            (0, 0) => "identical",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        };
        let files = self.git.changes(base, head).into_iter().take(300);
        let value = json!({"status": status, "ahead_by": ahead.len(), "behind_by": behind, "total_commits": ahead.len(),
            "base_commit": self.commit_json(base), "merge_base_commit": self.commit_json(&common),
            "commits": ahead.iter().take(1).map(|sha| self.commit_json(sha)).collect::<Vec<_>>(),
            "files": files.map(|file| self.file_json(file, head)).collect::<Vec<_>>()});
        Some(linked(value, &self.url("/compare"), "html permalink diff patch"))
    }

    pub(super) fn ref_json(&self, name: &str, sha: &str) -> Value {
        let url = self.url(&format!("/git/{name}"));
        json!({"ref": name, "node_id": "G", "url": url, "object": {"type": "commit", "sha": sha, "url": url}})
    }

    /// GraphQL's repository, with the fields that say how it merges. A commit's authors are its git
    /// author and those in its `Co-authored-by` trailers.
    pub(super) fn conventions_json(&self, pull: &PullState) -> Value {
        let format =
            "--format=%P%x09%an <%ae>%x09%(trailers:key=Co-authored-by,valueonly,separator=%x09)";
        let range = format!("{}..{}", self.base(pull), self.head(pull));
        let author = |text: &str| {
            let (name, email) = text.strip_suffix('>')?.split_once(" <")?;
            let login = email.split('@').next().filter(|login| self.people.contains_key(*login));
            Some(
                json!({"name": name, "email": email, "user": login.map(|login| json!({"login": login}))}),
            )
        };
        let commit = |line: &String| {
            let (parents, authors) = line.split_once('\t').unwrap_or_default();
            json!({"commit": {"parents": {"totalCount": parents.split(' ').count()},
                "authors": {"nodes": authors.split('\t').filter_map(author).collect::<Vec<_>>()}}})
        };
        let commits: Vec<_> =
            self.git.lines(&["log", "--reverse", format, &range]).iter().map(commit).collect();
        let allows = |method| self.merge_methods.contains(&method);
        json!({"squashMergeAllowed": allows("squash"), "mergeCommitAllowed": allows("merge"), "rebaseMergeAllowed": allows("rebase"),
            "pullRequest": {"viewerMergeBodyText": "", "commits": {"nodes": commits}}})
    }

    pub(super) fn branch_json(&self, name: &str, sha: &str) -> Value {
        let (url, rules) = (self.url("/branches"), self.rules_for(name));
        json!({"name": name, "commit": self.commit_json(sha), "_links": {"html": url, "self": url},
            "protected": rules.classic || !self.rules_json(name).is_empty(),
            "protection": {"enabled": rules.classic, "required_status_checks": {"checks": [],
                "contexts": if rules.classic { &rules.required[..] } else { &[] }}}, "protection_url": url})
    }

    pub(super) fn rules_json(&self, branch: &str) -> Vec<Value> {
        let rules = self.rules_for(branch);
        let required: Vec<_> = rules
            .required
            .iter()
            .map(|name| match rules.required_app {
                Some(app) => json!({"context": name, "integration_id": app}),
                None => json!({"context": name}),
            })
            .collect();
        let checks = json!({"type": "required_status_checks", "parameters": {
            "required_status_checks": required, "strict_required_status_checks_policy": rules.up_to_date}});
        let methods = if rules.methods.is_empty() { &self.merge_methods } else { &rules.methods };
        let reviews = json!({"type": "pull_request", "parameters": {"allowed_merge_methods": methods,
            "required_approving_review_count": rules.approvals,
            "dismiss_stale_reviews_on_push": false, "require_code_owner_review": false,
            "require_last_push_approval": false, "required_review_thread_resolution": false}});
        let all = [
            (!required.is_empty() || rules.up_to_date, checks),
            (rules.approvals > 0 || !rules.methods.is_empty(), reviews),
            (rules.queue, json!({"type": "merge_queue"})),
            (rules.unmet.is_some(), json!({"type": rules.unmet})),
        ];
        all.into_iter().filter(|(on, _)| *on && !rules.classic).map(|(_, rule)| rule).collect()
    }

    pub(super) fn content_json(&self, path: &str, size: usize, base64: &str) -> Value {
        let url = self.url("/contents");
        let value = json!({"type": "file", "encoding": "base64", "content": base64, "size": size, "path": path,
            "name": path.rsplit('/').next(), "sha": "0".repeat(40), "_links": {"git": url, "html": url, "self": url}});
        linked(value, &url, "git html download")
    }
}
