//! A model's reply, in either protocol, and the ways in which servers depart from both.

use std::iter::repeat_with;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Stands for the output or the answer that an ended turn never gave.
pub const INTERRUPTED: &str = "[This was interrupted.]";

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

/// What the model said, and then what its tool calls returned. History is cut by whole messages,
/// so reasoning is never parted from the calls that it led to.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub text: String,
    /// The fields in which a Chat Completions server gave the model's reasoning.
    pub reasoning: Map<String, Value>,
    /// The output of the Responses API as it came, reasoning included, if it can be sent back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Value>,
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
    /// `counts` are the protocol's names for the input and the output in the body's `usage`.
    pub fn new(message: Message, finish: Finish, body: &Value, counts: [&str; 2]) -> Self {
        // No real count is 0, and a cap keeps the sums from overflowing.
        let [input_tokens, output_tokens] = counts.map(|name| {
            let count = body["usage"][name].as_u64().filter(|count| *count > 0)?;
            Some(count.min(u32::MAX.into()))
        });
        let model = non_empty(&body["model"]).map(Into::into);
        Self { message, finish, model, input_tokens, output_tokens }
    }
}

impl Finish {
    pub fn filtered() -> Self {
        Self::Refused("a content filter stopped it".into())
    }
}

impl Message {
    /// Its size in bytes, without images.
    pub fn size(&self) -> usize {
        serde_json::to_string(self).map_or(0, |json| json.len())
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.text.trim().is_empty()
    }

    /// Servers refuse a message with nothing in it.
    pub fn text_to_send(&self) -> &str {
        if self.is_empty() { "[No reply.]" } else { &self.text }
    }
}

impl ToolCall {
    /// `function` has the `name` and the `arguments`.
    pub fn read(id: &Value, function: &Value) -> Self {
        let fresh_id = || repeat_with(fastrand::alphanumeric).take(9).collect();
        Self {
            id: non_empty(id).map_or_else(fresh_id, Into::into),
            name: function["name"].as_str().unwrap_or_default().to_owned(),
            arguments: match &function["arguments"] {
                Value::String(text) if !text.trim().is_empty() => text.clone(),
                Value::String(_) | Value::Null => "{}".into(),
                parsed => parsed.to_string(),
            },
            ..Self::default()
        }
    }

    pub fn parsed_arguments(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.arguments).map(Value::Object)
    }

    /// Local servers parse earlier calls for the model's template, and refuse any that is not JSON.
    pub fn arguments_to_send(&self) -> &str {
        if self.parsed_arguments().is_ok() { &self.arguments } else { "{}" }
    }

    /// Servers refuse a call that has no output.
    pub fn output_to_send(&self) -> &str {
        self.output.as_deref().unwrap_or(INTERRUPTED)
    }
}

pub fn non_empty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// A message's content is a string or a list of parts. A server that was not told how its model
/// reasons leaves the reasoning at the start.
pub fn text_of(content: &Value) -> String {
    let text: String = match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    };
    match text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>")) {
        Some((_, answer)) => answer.trim_start().to_owned(),
        None => text,
    }
}
