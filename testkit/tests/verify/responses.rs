//! `--agent api` through the Responses API, and how it picks between that and Chat Completions.

use testkit::model::Serves;
use testkit::till::*;
use testkit::{Model, Step, Value, json};

use crate::cause;
use crate::vendors::{PNG, scene};

const CHAT: &str = "/v1/chat/completions";
const RESPONSES: &str = "/v1/responses";

fn approves() -> Step {
    concludes(&discount_works())
}

fn paths(model: &Model) -> Vec<String> {
    model.requests().into_iter().map(|call| call.path).collect()
}

/// The type of each item in the last request.
fn items(model: &Model) -> Vec<String> {
    let input = model.last_request().body["input"].take();
    input.as_array().unwrap().iter().map(|item| item["type"].as_str().unwrap().into()).collect()
}

fn completed(output: &Value) -> Step {
    Step::body(json!({"status": "completed", "output": output}))
}

fn message(phase: &str, part: &Value) -> Value {
    json!({"type": "message", "role": "assistant", "phase": phase, "content": [part]})
}

fn words(phase: &str, text: &str) -> Value {
    message(phase, &json!({"type": "output_text", "text": text}))
}

fn start_pupil(till: &Till) {
    till.spawn().args(["--slug", "pupil", "--on-idle", "sleep", "--prompt", "One."]).exits(0);
}

fn follow_up(till: &Till) -> testkit::Cmd {
    till.queue_add().args(["--slug", "pupil", "--prompt", "Go on.", "--wait"])
}

#[test]
fn the_protocol_is_found_once_and_reasoning_goes_back_with_its_call() {
    let wrong = concludes(&verdict(CORRECT, [passes("./price 20", "1800")]));
    let shot = Step::run(format!("echo {PNG} | base64 -d >$PROOFRUN_ARTIFACTS/a.png"));
    let (till, model) = scene("responses", "", [shot, wrong, approves()]);
    let log = till.verify().exits(0).text();
    assert_eq!(log.matches("Trying the Responses API").count(), 1, "{log}");
    assert_eq!(paths(&model), [RESPONSES; 3]);
    let call = ["reasoning", "function_call", "function_call_output"];
    let expected = [&["message"][..], &call, &["reasoning", "message", "message"]].concat();
    assert_eq!(items(&model), expected);
    let input = &model.last_request().body["input"];
    assert_eq!(input[3]["output"][1]["type"], "input_image");
    assert_eq!(input[5]["phase"], "final_answer");
    assert_eq!(till.record()["spend"]["output_tokens"], 30);
}

#[test]
fn each_server_gets_the_protocol_that_it_takes() {
    let only_there = "This model is only supported in v1/responses and not in v1/chat/completions.";
    let (till, model) = scene("api", "", []);
    for (serves, suffix, refusal, expected) in [
        (Serves::Both, "", None, &[CHAT][..]),
        (Serves::Both, "", Some(Step::http(404).message(only_there)), &[CHAT, RESPONSES]),
        (Serves::Both, "/responses/", None, &[RESPONSES]),
        (Serves::OnlyChat, "/chat/completions", None, &[CHAT]),
        (Serves::OnlyChat, "/responses", None, &[CHAT]),
        (Serves::OnlyResponses, "", None, &[RESPONSES]),
    ] {
        let before = model.calls();
        model.serve(serves).push(refusal).push([approves()]);
        till.verify().env("OPENAI_BASE_URL", format!("{}/v1{suffix}", model.url())).exits(0);
        assert_eq!(paths(&model)[before..], *expected, "{serves:?} at {suffix:?}");
    }
}

#[test]
fn the_error_is_what_the_server_said_of_each_protocol_that_it_has() {
    let no_tools = || Step::http(400).message("small-one does not support tools");
    let (till, model) = scene("api", "", [no_tools()]);
    model.serve(Serves::OnlyChat);
    till.verify().exits(2).says("does not support tools").never_says("404");

    model.serve(Serves::Both).push([no_tools(), Step::http(401).message("Missing scopes")]);
    till.verify().exits(2).says("does not support tools. Through the Responses API");
    assert_eq!(cause(&till), "auth");

    // A server that has answered in one protocol is not asked in the other.
    model.push([Step::run("true"), no_tools(), approves()]);
    till.verify().exits(2).never_says("Responses");
}

