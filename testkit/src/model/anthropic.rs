//! A step as a stream of Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Action, Step, fresh_id};

pub const PATH: &str = "/v1/messages";
const ANSWER_TOOL: &str = "StructuredOutput";

pub fn tools(request: &Value) -> Vec<String> {
    let tools = request["tools"].as_array().into_iter().flatten();
    tools.filter_map(|tool| Some(tool["name"].as_str()?.to_owned())).collect()
}

pub fn events(step: &Step, request: &Value) -> Vec<Value> {
    let call = |name: &str, arguments: &Value| {
        (
            json!({"type": "tool_use", "id": fresh_id("toolu"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        )
    };
    let (block, delta, stop_reason) = match &step.action {
        Action::Run(arguments) => call("mcp__proofrun__run", arguments),
        Action::Tool(name, arguments) => call(name, arguments),
        Action::Result(answer) if tools(request).iter().any(|tool| tool == ANSWER_TOOL) => {
            call(ANSWER_TOOL, answer)
        }
        other => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": other.words()}),
            "end_turn",
        ),
    };
    let message = json!({
        "id": fresh_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "stop_reason": null,
        "usage": {"input_tokens": step.input_tokens, "output_tokens": 0},
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({
            "type": "message_delta",
            "delta": {"stop_reason": stop_reason},
            "usage": {"output_tokens": step.output_tokens},
        }),
        json!({"type": "message_stop"}),
    ]
}
