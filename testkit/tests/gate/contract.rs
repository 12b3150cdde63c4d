//! The client's REST requests and the fake's replies, against GitHub's OpenAPI description.

use std::collections::{BTreeSet, HashMap};

use jsonschema::{Draft, Validator};
use testkit::github::{
    BOT, Exchange, MERGING_GATE_TOKEN, PICTURES_GATE_TOKEN, Rules, RunStart, operations,
};
use testkit::http::{Response, Server};
use testkit::{Value, json, tools};

use crate::pictures;
use crate::scene::{GateCmd, Scene};

pub fn published(package: &str, file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(tools::package(package).join(file)).unwrap()).unwrap()
}

/// Every call that the gate and the plan can make, with a refusal or two.
pub fn traffic() -> Vec<Exchange> {
    let pr = Scene::with_policy("health: /");
    let preview = Server::start(|_| Some(Response::new(200, "text/plain", "")));
    let rules = Rules {
        required: vec!["proofrun".into()],
        approvals: 1,
        up_to_date: true,
        ..Rules::default()
    };
    pr.github.state().rules = rules.clone();
    pr.edit(|pull| {
        (pull.reviews, pull.labels) = (vec![("maintainer".into(), "APPROVED")], vec!["bug".into()])
    });
    pr.retarget("main");
    pr.push_edits(&[("README.md", None), ("INTRO.md", Some("Shop\n"))]);
    pr.run_workflow("ci.yml", &[("test", Some("success"))]);
    pr.deploy("preview", "success", &preview.url());
    pr.plan(&pr.event("opened"))
        .env("GITHUB_TOKEN", MERGING_GATE_TOKEN)
        .input("preview-url", "deployment")
        .exits(0);
    pr.gate(&pr.fail()).gives(1, "incorrect");
    pr.say(BOT, &pr.report().body);
    pr.github.commit("main", &[("news", "")]);
    pr.accept("maintainer").merging().gives(0, "branch-updated");
    pr.edit(|pull| pull.requested_reviewers.push("admin".into()));
    pr.gate(&pr.pass()).merging().gives(0, "review-requested");
    pr.edit(|pull| pull.requested_reviewers.clear());
    pr.gate(&pr.pass()).merging().gives(0, "accepted");
    pr.gate(&pr.pass()).merging().gives(0, "already-merged");

    pr.github.state().rules = Rules { methods: vec!["squash"], ..Rules::default() };
    let (lower, upper) = crate::stacks::pair(&pr, true);
    crate::conventions::push_with_co_author(&lower);
    upper.gate(&upper.pass()).merging().gives(0, "stacked");
    let stale = lower.pass();
    pr.allow_replays();
    pr.github.commit("main", &[("more-news", "")]);
    pr.github.state().run_start = RunStart::WaitsForRunner;
    lower.gate(&stale).replaying().gives(0, "replaying");
    // Another gate has the lock, and releases it once this one has been refused.
    let tip = lower.base();
    let lock = format!("refs/proofrun/lock/{tip}-0");
    pr.github.state().git.set(&lock, &tip);
    let waiting = lower.gate(&lower.pass()).merging().start();
    waiting.until_it_says("another gate's merge");
    std::fs::remove_file(pr.github.git_dir().join(lock)).unwrap();
    assert_eq!(waiting.wait().exits(0).output("merged"), "true");

    pr.github.state().rules = Rules { queue: true, ..Rules::default() };
    let second = Scene { pull: pr.github.open("second", &[("second", "")]), ..pr.clone() };
    second.gate(&second.pass()).merging().gives(0, "queued");
    // `doctor` makes the first and the last of these calls.
    pr.github.state().rules = rules;
    for path in ["", "/contents/price.py", "/contents/.proofrun", "/rules/branches/main"] {
        let url = format!("{}/repos/acme/shop{path}", pr.github.api_url());
        pr.world
            .command("curl")
            .args(["-sf", "--oauth2-bearer", MERGING_GATE_TOKEN, &url])
            .exits(0);
    }

    let pictured = Scene::with_policy(pictures::WANTED);
    let failure = pictures::with_pictures(&pictured, pictured.fail(), pictures::versions());
    pictured.gate(&failure).env("GITHUB_TOKEN", PICTURES_GATE_TOKEN).gives(1, "incorrect");
    pr.github.take_log().into_iter().chain(pictured.github.take_log()).collect()
}

