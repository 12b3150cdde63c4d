//! Reading a chat completion, and the ways in which servers depart from OpenAI's specification.

use std::iter::repeat_with;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Where servers put a model's reasoning. It is sent back as it came, since a reasoning model
/// needs it in order to go on after a tool call.
const REASONING: [&str; 4] =
    ["reasoning", "reasoning_content", "reasoning_details", "extra_content"];

pub struct Reply {
    pub message: Message,
    pub finish: Finish,
    pub model: Option<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

pub enum Finish {
    Complete,
    /// The context or the server's limit on output ran out in the middle of the reply.
    Cut,
    Refused(String),
}

/// What the model said, and then what its tool calls returned.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub text: String,
    pub reasoning: Map<String, Value>,
    pub calls: Vec<ToolCall>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
    pub reasoning: Map<String, Value>,
    /// `None` until the tool has returned.
    pub output: Option<String>,
    /// As `data:` URLs. They are not stored.
    #[serde(skip)]
    pub images: Vec<String>,
}

impl Reply {
    /// `None` if `body` is not a chat completion.
    pub fn read(body: &Value) -> Option<Self> {
        let choice = &body["choices"][0];
        let message = choice.get("message").filter(|message| message.is_object())?;
        let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
        // Some servers say `stop` after a tool call, so the reason does not tell if there is one.
        let finish = match (choice["finish_reason"].as_str(), refusal) {
            (Some("error" | "abort"), _) => return None,
            (_, Some(refusal)) => Finish::Refused(refusal.to_owned()),
            (Some("content_filter"), _) => Finish::Refused("a content filter stopped it".into()),
            (Some("length"), _) => Finish::Cut,
            _ => Finish::Complete,
        };
        let calls = message["tool_calls"].as_array().into_iter().flatten();
        // No real count is 0, and a cap keeps the sums from overflowing.
        let count = |name: &str| {
            let count = body["usage"][name].as_u64().filter(|count| *count > 0)?;
            Some(count.min(u32::MAX.into()))
        };
        Some(Self {
            message: Message {
                text: text_of(&message["content"]),
                reasoning: reasoning_of(message),
                calls: calls.map(ToolCall::read).collect(),
            },
            finish,
            model: body["model"].as_str().filter(|model| !model.is_empty()).map(Into::into),
            input_tokens: count("prompt_tokens"),
            output_tokens: count("completion_tokens"),
        })
    }
}

impl Message {
    /// Its size in bytes, without images.
    pub fn size(&self) -> usize {
        serde_json::to_string(self).map_or(0, |json| json.len())
    }
}

impl ToolCall {
    fn read(call: &Value) -> Self {
        let id = call["id"].as_str().filter(|id| !id.is_empty()).map(Into::into);
        Self {
            id: id.unwrap_or_else(|| repeat_with(fastrand::alphanumeric).take(9).collect()),
            name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
            arguments: match &call["function"]["arguments"] {
                Value::String(text) if !text.trim().is_empty() => text.clone(),
                Value::String(_) | Value::Null => "{}".into(),
                parsed => parsed.to_string(),
            },
            reasoning: reasoning_of(call),
            ..Self::default()
        }
    }

    pub fn parsed_arguments(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.arguments).map(Value::Object)
    }
}

/// The content is a string or a list of parts. A server that was not told how its model reasons
/// leaves the reasoning at the start.
fn text_of(content: &Value) -> String {
    let text: String = match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    };
    match text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>")) {
        Some((_, answer)) => answer.trim_start().to_owned(),
        None => text,
    }
}

fn reasoning_of(holder: &Value) -> Map<String, Value> {
    let present = REASONING.into_iter().filter(|key| !holder[key].is_null());
    present.map(|key| (key.to_owned(), holder[key].clone())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(message: &Value) -> Message {
        let body = json!({"choices": [{"message": message, "finish_reason": "stop"}]});
        Reply::read(&body).unwrap().message
    }

    #[test]
    fn a_call_may_lack_an_id_and_have_its_arguments_parsed_already() {
        let call = json!({"function": {"name": "run", "arguments": {"command": "ls"}}});
        let calls = read(&json!({"content": null, "tool_calls": [call, call]})).calls;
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
            assert_eq!(read(&message).text, "Yes.");
        }
    }

    #[test]
    fn other_json_is_no_reply() {
        let aborted =
            json!({"choices": [{"message": {"content": "Ye"}, "finish_reason": "abort"}]});
        for body in
            [json!(7), json!({"choices": []}), json!({"choices": [{"message": 1}]}), aborted]
        {
            assert!(Reply::read(&body).is_none(), "{body}");
        }
    }
}
