//! The conversation that is sent with every call, and how it is kept within a model's context.

use proofrun_core::model::text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reply::{Message, ToolCall};

/// The most that is sent besides this job's prompts, until a server says that it takes less.
const MAX_HISTORY: usize = 300_000;
const MAX_IMAGES: usize = 4;
/// What is kept of an older tool's output, and the least that is kept of the newest.
const SHORT_OUTPUT: usize = 400;
const INTERRUPTED: &str = "[This was interrupted.]";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    exchanges: Vec<Exchange>,
    /// What the history had to shrink to when a server last found it too long.
    #[serde(skip)]
    history_limit: Option<usize>,
    #[serde(skip)]
    images_refused: bool,
}

/// One prompt and the model's messages after it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Exchange {
    prompt: String,
    messages: Vec<Message>,
    /// The prompts of this job are never cut. One that was read from disk is an earlier job's.
    #[serde(skip)]
    this_job: bool,
}

impl Conversation {
    pub fn add_prompt(&mut self, prompt: &str) {
        let prompt = prompt.to_owned();
        self.exchanges.push(Exchange { prompt, messages: Vec::new(), this_job: true });
    }

    pub fn add_message(&mut self, message: Message) {
        if let Some(exchange) = self.exchanges.last_mut() {
            exchange.messages.push(message);
        }
    }

    /// The first call of the newest message that has no output yet.
    pub fn pending_call(&mut self) -> Option<&mut ToolCall> {
        let message = self.exchanges.last_mut()?.messages.last_mut()?;
        message.calls.iter_mut().find(|call| call.output.is_none())
    }

    /// Brings the history within its limits. It goes well below the limit on size, so that the
    /// start of the conversation, which servers cache, does not change with every call.
    pub fn fit(&mut self) {
        self.keep_images(if self.images_refused { 0 } else { MAX_IMAGES });
        let limit = self.history_limit.unwrap_or(MAX_HISTORY);
        if self.history_size() > limit {
            self.shrink_to(limit / 4 * 3);
        }
    }

    /// Halves the history after a server found it too long. False if nothing more can be cut.
    pub fn halve(&mut self) -> bool {
        let before = self.history_size();
        self.history_limit = Some(before / 4 * 3);
        self.shrink_to(before / 2);
        self.history_size() < before || self.keep_images(0)
    }

    /// Sends no images from now on. False if there were none.
    pub fn give_up_images(&mut self) -> bool {
        let had_any = self.keep_images(0);
        self.images_refused |= had_any;
        had_any
    }

    /// Keeps the newest images, and tells the model of the rest. True if any was removed.
    fn keep_images(&mut self, mut room: usize) -> bool {
        let mut removed = false;
        let messages = self.exchanges.iter_mut().flat_map(|exchange| &mut exchange.messages);
        for call in messages.flat_map(|message| &mut message.calls).rev() {
            if call.images.len() > room {
                call.images.truncate(room);
                call.output.get_or_insert_default().push_str("\n[Images are left out here.]");
                removed = true;
            }
            room -= call.images.len();
        }
        removed
    }

    fn history_size(&self) -> usize {
        self.exchanges.iter().map(Exchange::history_size).sum()
    }

    /// Cuts what matters least first: earlier jobs, then this job's older outputs, then its older
    /// tool calls, and last the outputs that the model has not yet seen.
    fn shrink_to(&mut self, target: usize) {
        let mut excess = self.history_size().saturating_sub(target);
        let earlier = self.exchanges.iter().take_while(|exchange| !exchange.this_job).count();
        shorten_outputs(&mut self.exchanges[..earlier], &mut excess);
        self.exchanges
            .retain(|exchange| exchange.this_job || !cut(&mut excess, exchange.history_size()));

        let newest = self.exchanges.last_mut().and_then(|exchange| exchange.messages.pop());
        shorten_outputs(&mut self.exchanges, &mut excess);
        for exchange in &mut self.exchanges {
            exchange
                .messages
                .retain(|message| message.calls.is_empty() || !cut(&mut excess, message.size()));
        }
        if let Some(mut newest) = newest {
            let share = excess.div_ceil(newest.calls.len().max(1));
            for output in newest.calls.iter_mut().filter_map(|call| call.output.as_mut()) {
                let room = output.len().saturating_sub(share).max(SHORT_OUTPUT);
                *output = text::shorten(output, room).into_owned();
            }
            self.add_message(newest);
        }
    }

