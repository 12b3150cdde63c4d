//! The REST operations that the fake serves, with the permission that each needs.

use base64::prelude::*;
use serde_json::{Value, json};

use super::state::{
    CheckRun, Dispatch, PullState, Reaction, RunStart, State, Status, Token, WorkflowRun,
};
use super::wire::{Reply, Request, decode};

struct Call<'a> {
    request: &'a Request,
    token: Token,
    /// The path's last parameter.
    name: String,
}

type Handler = fn(&mut State, &Call) -> Option<Reply>;

/// Method, path under the repository as the OpenAPI description writes it, permission, handler.
const ROUTES: &[(&str, &str, &str, Handler)] = &[
    ("GET", "", "metadata:read", |s, _| ok(&s.repo_json(&s.repository))),
    ("GET", "/pulls/{pull_number}", "pull-requests:read", read_pull),
    ("GET", "/pulls/{pull_number}/files", "pull-requests:read", list_files),
    ("GET", "/pulls/{pull_number}/reviews", "pull-requests:read", list_reviews),
    ("PUT", "/pulls/{pull_number}/merge", "contents:write", |s, c| {
        Some(s.merge(&c.pull(s)?, &c.token, &c.request.json()))
    }),
    ("GET", "/pulls", "pull-requests:read", list_pulls),
    ("PUT", "/pulls/{pull_number}/merge-async", "contents:write", |s, c| {
        Some(s.start_merge(&c.pull(s)?, &c.request.json()))
    }),
    ("GET", "/pulls/{pull_number}/merge-async/{uuid}", "contents:write", |s, c| {
        s.finish_async_merges();
        ok(&s.async_merges.get(&c.name)?.result)
    }),
    ("POST", "/git/blobs", "contents:write", |s, c| Some(s.create_blob(&c.request.json()))),
    ("POST", "/git/trees", "contents:write", |s, c| Some(s.create_tree(&c.request.json()))),
    ("POST", "/git/commits", "contents:write", |s, c| Some(s.create_commit(&c.request.json()))),
    ("POST", "/git/refs", "contents:write", create_ref),
    ("DELETE", "/git/refs/{ref}", "contents:write", delete_ref),
    ("GET", "/compare/{basehead}", "contents:read", |s, c| {
        let (base, head) = c.name.split_once("...")?;
        ok(&s.comparison_json(base, head)?)
    }),
    ("POST", "/actions/workflows/{workflow_id}/dispatches", "actions:write", dispatch),
    ("PUT", "/pulls/{pull_number}/update-branch", "contents:write", |s, c| {
        Some(s.update_branch(&c.pull(s)?, &c.request.json()))
    }),
    ("GET", "/issues/{issue_number}/comments", "pull-requests:read", list_comments),
    ("POST", "/issues/{issue_number}/comments", "pull-requests:write", write_comment),
    ("PATCH", "/issues/comments/{comment_id}", "pull-requests:write", write_comment),
    ("DELETE", "/issues/comments/{comment_id}", "pull-requests:write", delete_comment),
    // The documentation lists this under issues, but a pull request's comment needs its permission.
    ("POST", "/issues/comments/{comment_id}/reactions", "pull-requests:write", react),
    ("GET", "/commits/{ref}/statuses", "statuses:read", list_statuses),
    ("POST", "/statuses/{sha}", "statuses:write", create_status),
    ("GET", "/commits/{ref}/check-runs", "checks:read", list_checks),
    ("GET", "/actions/artifacts/{artifact_id}/{archive_format}", "actions:read", |s, c| {
        let id = c.request.resource().rsplit('/').nth(1).filter(|_| c.name == "zip")?;
        s.download_artifact(id)
    }),
    ("GET", "/actions/runs", "actions:read", list_runs),
    ("GET", "/actions/runs/{run_id}", "actions:read", read_run),
    ("GET", "/actions/runs/{run_id}/jobs", "actions:read", list_jobs),
    ("GET", "/branches/{branch}", "contents:read", |s, c| {
        ok(&s.branch_json(&c.name, &s.git.branch(&c.name)?))
    }),
    ("GET", "/rules/branches/{branch}", "metadata:read", |s, c| {
        c.page(s, s.rules_json(&c.name), |v| v)
    }),
    ("GET", "/contents/{path}", "contents:read", read_content),
    ("GET", "/collaborators/{username}/permission", "metadata:read", read_permission),
    ("GET", "/deployments", "deployments:read", list_deployments),
    ("GET", "/deployments/{deployment_id}/statuses", "deployments:read", list_deployment_statuses),
];

