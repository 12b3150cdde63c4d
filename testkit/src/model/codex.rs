//! A step as a stream of OpenAI's Responses API, with the kinds of tool that Codex offers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Action, Step, fresh_id};

/// Each tool on offer, with its namespace or null.
pub fn tools(request: &Value) -> BTreeMap<String, Value> {
    fn list<'a>(holder: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        holder[key].as_array().into_iter().flatten()
    }
    let name = |tool: &Value| tool["name"].as_str().or(tool["type"].as_str()).unwrap().to_owned();
    // Some models are offered their tools as an item of the input.
    let holders = [request].into_iter().chain(list(request, "input"));
    let mut offered = BTreeMap::new();
    for tool in holders.flat_map(|holder| list(holder, "tools")) {
        if tool["type"] == "namespace" {
            offered.extend(list(tool, "tools").map(|inner| (name(inner), tool["name"].clone())));
        } else {
            offered.insert(name(tool), Value::Null);
        }
    }
    offered
}

pub fn events(step: &Step, request: &Value) -> Vec<Value> {
    let call = |name: &str, arguments: &Value| {
        let mut item = match arguments {
            Value::String(input) => json!({"type": "custom_tool_call", "input": input}),
            _ => json!({"type": "function_call", "arguments": arguments.to_string()}),
        };
        item["name"] = name.into();
        item["call_id"] = fresh_id("call").into();
        if let Some(namespace @ Value::String(_)) = tools(request).remove(name) {
            item["namespace"] = namespace;
        }
        item
    };
    let item = match &step.action {
        Action::Run(arguments) => call("run", arguments),
        Action::Tool(name, arguments) => call(name, arguments),
        other => json!({
            "type": "message",
            "id": fresh_id("msg"),
            "role": "assistant",
            "content": [{"type": "output_text", "text": other.words()}],
        }),
    };
    let id = fresh_id("resp");
    let usage = json!({
        "input_tokens": step.input_tokens,
        "output_tokens": step.output_tokens,
        "total_tokens": step.input_tokens + step.output_tokens,
    });
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}
