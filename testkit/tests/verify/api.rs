//! What only `--agent api` does: its keys, its retries, and what it makes of a faulty server.

use std::time::{Duration, Instant};

use testkit::till::*;
use testkit::{Model, Step, Value, json};

use crate::cause;
use crate::vendors::{PNG, scene};

const FULL: &str = "This model's maximum context length is 8192 tokens.";

fn approves() -> Step {
    concludes(&discount_works())
}

/// A completion with no `usage`.
fn completion(message: &Value, finish_reason: &str) -> Step {
    Step::body(json!({"choices": [{"message": message, "finish_reason": finish_reason}]}))
}

#[test]
fn a_key_goes_only_where_it_is_safe_and_a_local_server_needs_none() {
    let (till, model) = scene("api", "", [approves().times(2), Step::http(401)]);
    let at = |url: &str| till.verify().env("OPENAI_BASE_URL", url);
    till.verify().env_remove("OPENAI_BASE_URL").exits(2).says("needs OPENAI_BASE_URL");
    at("v1").exits(2).says("not an HTTP or HTTPS URL");
    at(&model.url().replace("//", "//me:hunter2@")).exits(2).says("password").never_says("hunter2");
    // The scripted model is the proxy, so a request for this name could reach nothing else.
    at("http://model.test/v1").env("HTTP_PROXY", model.url()).exits(2).says("plain HTTP");
    till.verify().env("PROOFRUN_API_KEY", "sk-ant-dummy").exits(2).says("another vendor's");
    till.verify().env("PROOFRUN_API_KEY", "dummy\nkey").exits(2).says("a line break");
    till.verify().env_remove("PROOFRUN_INPUT_MODEL").exits(2).says("`--model`");
    at(&model.url()).exits(2).says("usually ends in /v1");
    assert_eq!(model.calls(), 0);

    till.world().remove_env("PROOFRUN_API_KEY");
    at(&format!("{}/v1/", model.url())).exits(0).never_says("Installing");
    assert!(!model.last_request().headers.contains_key("authorization"));
    till.verify().env("OPENAI_API_KEY", Model::KEY).exits(0);
    assert_eq!(model.last_request().headers["authorization"], format!("Bearer {}", Model::KEY));
    till.verify().exits(2).says("there is no model key");
    assert_eq!((cause(&till), model.calls()), ("no-key".into(), 3));
}

#[test]
fn a_key_does_not_follow_a_redirect_to_another_server() {
    let other = Model::start([approves()]);
    let moved = Step::http(307).header("location", &format!("{}/v1/chat/completions", other.url()));
    let (till, _model) = scene("api", "", [moved]);
    till.verify().exits(2).says("HTTP 307");
    assert_eq!(other.calls(), 0);
}

#[test]
fn a_passing_fault_is_retried_no_sooner_than_the_server_asks() {
    let later = Step::http(429).header("retry-after", "2");
    let (till, model) =
        scene("api", "", [Step::say("Fine.").cut(), Step::http(503), later, approves()]);
    let started = Instant::now();
    till.verify().exits(0).says("Trying again in 2.0 s");
    assert!(started.elapsed() >= Duration::from_secs(2));
    assert_eq!((model.calls(), &till.record()["spend"]["input_tokens"]), (4, &100.into()));

    for after in ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        model.push([Step::http(429).header("retry-after", after)]);
        till.verify().exits(2).says("run it again in").never_says("Trying again");
        assert_eq!(cause(&till), "rate-limit");
    }
}