/// Every operation, as its method and path.
pub fn operations() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROUTES.iter().map(|(method, path, ..)| (*method, *path))
}

pub(super) fn forbidden() -> Reply {
    Reply::error(403, "Resource not accessible by integration")
}

/// Serves `path`, which follows `/repos/OWNER/NAME`.
pub(super) fn serve(
    state: &mut State,
    request: &Request,
    token: Token,
    path: &str,
) -> (Option<&'static str>, Reply) {
    let routes = ROUTES.iter().filter(|(method, ..)| *method == request.method);
    let found = routes.filter_map(|route| Some((route, parameter(route.1, path)?))).next();
    let Some((&(_, route, grant, handler), name)) = found else {
        return (None, Reply::error(404, "Not Found"));
    };
    if !token.may(grant) {
        let accepted = grant.replace('-', "_").replace(':', "=");
        return (Some(route), forbidden().header("X-Accepted-GitHub-Permissions", &accepted));
    }
    (
        Some(route),
        handler(state, &Call { request, token, name })
            .unwrap_or_else(|| Reply::error(404, "Not Found")),
    )
}

fn parameter(route: &str, path: &str) -> Option<String> {
    let Some((before, rest)) = route.split_once('{') else {
        return (route == path).then(String::new);
    };
    let (name, after) = rest.split_once('}')?;
    let rest = path.strip_prefix(before)?;
    if after.contains('{') {
        return parameter(after, &rest[rest.find('/')?..]);
    }
    let value = rest.strip_suffix(after)?;
    (matches!(name, "path" | "branch") || before == "/git/refs/" || !value.contains('/'))
        .then(|| decode(value))
}

fn ok(body: &Value) -> Option<Reply> {
    Some(Reply::json(200, body))
}

impl Call<'_> {
    fn pull(&self, state: &State) -> Option<PullState> {
        state.pulls.get(&self.name.parse().ok()?).cloned()
    }

    /// One page of `items`, and the `Link` header that leads to the others.
    fn slice<T>(
        &self,
        state: &State,
        items: Vec<T>,
        json: impl Fn(T) -> Value,
    ) -> (Value, Option<String>) {
        let query = self.request.query();
        let number =
            |name: &str, default| query.get(name).and_then(|n| n.parse().ok()).unwrap_or(default);
        let (size, page): (usize, usize) =
            (number("per_page", 30).clamp(1, 100), number("page", 1).max(1));
        let last = items.len().div_ceil(size);
        let kept: String =
            query.iter().filter(|(k, _)| *k != "page").map(|(k, v)| format!("{k}={v}&")).collect();
        let link = |page, rel| {
            format!(
                "<{}{}?{kept}page={page}>; rel=\"{rel}\"",
                state.origin,
                self.request.resource()
            )
        };
        let links =
            (page < last).then(|| format!("{}, {}", link(page + 1, "next"), link(last, "last")));
        (items.into_iter().skip((page - 1) * size).take(size).map(json).collect(), links)
    }

    fn page<T>(&self, state: &State, items: Vec<T>, json: impl Fn(T) -> Value) -> Option<Reply> {
        let (page, links) = self.slice(state, items, json);
        Some(links.iter().fold(ok(&page)?, |reply, links| reply.header("Link", links)))
    }

    fn counted<T>(
        &self,
        state: &State,
        key: &str,
        items: Vec<T>,
        json: impl Fn(T) -> Value,
    ) -> Option<Reply> {
        let total = items.len();
        let (page, links) = self.slice(state, items, json);
        Some(links.iter().fold(ok(&json!({"total_count": total, key: page}))?, |reply, links| {
            reply.header("Link", links)
        }))
    }

    /// Whether `value` passes the filter in the query parameter `name`.
    fn wants(&self, name: &str, value: &str) -> bool {
        self.request.query().get(name).is_none_or(|wanted| wanted == value)
    }
}

