//! `--agent api`: any server that speaks OpenAI's Chat Completions, with no CLI in between.

mod conversation;
mod driver;
mod endpoint;
mod reply;

pub(super) use driver::Api;
