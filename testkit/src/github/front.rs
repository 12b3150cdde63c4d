//! The way in: faults, the log, authentication, and which service a request is for.

use std::io::Read;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use base64::prelude::*;
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::faults::{Effect, Exchange};
use super::state::{State, Token};
use super::wire::{Reply, Request};
use super::{REPOSITORY, routes, shapes};

pub(super) fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn answer(shared: &Mutex<State>, request: Request) -> Option<Reply> {
    let started = Instant::now();
    let (delay, effect) = {
        let mut state = lock(shared);
        let delay = state.delay;
        let fault = state
            .faults
            .iter_mut()
            .find(|fault| fault.times > 0 && request.matches(&fault.pattern));
        let effect = fault.map(|fault| {
            fault.times -= 1;
            fault.effect.clone()
        });
        (delay, effect)
    };
    thread::sleep(delay);
    let refusal = match &effect {
        Some(Effect::Refuse(reply)) => Some(reply.clone()),
        Some(Effect::Before(hook)) => hook(&request),
        _ => None,
    };
    let mut state = lock(shared);
    let (route, reply) = refusal.map_or_else(|| serve(&mut state, &request), |reply| (None, reply));
    let (route, reply) = match effect {
        Some(Effect::LoseReply(instead)) => (None, Some(instead)),
        Some(Effect::HangUp) => (None, None),
        _ => (route, Some(reply)),
    };
    state.log.push(Exchange {
        request,
        reply: reply.clone(),
        route,
        started,
        finished: Instant::now(),
    });
    reply
}

fn serve(state: &mut State, request: &Request) -> (Option<&'static str>, Reply) {
    if let Some(service) = request.resource().strip_prefix(&format!("/{}.git/", state.repository)) {
        return (None, upload_pack(state, request, service));
    }
    let Some(token) = state.tokens.get(request.token()).cloned() else {
        return (None, Reply::error(401, "Bad credentials"));
    };
    let url = format!("{}{}", state.origin, request.resource());
    if url == state.graphql_url() && request.method == "POST" {
        return (None, Reply::json(200, &graphql(state, &token, &request.json())));
    }
    let under = |name: &str| url.strip_prefix(&format!("{}/repos/{name}", state.api_url()));
    let under = |name: &str| under(name).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    match (under(&state.repository), under(REPOSITORY)) {
        (Some(path), _) => routes::serve(state, request, token, path),
        (None, Some(_)) => {
            let moved = format!(
                "{}{}",
                state.origin,
                request.path.replacen(REPOSITORY, &state.repository, 1)
            );
            let status = if request.method == "GET" { 301 } else { 307 };
            (None, Reply::error(status, "Moved Permanently").header("Location", &moved))
        }
        _ if request.resource().ends_with("/user") => (None, routes::forbidden()),
        _ => (None, Reply::error(404, "Not Found")),
    }
}

/// Answers by the fields that a document names. A test checks documents against the schema.
fn graphql(state: &mut State, token: &Token, body: &Value) -> Value {
    let (document, variables) = (body["query"].as_str().unwrap_or_default(), &body["variables"]);
    let failure =
        |kind, message: &str| json!({"data": null, "errors": [{"type": kind, "message": message}]});
    if document.contains("enqueuePullRequest") {
        if !token.may("contents:write") {
            return failure("FORBIDDEN", "Resource not accessible by integration");
        }
        let input = &variables["input"];
        let number =
            input["pullRequestId"].as_str().and_then(|id| id.strip_prefix("N_")?.parse().ok());
        return match state.enqueue(number.unwrap_or_default(), input["expectedHeadOid"].as_str()) {
            Ok(_) => json!({"data": {"enqueuePullRequest": {"mergeQueueEntry": {"position": 1}}}}),
            Err(message) => failure("UNPROCESSABLE", &message),
        };
    }
    let mut data = json!({});
    if document.contains("viewer") {
        data["viewer"] = json!({"login": token.login});
    }
    if document.contains("pullRequest(") {
        let Some(pull) = variables["number"].as_u64().and_then(|number| state.pulls.get(&number))
        else {
            return failure("NOT_FOUND", "Could not resolve to a PullRequest");
        };
        if !token.may("pull-requests:read") {
            return failure("FORBIDDEN", "Resource not accessible by integration");
        }
        let retargets: Vec<_> =
            pull.retargeted_at.iter().map(|at| json!({"createdAt": shapes::time(*at)})).collect();
        if document.contains("squashMergeAllowed") {
            return json!({"data": {"repository": state.conventions_json(pull)}});
        }
        data["repository"] = json!({"pullRequest": {
            "isMergeQueueEnabled": state.rules_of(pull).queue,
            "isInMergeQueue": pull.queued.is_some(),
            "mergeQueueEntry": pull.queued.as_ref().map(|commit| json!({"headCommit": {"oid": commit}})),
            "reviewDecision": state.review_decision(pull),
            "comments": {"nodes": state.comment_nodes(pull.number)},
            "timelineItems": {"nodes": retargets},
        }});
    }
    json!({"data": data})
}

/// Git's smart HTTP protocol, for fetching. The repository is private.
fn upload_pack(state: &State, request: &Request, service: &str) -> Reply {
    let credentials =
        String::from_utf8(BASE64_STANDARD.decode(request.token()).unwrap_or_default())
            .unwrap_or_default();
    let token = credentials.split_once(':').and_then(|(_, secret)| state.tokens.get(secret));
    if !token.is_some_and(|token| token.may("contents:read")) {
        return Reply::error(401, "Bad credentials")
            .header("WWW-Authenticate", "Basic realm=\"GitHub\"");
    }
    state.pulls.values().for_each(|pull| drop(state.head(pull)));
    if service == "info/refs" {
        let refs = state
            .git
            .run(&["upload-pack", "--stateless-rpc", "--advertise-refs", "."], b"")
            .unwrap_or_default();
        let body = [b"001e# service=git-upload-pack\n0000", refs.as_slice()].concat();
        return Reply::new(200, "application/x-git-upload-pack-advertisement", body);
    }
    let mut wants = request.body.clone();
    if request.header("content-encoding") == "gzip" {
        wants.clear();
        GzDecoder::new(request.body.as_slice()).read_to_end(&mut wants).expect("git's own gzip");
    }
    let pack = state.git.run(&["upload-pack", "--stateless-rpc", "."], &wants).unwrap_or_default();
    Reply::new(200, "application/x-git-upload-pack-result", pack)
}