fn read_pull(state: &mut State, call: &Call) -> Option<Reply> {
    let pull = call.pull(state)?;
    state.pull_mut(pull.number).computing = pull.computing.saturating_sub(1);
    ok(&state.pull_json(&pull))
}

fn list_pulls(state: &mut State, call: &Call) -> Option<Reply> {
    let is_wanted = |pull: &&PullState| {
        let owner =
            pull.fork.as_ref().unwrap_or(&state.repository).split('/').next().unwrap_or_default();
        (call.wants("state", "all")
            || call.wants("state", if pull.closed { "closed" } else { "open" }))
            && call.wants("head", &format!("{owner}:{}", pull.branch))
    };
    call.page(state, state.pulls.values().filter(is_wanted).collect(), |pull| state.pull_json(pull))
}

/// The description gives a refusal's status and shape. Its words are those that users report.
fn create_ref(state: &mut State, call: &Call) -> Option<Reply> {
    let body = call.request.json();
    let (name, sha) = (body["ref"].as_str()?, body["sha"].as_str()?);
    if !name.starts_with("refs/") || name.matches('/').count() < 2 {
        return Some(Reply::error(422, "Reference name is not valid"));
    } else if !state.git.contains(sha, sha) {
        return Some(Reply::error(422, "Object does not exist"));
    } else if state.git.tip(name).is_some() {
        return Some(Reply::error(422, "Reference already exists"));
    }
    state.git.set(name, sha);
    Some(Reply::json(201, &state.ref_json(name, sha)))
}

fn delete_ref(state: &mut State, call: &Call) -> Option<Reply> {
    if call.name == "heads/main" {
        return Some(Reply::error(422, "Cannot delete the default branch"));
    }
    Some(match std::fs::remove_file(state.git.path.join("refs").join(&call.name)) {
        Ok(()) => Reply::new(204, "text/plain", Vec::new()),
        Err(_) => Reply::error(422, "Reference does not exist"),
    })
}

fn dispatch(state: &mut State, call: &Call) -> Option<Reply> {
    let body = call.request.json();
    // Enterprise Server 3.19 does not know this key.
    if state.enterprise && body.get("return_run_details").is_some() {
        return Some(Reply::error(
            422,
            "Invalid request.\n\n\"return_run_details\" is not a permitted key.",
        ));
    }
    let Some(known) = state.dispatchable.get(&call.name) else {
        return Some(Reply::error(422, "Workflow does not have 'workflow_dispatch' trigger"));
    };
    if !body["inputs"].as_object()?.keys().all(|name| known.contains(name)) {
        return Some(Reply::error(422, "Unexpected inputs provided"));
    }
    let branch = body["ref"].as_str().filter(|name| state.git.branch(name).is_some())?.to_owned();
    let (id, sha, start) = (state.tick(), state.git.branch(&branch)?, state.run_start);
    let path = format!(".github/workflows/{}", call.name);
    let run =
        WorkflowRun { id, sha: sha.clone(), path, event: "workflow_dispatch", start, reads: 0 };
    let job = |conclusion| CheckRun { id, suite: id, sha, name: "verify".into(), conclusion };
    match start {
        RunStart::Runs | RunStart::WaitsForRunner => {
            state.checks.push(job(None));
            state.dispatches.push(Dispatch { branch, inputs: body["inputs"].clone() });
        }
        RunStart::SkipsJobs => state.checks.push(job(Some("skipped"))),
        RunStart::Forbidden | RunStart::Stuck => {}
    }
    let shown = state.run_json(&run);
    state.runs.push(run);
    if body["return_run_details"] != true {
        return Some(Reply::new(204, "text/plain", Vec::new()));
    }
    ok(&json!({"workflow_run_id": id, "run_url": shown["url"], "html_url": shown["html_url"]}))
}

