//! Agents: a prompt goes in and an answer comes out. Nothing here knows what a verdict is.
//!
//! To add one, give it a variant of `AgentKind`, a module here and a line in [`choice`].

mod api;
mod budget;
mod choice;
mod claude;
mod cli_process;
mod codex;
mod command;
mod errors;
pub mod images;
mod install;
mod interface;
mod json_lines;
mod key;
pub mod mcp;
mod murmur;
mod run_tool;
mod session;
mod shell;
mod tool_server;
mod vendor;

pub use budget::{Budget, Payer};
pub use choice::{calls_tools, check_available, forget_conversation};
pub use images::words;
pub use interface::{Limits, Question, Role};
pub use run_tool::{MAX_RESULT, RunTool, Toolset};
pub use session::Session;
pub use shell::{ShellCommand, ShellOutput};