#[test]
fn a_response_that_is_not_whole_is_a_clear_error_and_no_verdict() {
    let (till, model) = scene("responses", "", []);
    let incomplete = |reason: &str| {
        let output = [words("final_answer", &discount_works().to_string())];
        let details = json!({"reason": reason});
        Step::body(json!({"status": "incomplete", "incomplete_details": details, "output": output}))
    };
    let failed = |code: &str| {
        let error = json!({"code": code, "message": format!("It is a {code}.")});
        let told = "Mind the context window.";
        Step::body(json!({"status": "failed", "error": error, "output": [], "instructions": told}))
    };
    let refusal = message("final_answer", &json!({"type": "refusal", "refusal": "I will not."}));
    let only_reasoning =
        json!([{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}]);
    for (step, calls, expected, said) in [
        (incomplete("max_output_tokens"), 1, "agent", "cut off"),
        (incomplete("content_filter"), 1, "agent", "a content filter"),
        (completed(&json!([refusal])), 1, "agent", "I will not."),
        (completed(&only_reasoning), 3, "agent", "the last was empty"),
        (completed(&json!([words("commentary", "I will look.")])), 3, "agent", "was empty"),
        (Step::tool("run", json!("{\"command\": ")), 3, "agent", "not a JSON object"),
        (Step::body(json!({"status": "queued", "output": []})), 5, "agent", "cut short"),
        (failed("server_error"), 5, "agent", "It is a server_error."),
        (failed("rate_limit_exceeded"), 5, "rate-limit", "HTTP 429"),
        (failed("invalid_prompt"), 1, "agent", "It is a invalid_prompt."),
        (failed("context_length_exceeded"), 1, "agent", "does not fit the model's context"),
    ] {
        let before = model.calls();
        model.clear().push([step.header("retry-after", "0").times(9)]);
        let run = till.verify().exits(2).says(said);
        run.never_says("incorrect").never_says("earlier reasoning");
        assert_eq!((cause(&till), model.calls() - before), (expected.into(), calls), "{said}");
    }
}

#[test]
fn remarks_are_not_the_answer_and_reasoning_that_is_only_an_id_is_not_sent_back() {
    let call = |id: &str| {
        let arguments = json!({"command": format!("./price {id}")}).to_string();
        json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "run", "arguments": arguments})
    };
    let bare = json!({"type": "reasoning", "id": "rs_3", "summary": []});
    let answer = json!([words("commentary", "Nearly there."), words("final_answer", "{\"n\": 3}")]);
    let steps = [completed(&json!([bare, call("3"), call("4")])), completed(&answer)];
    let (till, model) = scene("responses", "", steps);
    let spawn = till.spawn().flag("prompt", "Count.").flag("output-schema", "{}").in_actions();
    let run = spawn.exits(0).never_says("earlier reasoning");
    assert_eq!(run.output("structured-output"), r#"{"n":3}"#);
    assert!(model.saw("cents 300") && model.saw("cents 400"));
}

#[test]
fn a_call_that_is_cut_from_the_history_takes_its_reasoning_with_it() {
    let long = |mark: &str| Step::run(format!("echo {mark} # {}", "filler ".repeat(2000)));
    let full = Step::http(400).message("Your input exceeds the context window of this model.");
    let steps = [long("first"), long("second"), long("third"), full, approves()];
    let (till, model) = scene("responses", "", steps);
    till.verify().exits(0).says("context is full").never_says("earlier reasoning");
    assert_eq!(items(&model), ["message", "reasoning", "function_call", "function_call_output"]);
    assert!(model.last_request().latest().contains("third"));
}

#[test]
fn a_model_that_does_not_reason_is_not_asked_for_its_reasoning() {
    let (till, model) = scene("responses", "", [Step::run("./price 3"), approves()]);
    till.verify().flag("model", "gpt-4.1").exits(0);
    assert_eq!(items(&model), ["message", "function_call", "function_call_output"]);
}

#[test]
fn a_conversation_outlasts_a_change_of_key_or_of_protocol() {
    let (till, model) = scene("responses", "", [Step::run("./price 3"), Step::say("Done.")]);
    start_pupil(&till);
    let reasonings = || items(&model).iter().filter(|item| *item == "reasoning").count();
    model.push([Step::say("Two.")]);
    follow_up(&till).exits(0);
    assert_eq!(reasonings(), 2);

    model.push([Step::run("true"), Step::say("Three.")]);
    let other_account = follow_up(&till).env("PROOFRUN_API_KEY", "dummy-of-another-account");
    other_account.exits(0).says("without the model's earlier reasoning");
    assert_eq!(reasonings(), 1, "only the reasoning since the change is sent");
    assert!(model.last_request().text().contains("cents 300"));

    model.serve(Serves::OnlyChat).push([Step::say("Four.")]);
    follow_up(&till).exits(0);
    let told = model.last_request().text();
    assert!(told.contains("cents 300") && told.contains("Three."), "{told}");
}

#[test]
fn a_conversation_that_an_earlier_release_stored_goes_on_in_either_protocol() {
    for driver in ["api", "responses"] {
        let (till, model) = scene(driver, "", [Step::say("Done.").times(2)]);
        start_pupil(&till);
        let file = agent_folder(till.world(), "pupil").join("memory/api/conversation.json");
        std::fs::write(file, include_str!("samples/api-conversation.json")).unwrap();
        follow_up(&till).exits(0);
        let told = model.last_request().text();
        for text in ["What do three cost?", "cents 300", "They cost 300.", "was interrupted"] {
            assert!(told.contains(text), "{driver}: {text}");
        }
    }
}