#[test]
fn a_faulty_server_or_model_is_a_clear_error_and_no_verdict() {
    let (till, model) = scene("api", "", []);
    let at_once = |step: Step| step.header("retry-after", "0");
    for (step, calls, expected, said) in [
        (Step::say("Fine.").cut(), 5, "network", "the request to"),
        (at_once(Step::body(r#"{"choices": [{"mess"#)), 5, "agent", "cut short"),
        (at_once(Step::body("<html>Sign in</html>")), 5, "agent", "is not a model's"),
        (at_once(Step::http(500)), 5, "agent", "HTTP 500"),
        (Step::tool("run", json!("{\"command\": ")), 3, "agent", "not a JSON object"),
        (Step::say(""), 3, "agent", "the last was empty"),
        (Step::http(400).message(FULL), 1, "agent", "does not fit the model's context"),
        (completion(&json!({"content": "{"}), "length"), 1, "agent", "cut off"),
        (completion(&json!({"refusal": "I will not."}), "stop"), 1, "agent", "I will not."),
    ] {
        let before = model.calls();
        model.clear().push([step.times(9)]);
        till.verify().exits(2).says(said).never_says("incorrect");
        assert_eq!((cause(&till), model.calls() - before), (expected.into(), calls), "{said}");
    }
}

#[test]
fn a_model_that_never_answers_times_out() {
    let (till, _model) = scene("api", "", [Step::stall()]);
    till.verify().flag("timeout", "5").exits(2).says("timed out");
    assert_eq!(cause(&till), "timeout");
    till.world().assert_no_processes();
}

#[test]
fn a_call_that_is_not_json_goes_back_and_the_calls_beside_it_run() {
    let call = |id: &str, arguments: &str| json!({"id": id, "type": "function", "function": {"name": "run", "arguments": arguments}});
    let calls = [call("a", "{command: ls"), call("b", r#"{"command": "./price 3"}"#)];
    let message = json!({"tool_calls": calls, "reasoning_content": "Three first."});
    let (till, model) = scene("api", "", [completion(&message, "stop"), approves()]);
    till.verify().exits(0);
    for text in ["Nothing was run", "cents 300", "Three first.", "alters_behaviour"] {
        assert!(model.last_request().text().contains(text), "{text}");
    }
    let tokens = till.record()["spend"]["input_tokens"].as_u64().unwrap();
    assert!(tokens > 1000, "a reply with no usage is estimated");
}

#[test]
fn a_full_context_loses_old_output_and_keeps_the_question() {
    let limited = |step: Step| {
        Step::computed(move |call| match call.text().matches("filler").count() {
            ..6000 => step.clone(),
            _ => Step::http(400).message(FULL),
        })
    };
    let print = |mark: &str| Step::run(format!("yes fill''er | head -n 4000; echo {mark}''-end"));
    let steps = [print("old"), print("new"), limited(approves()).times(2)];
    let (till, model) = scene("api", "", steps);
    till.verify().exits(0).says("context is full");
    assert!(model.last_request().latest().contains("new-end"));
    assert_eq!(model.last_request().body["messages"][1], model.requests()[0].body["messages"][1]);
}

#[test]
fn a_server_that_silently_drops_most_of_the_prompt_is_an_error() {
    let (till, _model) = scene("api", "", [Step::say("Fine.").tokens(4096, 10)]);
    let verify = till.verify().flag("prompt", "It is so. ".repeat(4000));
    verify.exits(2).says("read only 4096 tokens");
}

#[test]
fn a_model_that_takes_no_images_goes_on_without_them() {
    let shot =
        |name: &str| Step::run(format!("echo {PNG} | base64 -d >$PROOFRUN_ARTIFACTS/{name}"));
    let no_provider = "No endpoints found that support image input";
    let late = json!({"error": {"code": 404, "message": no_provider}});
    let invalid = json!({"code": "invalid_image", "message": "The image is not valid."});
    let failed = json!({"status": "failed", "output": [], "error": invalid});
    for (driver, refusal, attempts) in [
        ("api", Step::http(400).message("small-one is not a multimodal model"), 1),
        ("api", Step::http(404).message(no_provider), 1),
        ("api", Step::body(late), 1),
        ("api", Step::http(422).message("unknown variant `image_url`"), 1),
        ("api", Step::http(500).message("image input is not supported"), 5),
        ("api", Step::http(502).message("Provider returned error"), 5),
        ("responses", Step::http(404).message(no_provider), 1),
        ("responses", Step::body(failed), 1),
    ] {
        let refusals = refusal.header("retry-after", "0").times(attempts);
        let (till, model) = scene(driver, "", [shot("a.png"), refusals, shot("b.png"), approves()]);
        till.verify().exits(0).says("refused images");
        let shown = model.requests().into_iter().map(|call| call.text().contains("data:image/png"));
        assert!(shown.eq([vec![false], vec![true; attempts], vec![false; 2]].concat()));
    }
}