    /// The request's `messages`. Every tool call has a result and every earlier prompt an answer,
    /// wherever a turn was interrupted, because servers refuse a conversation that lacks them.
    pub fn messages(&self, system: &str) -> Vec<Value> {
        let mut messages = vec![json!({"role": "system", "content": system})];
        for exchange in &self.exchanges {
            if messages.len() > 1 && messages.last().is_some_and(|last| last["role"] != "assistant")
            {
                messages.push(json!({"role": "assistant", "content": INTERRUPTED}));
            }
            messages.push(json!({"role": "user", "content": exchange.prompt}));
            for message in &exchange.messages {
                messages.push(assistant_message(message));
                messages.extend(message.calls.iter().map(tool_message));
                messages.extend(image_message(message));
            }
        }
        messages
    }
}

impl Exchange {
    fn history_size(&self) -> usize {
        let prompt = if self.this_job { 0 } else { self.prompt.len() };
        prompt + self.messages.iter().map(Message::size).sum::<usize>()
    }
}

/// Whether something of this size has to go. If so, it is taken off `excess`.
fn cut(excess: &mut usize, size: usize) -> bool {
    let needed = *excess > 0;
    *excess = excess.saturating_sub(size);
    needed
}

fn shorten_outputs(exchanges: &mut [Exchange], excess: &mut usize) {
    let messages = exchanges.iter_mut().flat_map(|exchange| &mut exchange.messages);
    let calls = messages.flat_map(|message| &mut message.calls);
    for output in calls.filter_map(|call| call.output.as_mut()) {
        if cut(excess, output.len().saturating_sub(SHORT_OUTPUT)) {
            *output = text::shorten(output, SHORT_OUTPUT).into_owned();
        }
    }
}

fn assistant_message(message: &Message) -> Value {
    let mut json = Value::from(message.reasoning.clone());
    json["role"] = "assistant".into();
    json["content"] = message.text.as_str().into();
    if !message.calls.is_empty() {
        json["tool_calls"] = message.calls.iter().map(tool_call).collect();
    } else if message.text.trim().is_empty() {
        json["content"] = "[No reply.]".into();
    }
    json
}

fn tool_call(call: &ToolCall) -> Value {
    // Local servers parse earlier calls for the model's template, and refuse any that is not JSON.
    let arguments = if call.parsed_arguments().is_ok() { &call.arguments } else { "{}" };
    let mut json = Value::from(call.reasoning.clone());
    json["id"] = call.id.as_str().into();
    json["type"] = "function".into();
    json["function"] = json!({"name": call.name, "arguments": arguments});
    json
}

fn tool_message(call: &ToolCall) -> Value {
    let content = call.output.as_deref().unwrap_or(INTERRUPTED);
    json!({"role": "tool", "tool_call_id": call.id, "content": content})
}

/// A tool's result can hold only text, so its images follow in a message from the user.
fn image_message(message: &Message) -> Option<Value> {
    let mut parts = vec![json!({"type": "text", "text": "The tool returned these images."})];
    for url in message.calls.iter().flat_map(|call| &call.images) {
        parts.push(json!({"type": "image_url", "image_url": {"url": url}}));
    }
    (parts.len() > 1).then(|| json!({"role": "user", "content": parts}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_conversation_stays_within_its_limits_and_keeps_this_jobs_prompts() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10 {
            let (mut conversation, mut prompts) = (Conversation::default(), Vec::new());
            for step in 0..25 {
                if rng.u8(..10) == 0 {
                    conversation = serde_json::from_value(json!(conversation)).unwrap();
                    prompts.clear();
                }
                if prompts.is_empty() || rng.u8(..8) == 0 {
                    prompts.push(format!("{step} {}", "p".repeat(rng.usize(..60_000))));
                    conversation.add_prompt(&prompts[prompts.len() - 1]);
                }
                let call = ToolCall {
                    output: Some("é".repeat(rng.usize(..30_000))),
                    images: vec!["data:".into(); rng.usize(..4)],
                    ..ToolCall::default()
                };
                conversation.add_message(Message { calls: vec![call], ..Message::default() });
                conversation.fit();
                assert!(conversation.history_size() <= MAX_HISTORY);
            }
            let images = conversation.messages("");
            let images = images.iter().filter_map(|message| message["content"].as_array());
            assert!(images.map(|parts| parts.len() - 1).sum::<usize>() <= MAX_IMAGES);

            assert!((0..30).any(|_| !conversation.halve()), "halving comes to an end");
            let messages = conversation.messages("");
            let asked = messages.iter().filter(|message| message["role"] == "user");
            assert!(asked.map(|message| &message["content"]).eq(prompts.iter()));
            assert_eq!(messages.last().unwrap()["role"], "tool");
        }
    }
}
