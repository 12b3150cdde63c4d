//! A step as a whole reply of OpenAI's Responses API, and that API's rules for a request.
//!
//! It stores nothing. A reasoning item and the item after it have ids that end alike, and the
//! encrypted reasoning is a hash of that id and the key, so each can be checked when it comes back.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Action, Call, Step, fresh_id, list, require};
use crate::http::Response;

pub const PATH: &str = "/v1/responses";
const ENCRYPTED: &str = "reasoning.encrypted_content";

/// As at OpenAI, the `gpt-4` models do not reason.
fn reasons(request: &Value) -> bool {
    !request["model"].as_str().is_some_and(|model| model.starts_with("gpt-4"))
}

fn includes_reasoning(request: &Value) -> bool {
    list(&request["include"]).contains(&ENCRYPTED.into())
}

fn encrypt(call: &Call, id: &str) -> String {
    let key = call.headers.get("authorization").map_or("", String::as_str);
    Sha256::digest(format!("{key} {id}")).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn id_of(item: &Value) -> &str {
    item["id"].as_str().unwrap_or_default()
}

/// Refuses what the specification forbids, and what OpenAI's server is reported to refuse.
pub fn validate(call: &Call) -> Result<(), String> {
    let request = &call.body;
    require(request["model"].is_string(), "`model` is required")?;
    for field in ["messages", "reasoning_effort", "response_format", "max_tokens"] {
        require(request.get(field).is_none(), &format!("Unsupported parameter: '{field}'."))?;
    }
    require(request["store"] == false, "the scripted model stores nothing")?;
    let efforts = json!([null, "none", "minimal", "low", "medium", "high", "xhigh", "max"]);
    require(list(&efforts).contains(&request["reasoning"]["effort"]), "no such effort")?;
    if !reasons(request) {
        let unsupported = "Encrypted content is not supported with this model.";
        require(!includes_reasoning(request), unsupported)?;
        require(request["reasoning"].is_null(), "Unsupported parameter: 'reasoning.effort'.")?;
    }
    for tool in list(&request["tools"]) {
        let whole = tool["name"].is_string() && tool["parameters"]["type"] == "object";
        require(tool["type"] == "function" && whole, "a tool must be a named function")?;
        let parameters = &tool["parameters"];
        let mut names = parameters["properties"].as_object().into_iter().flat_map(|it| it.keys());
        let all_required = names.all(|name| list(&parameters["required"]).contains(&json!(name)));
        require(tool["strict"] == false || all_required, "a strict function requires everything")?;
    }
    let input = list(&request["input"]);
    require(!input.is_empty(), "`input` is required")?;
    input.iter().try_for_each(validate_item)?;
    validate_reasoning(call, input)?;
    validate_calls(input)
}

fn validate_item(item: &Value) -> Result<(), String> {
    let is_input = |part: &Value| {
        part["type"] == "input_text" && part["text"].is_string()
            || part["type"] == "input_image" && part["image_url"].is_string()
    };
    let is_output = |part: &Value| part["type"] == "output_text" || part["type"] == "refusal";
    let holds = |content: &Value, allowed: &dyn Fn(&Value) -> bool| {
        content.is_string() || content.as_array().is_some_and(|parts| parts.iter().all(allowed))
    };
    let has_call_id = item["call_id"].as_str().is_some_and(|id| (1..=64).contains(&id.len()));
    let is_valid = match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
        ("message", Some("assistant")) => holds(&item["content"], &is_output),
        ("message", Some("user" | "system" | "developer")) => holds(&item["content"], &is_input),
        ("function_call", None) => {
            has_call_id && item["name"].is_string() && item["arguments"].is_string()
        }
        ("function_call_output", None) => has_call_id && holds(&item["output"], &is_input),
        ("reasoning", None) => item["id"].is_string() && item["summary"].is_array(),
        _ => false,
    };
    let of_chat = ["tool_calls", "reasoning_content"].iter().any(|key| item.get(key).is_some());
    require(is_valid && !of_chat, &format!("an item of the input is not valid: {item}"))
}

fn validate_reasoning(call: &Call, input: &[Value]) -> Result<(), String> {
    let suffix = |item: &Value| id_of(item).split_once('_').map(|(_, suffix)| suffix.to_owned());
    for (index, item) in input.iter().enumerate() {
        let id = id_of(item);
        if item["type"] == "reasoning" {
            require(
                item["encrypted_content"].is_string(),
                &format!(
                    "Item with id '{id}' not found. Items are not persisted when `store` is set to \
                     false."
                ),
            )?;
            let is_genuine = item["encrypted_content"] == encrypt(call, id);
            require(is_genuine, "The encrypted content could not be verified.")?;
            require(
                input.get(index + 1).is_some_and(|next| suffix(next) == suffix(item)),
                &format!(
                    "Item '{id}' of type 'reasoning' was provided without its required following \
                     item."
                ),
            )?;
        } else if !id.is_empty() && reasons(&call.body) {
            require(
                input[..index].last().is_some_and(|before| suffix(before) == suffix(item)),
                &format!("Item '{id}' was provided without its required 'reasoning' item."),
            )?;
        }
    }
    Ok(())
}

fn validate_calls(input: &[Value]) -> Result<(), String> {
    let mut unanswered: Vec<&Value> = Vec::new();
    for item in input {
        if item["type"] == "function_call" {
            unanswered.push(&item["call_id"]);
        } else if item["type"] == "function_call_output" {
            let call = unanswered.iter().position(|id| **id == item["call_id"]);
            unanswered.remove(call.ok_or("No tool call found for function call output.")?);
        }
    }
    require(unanswered.is_empty(), "No tool output found for function call.")
}

pub fn response(step: &Step, call: &Call) -> Response {
    let (request, reasoning_id) = (&call.body, fresh_id("rs"));
    let function_call = |name: &str, arguments: &Value| {
        json!({
            "type": "function_call",
            "id": reasoning_id.replace("rs_", "fc_"),
            "call_id": fresh_id("call"),
            "name": name,
            "arguments": arguments.as_str().map_or_else(|| arguments.to_string(), Into::into),
            "status": "completed",
        })
    };
    let item = match &step.action {
        Action::Run(arguments) => function_call("run", arguments),
        Action::Tool(name, arguments) => function_call(name, arguments),
        other => json!({
            "type": "message",
            "id": reasoning_id.replace("rs_", "msg_"),
            "role": "assistant",
            "phase": "final_answer",
            "status": "completed",
            "content": [{"type": "output_text", "text": other.words(), "annotations": [], "logprobs": []}],
        }),
    };
    let encrypted = includes_reasoning(request).then(|| encrypt(call, &reasoning_id));
    let reasoning = json!({"type": "reasoning", "id": reasoning_id, "summary": [], "encrypted_content": encrypted});
    let response = json!({
        "id": fresh_id("resp"),
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "error": null,
        "incomplete_details": null,
        "instructions": request["instructions"],
        "model": request["model"],
        "output": if reasons(request) { vec![reasoning, item] } else { vec![item] },
        "tools": request["tools"],
        "tool_choice": "auto",
        "parallel_tool_calls": true,
        "metadata": {},
        "temperature": 1,
        "top_p": 1,
        "usage": {
            "input_tokens": step.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": step.output_tokens,
            "output_tokens_details": {"reasoning_tokens": step.output_tokens / 2},
            "total_tokens": step.input_tokens + step.output_tokens,
        },
    });
    Response::new(200, "application/json", response.to_string())
}
