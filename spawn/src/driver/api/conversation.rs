//! The conversation that is sent with every call, and how it is kept within a model's context.

use proofrun_core::model::text;
use serde::{Deserialize, Serialize};

use super::reply::{INTERRUPTED, Message, ToolCall};

/// The most that is sent besides this job's prompts, until a server says that it takes less.
const MAX_HISTORY: usize = 300_000;
const MAX_IMAGES: usize = 4;
/// What is kept of an older tool's output, and the least that is kept of the newest.
const SHORT_OUTPUT: usize = 400;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    exchanges: Vec<Exchange>,
    /// What the history had to shrink to when a server last found it too long.
    #[serde(skip)]
    history_limit: Option<usize>,
    #[serde(skip)]
    images_refused: bool,
    #[serde(skip)]
    reasoning_refused: bool,
}

/// One part of the conversation as it is sent.
pub enum Entry<'a> {
    Prompt(&'a str),
    /// Words in the model's name, in place of an answer that it never gave.
    StandIn(&'a str),
    Message(&'a Message),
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

    /// Forgets the reasoning from the Responses API, which only the account that it was given to can
    /// send back. If there is none, asks for no more. False if neither is left to do.
    pub fn give_up_reasoning(&mut self) -> bool {
        let mut had_any = false;
        for message in self.exchanges.iter_mut().flat_map(|exchange| &mut exchange.messages) {
            had_any |= !message.items.is_empty();
            message.items.clear();
        }
        had_any || !std::mem::replace(&mut self.reasoning_refused, true)
    }

    pub fn asks_for_reasoning(&self) -> bool {
        !self.reasoning_refused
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

    /// Every earlier prompt has an answer, wherever a turn was interrupted, because servers refuse
    /// a conversation that lacks one.
    pub fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        let mut unanswered = false;
        for exchange in &self.exchanges {
            if unanswered {
                entries.push(Entry::StandIn(INTERRUPTED));
            }
            entries.push(Entry::Prompt(&exchange.prompt));
            entries.extend(exchange.messages.iter().map(Entry::Message));
            unanswered = exchange.messages.last().is_none_or(|last| !last.calls.is_empty());
        }
        entries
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

#[cfg(test)]
mod tests {
    use serde_json::json;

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
            let messages = conversation.exchanges.iter().flat_map(|exchange| &exchange.messages);
            let calls = messages.flat_map(|message| &message.calls);
            assert!(calls.map(|call| call.images.len()).sum::<usize>() <= MAX_IMAGES);

            assert!((0..30).any(|_| !conversation.halve()), "halving comes to an end");
            let entries = conversation.entries();
            let asked = entries.iter().filter_map(|entry| match entry {
                Entry::Prompt(prompt) => Some(*prompt),
                Entry::StandIn(_) | Entry::Message(_) => None,
            });
            assert!(asked.eq(prompts.iter().map(String::as_str)));
            assert!(matches!(entries.last(), Some(Entry::Message(_))));
        }
    }
}
