//! Writing a request for the Responses API, and reading its reply.
//!
//! The server is asked to store nothing. Every request therefore has the whole conversation, with
//! the model's reasoning in the encrypted form in which it came.

use proofrun_core::model::agent_kind::word;
use proofrun_core::model::sha256;
use serde_json::{Value, json};

use super::conversation::Entry;
use super::reply::{Finish, Message, Reply, ToolCall, non_empty, text_of};
use super::request::ModelRequest;

/// The longest `call_id` that the API takes. A call that another server made may have a longer one.
const MAX_CALL_ID: usize = 64;

pub fn write(request: &ModelRequest<'_>) -> Value {
    let mut input = Vec::new();
    for entry in request.conversation.entries() {
        match entry {
            Entry::Prompt(text) => input.push(said("user", text)),
            Entry::StandIn(text) => input.push(said("assistant", text)),
            Entry::Message(message) => {
                input.extend(assistant_items(message));
                input.extend(message.calls.iter().map(call_output));
            }
        }
    }
    let mut body = json!({
        "model": request.model,
        "instructions": request.system,
        "tools": request.tools.iter().map(function).collect::<Value>(),
        "store": false,
        "stream": false,
    });
    body["input"] = input.into();
    if request.conversation.asks_for_reasoning() {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = request.effort {
        body["reasoning"] = json!({"effort": word(effort)});
    }
    body
}

/// A function is strict unless it says otherwise, and a strict one has no optional parameters.
fn function(tool: &Value) -> Value {
    json!({
        "type": "function",
        "name": tool["name"],
        "description": tool["description"],
        "parameters": tool["inputSchema"],
        "strict": false,
    })
}

fn said(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "content": text})
}

/// The items that the message came as. If it has none, it is written without the ids by which the
/// server would look for its reasoning.
fn assistant_items(message: &Message) -> Vec<Value> {
    let mut items = message.items.clone();
    if items.is_empty() {
        let text = Some(message.text_to_send()).filter(|text| !text.is_empty());
        items.extend(text.map(|text| said("assistant", text)));
        items.extend(message.calls.iter().map(|_| json!({"type": "function_call"})));
    }
    let call_items = items.iter_mut().filter(|item| item["type"] == "function_call");
    for (item, call) in call_items.zip(&message.calls) {
        item["call_id"] = call_id(call).into();
        item["name"] = call.name.as_str().into();
        item["arguments"] = call.arguments_to_send().into();
    }
    items
}

fn call_output(call: &ToolCall) -> Value {
    let text = call.output_to_send();
    let mut parts = vec![json!({"type": "input_text", "text": text})];
    for url in &call.images {
        parts.push(json!({"type": "input_image", "image_url": url, "detail": "auto"}));
    }
    let output: Value = if call.images.is_empty() { text.into() } else { parts.into() };
    json!({"type": "function_call_output", "call_id": call_id(call), "output": output})
}

fn call_id(call: &ToolCall) -> String {
    if call.id.len() > MAX_CALL_ID { sha256(&call.id) } else { call.id.clone() }
}

/// `None` if `body` is not a response, or is one that failed or has not ended.
pub fn read(body: &Value) -> Option<Reply> {
    let output = body["output"].as_array()?;
    let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
    let parts = of_type("message").filter_map(|message| message["content"].as_array()).flatten();
    let refusal = parts.filter_map(|part| non_empty(&part["refusal"])).next_back();
    let is_filtered = body["incomplete_details"]["reason"] == "content_filter";
    let finish = match (body["status"].as_str().unwrap_or("completed"), refusal) {
        ("completed" | "incomplete", Some(refusal)) => Finish::Refused(refusal.to_owned()),
        ("incomplete", None) if is_filtered => Finish::filtered(),
        ("incomplete", None) => Finish::Cut,
        ("completed", None) => Finish::Complete,
        _ => return None,
    };
    // A model may remark on its work before it answers, and those remarks are not the answer.
    let answer = of_type("message").rfind(|message| message["phase"] != "commentary");
    let read_call = |call: &Value| ToolCall::read(&call["call_id"], call);
    let message = Message {
        text: answer.map(|answer| text_of(&answer["content"])).unwrap_or_default(),
        items: items_to_keep(output),
        calls: of_type("function_call").map(read_call).collect(),
        ..Message::default()
    };
    Some(Reply::new(message, finish, body, ["input_tokens", "output_tokens"]))
}

/// The server takes reasoning back only with the item that followed it, and that item only with its
/// reasoning. Reasoning that is just an id cannot go back, since the server has stored nothing.
fn items_to_keep(output: &[Value]) -> Vec<Value> {
    let is_reasoning = |item: &Value| item["type"] == "reasoning";
    let has_content = |item: &Value| {
        non_empty(&item["encrypted_content"]).is_some() || item["content"][0].is_object()
    };
    let followed = output.iter().rposition(|item| !is_reasoning(item)).map_or(0, |last| last + 1);
    let items = &output[..followed];
    if items.iter().all(|item| !is_reasoning(item) || has_content(item)) {
        items.to_vec()
    } else {
        Vec::new()
    }
}
