//! What a model is asked, in either protocol.

use proofrun_core::model::agent_kind::Effort;
use serde_json::Value;

use super::conversation::{Conversation, Entry};

/// It has no format for the answer, under which local servers let a model call no tool, and no
/// limit on output, for which servers have different names and maximums.
pub struct ModelRequest<'a> {
    pub model: &'a str,
    pub effort: Option<Effort>,
    pub system: &'a str,
    /// As MCP describes a tool: `name`, `description` and `inputSchema`.
    pub tools: &'a [Value],
    pub conversation: &'a Conversation,
}

impl ModelRequest<'_> {
    /// The prompts, the model's words and the tools' outputs.
    pub fn texts(&self) -> Vec<&str> {
        let mut texts = vec![self.system];
        for entry in self.conversation.entries() {
            match entry {
                Entry::Prompt(text) | Entry::StandIn(text) => texts.push(text),
                Entry::Message(message) => {
                    texts.push(&message.text);
                    texts.extend(message.calls.iter().map(|call| call.output_to_send()));
                }
            }
        }
        texts
    }
}
