//! `--agent api`: any server that speaks OpenAI's Chat Completions or Responses API, with no CLI in
//! between.
//!
//! Only [`chat`] and [`responses`] know what those two protocols look like. The conversation, the
//! tools, the limits and the retries are the same for both.

mod chat;
mod conversation;
mod driver;
mod endpoint;
mod failure;
mod reply;
mod request;
mod responses;

pub(super) use driver::Api;