fn list_files(state: &mut State, call: &Call) -> Option<Reply> {
    let pull = call.pull(state)?;
    let (base, head) = (state.base(&pull), state.head(&pull));
    let mut files = state.git.changes(&base, &head);
    files.truncate(3000);
    call.page(state, files, |file| {
        let at = if file.status == "removed" { &base } else { &head };
        state.file_json(file, at)
    })
}

fn list_reviews(state: &mut State, call: &Call) -> Option<Reply> {
    let pull = call.pull(state)?;
    let reviews = pull.reviews.iter().enumerate().collect();
    call.page(state, reviews, |(id, (login, opinion))| state.review_json(&pull, id, login, opinion))
}

fn list_comments(state: &mut State, call: &Call) -> Option<Reply> {
    let number = call.pull(state)?.number;
    let comments = state.comments.iter().filter(|comment| comment.pull == number).collect();
    call.page(state, comments, |comment| state.comment_json(comment))
}

fn write_comment(state: &mut State, call: &Call) -> Option<Reply> {
    let body = call.request.json();
    let Some(body) =
        body["body"].as_str().filter(|body| !body.is_empty() && body.chars().count() <= 65_536)
    else {
        return Some(Reply::error(
            422,
            "Body is missing or too long (maximum is 65536 characters)",
        ));
    };
    if call.request.method == "POST" {
        let comment = state.add_comment(call.pull(state)?.number, &call.token.login, body);
        return Some(Reply::json(201, &state.comment_json(&comment)));
    }
    let now = state.tick();
    let comment = state.comments.iter_mut().find(|comment| comment.id.to_string() == call.name)?;
    (comment.body, comment.updated) = (body.into(), now);
    let comment = comment.clone();
    ok(&state.comment_json(&comment))
}

/// It answers 200, and adds nothing, if that user has given that reaction already.
fn react(state: &mut State, call: &Call) -> Option<Reply> {
    const CONTENTS: [&str; 8] =
        ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"];
    let (id, body) = (state.tick(), call.request.json());
    let comment = state.comments.iter_mut().find(|comment| comment.id.to_string() == call.name)?;
    let Some(content) = body["content"].as_str().filter(|it| CONTENTS.contains(it)) else {
        return Some(Reply::error(422, "Validation Failed"));
    };
    let new = Reaction { id, author: call.token.login.clone(), content: content.into() };
    let mut earlier = comment.reactions.iter();
    if let Some(same) = earlier.find(|it| it.author == new.author && it.content == content).cloned()
    {
        return ok(&state.reaction_json(&same));
    }
    comment.reactions.push(new.clone());
    Some(Reply::json(201, &state.reaction_json(&new)))
}

fn delete_comment(state: &mut State, call: &Call) -> Option<Reply> {
    let index = state.comments.iter().position(|comment| comment.id.to_string() == call.name)?;
    state.comments.remove(index);
    Some(Reply::new(204, "text/plain", Vec::new()))
}

fn list_statuses(state: &mut State, call: &Call) -> Option<Reply> {
    let statuses = state.statuses.iter().rev().filter(|status| status.sha == call.name).collect();
    call.page(state, statuses, |status| state.status_json(status))
}

