//! A step as a reply of OpenAI's Chat Completions API, and that API's rules for a request.

use serde_json::{Value, json};

use super::{Action, Step, fresh_id, list, require};
use crate::http::Response;

pub const PATH: &str = "/v1/chat/completions";

pub fn tools(request: &Value) -> Vec<String> {
    let name = |tool: &Value| Some(tool["function"]["name"].as_str()?.to_owned());
    list(&request["tools"]).iter().filter_map(name).collect()
}

/// Refuses what the specification forbids, and earlier tool calls whose arguments are not JSON,
/// as local servers do.
pub fn validate(request: &Value) -> Result<(), String> {
    require(request["model"].is_string(), "`model` is required")?;
    require(!list(&request["messages"]).is_empty(), "`messages` is required")?;
    require(request["stream"] != true, "the scripted model does not stream this endpoint")?;
    for tool in list(&request["tools"]) {
        let function = &tool["function"];
        let whole = function["name"].is_string() && function["parameters"]["type"] == "object";
        require(tool["type"] == "function" && whole, "a tool must be a named function")?;
    }
    let mut unanswered: Vec<&Value> = Vec::new();
    for message in list(&request["messages"]) {
        let (role, content) = (message["role"].as_str().unwrap_or_default(), &message["content"]);
        let roles = ["developer", "system", "user", "assistant", "tool"];
        require(roles.contains(&role), "a message has an unknown role")?;
        if role == "tool" {
            let call = unanswered.iter().position(|id| **id == message["tool_call_id"]);
            unanswered.remove(call.ok_or("a tool message must answer a preceding tool call")?);
        } else {
            require(unanswered.is_empty(), "each tool call must be followed by a tool message")?;
        }
        let calls = list(&message["tool_calls"]);
        require(message["tool_calls"] != json!([]), "`tool_calls` must not be empty")?;
        let has_content = content.is_string() || !list(content).is_empty();
        require(has_content || !calls.is_empty(), "a message must have content")?;
        for part in list(content) {
            let text = part["type"] == "text" && part["text"].is_string();
            let image = part["type"] == "image_url" && part["image_url"]["url"].is_string();
            require(text || image && role == "user", "only a user's message can hold an image")?;
        }
        for call in calls {
            let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
            require(serde_json::from_str::<Value>(arguments).is_ok(), "arguments must be JSON")?;
            require(call["type"] == "function" && call["id"].is_string(), "a call needs an id")?;
            unanswered.push(&call["id"]);
        }
    }
    require(unanswered.is_empty(), "each tool call must be followed by a tool message")
}

pub fn response(step: &Step, request: &Value) -> Response {
    let call = |name: &str, arguments: &Value| {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), Into::into);
        let function = json!({"name": name, "arguments": arguments});
        let calls = json!([{"id": fresh_id("call"), "type": "function", "function": function}]);
        (json!({"content": null, "tool_calls": calls}), "tool_calls")
    };
    let (mut message, finish_reason) = match &step.action {
        Action::Run(arguments) => call("run", arguments),
        Action::Tool(name, arguments) => call(name, arguments),
        other => (json!({"content": other.words()}), "stop"),
    };
    message["role"] = "assistant".into();
    message["refusal"] = Value::Null;
    let completion = json!({
        "id": fresh_id("chatcmpl"),
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": step.input_tokens,
            "completion_tokens": step.output_tokens,
            "total_tokens": step.input_tokens + step.output_tokens,
        },
    });
    Response::new(200, "application/json", completion.to_string())
}
