//! Writing a request for Chat Completions, and reading its reply.

use proofrun_core::model::agent_kind::word;
use serde_json::{Map, Value, json};

use super::conversation::Entry;
use super::reply::{Finish, Message, Reply, ToolCall, non_empty, text_of};
use super::request::ModelRequest;

/// Where servers put a model's reasoning. It is sent back as it came, since a reasoning model
/// needs it in order to go on after a tool call.
const REASONING: [&str; 4] =
    ["reasoning", "reasoning_content", "reasoning_details", "extra_content"];

pub fn write(request: &ModelRequest<'_>) -> Value {
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    for entry in request.conversation.entries() {
        match entry {
            Entry::Prompt(text) => messages.push(json!({"role": "user", "content": text})),
            Entry::StandIn(text) => messages.push(json!({"role": "assistant", "content": text})),
            Entry::Message(message) => {
                messages.push(assistant_message(message));
                messages.extend(message.calls.iter().map(tool_message));
                messages.extend(image_message(message));
            }
        }
    }
    let tools: Value = request.tools.iter().map(function).collect();
    let mut body = json!({"model": request.model, "tools": tools, "stream": false});
    body["messages"] = messages.into();
    if let Some(effort) = request.effort {
        body["reasoning_effort"] = word(effort).into();
    }
    body
}

fn function(tool: &Value) -> Value {
    json!({"type": "function", "function": {
        "name": tool["name"],
        "description": tool["description"],
        "parameters": tool["inputSchema"],
    }})
}

fn assistant_message(message: &Message) -> Value {
    let mut json = Value::from(message.reasoning.clone());
    json["role"] = "assistant".into();
    json["content"] = message.text_to_send().into();
    if !message.calls.is_empty() {
        json["tool_calls"] = message.calls.iter().map(tool_call).collect();
    }
    json
}

fn tool_call(call: &ToolCall) -> Value {
    let mut json = Value::from(call.reasoning.clone());
    json["id"] = call.id.as_str().into();
    json["type"] = "function".into();
    json["function"] = json!({"name": call.name, "arguments": call.arguments_to_send()});
    json
}

fn tool_message(call: &ToolCall) -> Value {
    json!({"role": "tool", "tool_call_id": call.id, "content": call.output_to_send()})
}

/// A tool's result can hold only text, so its images follow in a message from the user.
fn image_message(message: &Message) -> Option<Value> {
    let mut parts = vec![json!({"type": "text", "text": "The tool returned these images."})];
    for url in message.calls.iter().flat_map(|call| &call.images) {
        parts.push(json!({"type": "image_url", "image_url": {"url": url}}));
    }
    (parts.len() > 1).then(|| json!({"role": "user", "content": parts}))
}

/// `None` if `body` is not a chat completion.
pub fn read(body: &Value) -> Option<Reply> {
    let choice = &body["choices"][0];
    let message = choice.get("message").filter(|message| message.is_object())?;
    // Some servers say `stop` after a tool call, so the reason does not tell if there is one.
    let finish = match (choice["finish_reason"].as_str(), non_empty(&message["refusal"])) {
        (Some("error" | "abort"), _) => return None,
        (_, Some(refusal)) => Finish::Refused(refusal.to_owned()),
        (Some("content_filter"), _) => Finish::filtered(),
        (Some("length"), _) => Finish::Cut,
        _ => Finish::Complete,
    };
    let read_call = |call: &Value| ToolCall {
        reasoning: reasoning_of(call),
        ..ToolCall::read(&call["id"], &call["function"])
    };
    let message = Message {
        text: text_of(&message["content"]),
        reasoning: reasoning_of(message),
        items: Vec::new(),
        calls: message["tool_calls"].as_array().into_iter().flatten().map(read_call).collect(),
    };
    Some(Reply::new(message, finish, body, ["prompt_tokens", "completion_tokens"]))
}

fn reasoning_of(holder: &Value) -> Map<String, Value> {
    let present = REASONING.into_iter().filter(|key| !holder[key].is_null());
    present.map(|key| (key.to_owned(), holder[key].clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_message(message: &Value) -> Message {
        let body = json!({"choices": [{"message": message, "finish_reason": "stop"}]});
        read(&body).unwrap().message
    }

    #[test]
    fn a_call_may_lack_an_id_and_have_its_arguments_parsed_already() {
        let call = json!({"function": {"name": "run", "arguments": {"command": "ls"}}});
        let calls = read_message(&json!({"content": null, "tool_calls": [call, call]})).calls;
        assert_eq!(calls[0].parsed_arguments().unwrap(), json!({"command": "ls"}));
        assert_ne!(calls[0].id, calls[1].id);
    }

    #[test]
    fn reasoning_is_not_part_of_the_answer() {
        for message in [
            json!({"content": "<think>Hm.</think>\n\nYes."}),
            json!({"content": "Yes.", "reasoning_content": "Hm.", "tool_calls": []}),
            json!({"content": [{"type": "thinking"}, {"type": "text", "text": "Yes."}]}),
        ] {
            assert_eq!(read_message(&message).text, "Yes.");
        }
    }

    #[test]
    fn other_json_is_no_reply() {
        let aborted =
            json!({"choices": [{"message": {"content": "Ye"}, "finish_reason": "abort"}]});
        for body in
            [json!(7), json!({"choices": []}), json!({"choices": [{"message": 1}]}), aborted]
        {
            assert!(read(&body).is_none(), "{body}");
        }
    }
}