/// OpenAPI 3.0's schema as JSON Schema: references inlined, and `nullable` spelt out.
fn plain(schema: &Value, api: &Value) -> Value {
    match schema {
        Value::Object(fields) if fields.contains_key("$ref") => {
            plain(api.pointer(&fields["$ref"].as_str().unwrap()[1..]).unwrap(), api)
        }
        Value::Object(fields) => {
            let kept =
                fields.iter().filter(|(name, _)| !matches!(name.as_str(), "example" | "examples"));
            let inner: Value =
                kept.map(|(name, value)| (name.clone(), plain(value, api))).collect();
            if schema["nullable"] == true {
                json!({"anyOf": [inner, {"type": "null"}]})
            } else {
                inner
            }
        }
        Value::Array(items) => items.iter().map(|item| plain(item, api)).collect(),
        other => other.clone(),
    }
}

#[test]
fn every_rest_request_and_reply_fits_githubs_openapi_description() {
    let api = published("openapi", "generated/api.github.com.json");
    let mut validators: HashMap<String, Validator> = HashMap::new();
    let (mut faults, mut seen) = (BTreeSet::new(), BTreeSet::new());
    let mut check = |what: String, schema: &Value, value: &Value| {
        assert!(schema.is_object(), "{what} is not in the description");
        let validator = validators.entry(what.clone()).or_insert_with(|| {
            jsonschema::options()
                .with_draft(Draft::Draft4)
                .should_validate_formats(false)
                .build(schema)
                .unwrap()
        });
        faults.extend(validator.iter_errors(value).map(|error| {
            format!("{what} at {}: {:.300}", error.instance_path(), error.to_string())
        }));
    };
    for Exchange { request, reply, route, .. } in
        traffic().iter().filter(|sent| sent.request.path.starts_with("/repos/"))
    {
        let (route, reply) = (route.expect("a known operation"), reply.as_ref().unwrap());
        let name = format!("{} {route}", request.method);
        let operation = plain(
            &api["paths"][format!("/repos/{{owner}}/{{repo}}{route}")]
                [request.method.to_lowercase()],
            &api,
        );
        for (key, value) in request.query() {
            let parameter = operation["parameters"]
                .as_array()
                .unwrap()
                .iter()
                .find(|known| known["name"] == key && known["in"] == "query");
            let schema =
                &parameter.unwrap_or_else(|| panic!("{name} has no parameter {key}"))["schema"];
            let value = if schema["type"] == "integer" {
                value.parse::<u64>().unwrap().into()
            } else {
                value.into()
            };
            check(format!("{name} ?{key}"), schema, &value);
        }
        if !request.body.is_empty() {
            // The description allows unknown fields, which would hide a misspelt `sha`.
            let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
            let mut schema = schema["anyOf"].get(0).unwrap_or(schema).clone();
            schema["additionalProperties"] = false.into();
            check(format!("{name} request"), &schema, &request.json());
        }
        let described = &operation["responses"][reply.status.to_string()];
        assert!(described.is_object(), "{name} never answers {}", reply.status);
        if reply.headers["content-type"].starts_with("application/json") {
            let body = serde_json::from_slice(&reply.body).unwrap();
            check(
                format!("{name} {}", reply.status),
                &described["content"]["application/json"]["schema"],
                &body,
            );
        }
        seen.insert(name);
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert_eq!(seen, operations().map(|(method, path)| format!("{method} {path}")).collect());
}