fn create_status(state: &mut State, call: &Call) -> Option<Reply> {
    let body = call.request.json();
    let text = |name: &str| body[name].as_str().map(str::to_owned);
    let status = Status {
        id: state.tick(),
        sha: call.name.clone(),
        context: text("context").unwrap_or("default".into()),
        state: text("state").unwrap_or_default(),
        description: text("description").unwrap_or_default(),
        target_url: text("target_url"),
        creator: call.token.login.clone(),
    };
    let earlier = state
        .statuses
        .iter()
        .filter(|old| old.sha == status.sha && old.context == status.context)
        .count();
    if !["error", "failure", "pending", "success"].contains(&status.state.as_str())
        || status.description.chars().count() > 140
        || earlier >= 1000
        || !state.git.contains(&status.sha, &status.sha)
    {
        return Some(Reply::error(422, "Validation Failed"));
    }
    let reply = Reply::json(201, &state.status_json(&status));
    state.statuses.push(status);
    Some(reply)
}

fn list_checks(state: &mut State, call: &Call) -> Option<Reply> {
    let all = call.request.query().get("filter").is_some_and(|filter| filter == "all");
    let replaced = |id, suite, name| {
        state.checks.iter().any(|new| new.id > id && new.suite == suite && new.name == name)
    };
    let checks = state.checks.iter().filter(|check| check.sha == call.name);
    let checks = checks
        .filter(|check| all || !replaced(check.id, check.suite, check.name.as_str()))
        .collect();
    call.counted(state, "check_runs", checks, |check| state.check_json(check))
}

fn list_runs(state: &mut State, call: &Call) -> Option<Reply> {
    let is_wanted =
        |run: &&WorkflowRun| call.wants("head_sha", &run.sha) && call.wants("event", run.event);
    let runs = state.runs.iter().rev().filter(is_wanted).collect();
    call.counted(state, "workflow_runs", runs, |run| state.run_json(run))
}

fn read_run(state: &mut State, call: &Call) -> Option<Reply> {
    let index = state.runs.iter().position(|run| run.id.to_string() == call.name)?;
    state.runs[index].reads += 1;
    ok(&state.run_json(&state.runs[index]))
}

fn list_jobs(state: &mut State, call: &Call) -> Option<Reply> {
    let run = state.runs.iter().find(|run| run.id.to_string() == call.name)?;
    let jobs = state.checks.iter().filter(|job| job.suite == run.id).collect();
    call.counted(state, "jobs", jobs, |job| state.job_json(job))
}

fn read_content(state: &mut State, call: &Call) -> Option<Reply> {
    let at = call.request.query().remove("ref").unwrap_or("main".into());
    let commit = state.git.branch(&at).unwrap_or(at);
    let Some(bytes) = state.git.file(&commit, &call.name) else {
        let paths =
            state.git.lines(&["ls-tree", "--name-only", &commit, &format!("{}/", call.name)]);
        paths.first()?;
        return ok(&paths.iter().map(|path| state.content_json(path, 0, "")).collect());
    };
    if call.request.header("accept").contains("raw") {
        return Some(Reply::new(200, "application/vnd.github.raw+json", bytes));
    }
    let lines: String =
        bytes.chunks(45).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
    ok(&state.content_json(&call.name, bytes.len(), &lines))
}

fn read_permission(state: &mut State, call: &Call) -> Option<Reply> {
    let permission = state.people.get(&call.name).unwrap_or(&"read");
    ok(&json!({"permission": permission, "role_name": permission, "user": null}))
}

fn list_deployments(state: &mut State, call: &Call) -> Option<Reply> {
    let deployments = state
        .deployments
        .iter()
        .rev()
        .filter(|one| call.wants("sha", &one.sha) && call.wants("environment", &one.environment))
        .collect();
    call.page(state, deployments, |deployment| state.deployment_json(deployment))
}

fn list_deployment_statuses(state: &mut State, call: &Call) -> Option<Reply> {
    let deployment =
        state.deployments.iter().find(|deployment| deployment.id.to_string() == call.name)?;
    call.page(state, state.deployment_statuses_json(deployment), |status| status)
}
