//! A client of Murmur's service. A module imports only those above it.
//!
//! It has been tested only against fakes. These things are not known of the real service:
//!
//! - Whether the hosted `/mcp` is still served, and with which tools. It is used only with
//!   `api-url`. It is known to have had `spawn`, `wait` and `status`, and the root action also
//!   needs `queue_add`, `kill` and `force_new`.
//! - Whether MCP can preempt in one step. If `queue_add` lists no `preempt`, the client calls
//!   `clear_queue`, `interrupt` and `queue_add`, which is not atomic.
//! - Whether a follow-up over MCP can change the model. If not, a preempting verification replaces
//!   the agent.
//! - Whether `force-new` replaces a live agent. If Murmur says that one exists, it is killed and
//!   spawned again.
//! - Which turn an output belongs to. After a follow-up, the client waits until the output changes
//!   or the agent is seen working. An unchanged output, or a verdict on another commit, has 30
//!   seconds to be replaced. After that the first fails the wait, and the second is checked like
//!   any other verdict.
//! - Whether a mistyped workspace reads as a missing agent. The workspace is named whenever an
//!   agent is missing.
//! - Whether an agent can take a schema. The verdict's is sent as `output-schema` unless the model
//!   or the effort implies Codex, and the prompt always has it.
//! - What a phase that Murmur adds later means. The agent is taken to be still working.
//! - Which marker stops a comment from waking agents. The gate takes it as `wake-marker`.

mod error;

mod transport;

mod cli;
mod mcp;
mod tracker;

mod client;
mod verifier;

mod backend;

pub(super) use backend::check_options;
pub use backend::{Murmur, no_tasks};
pub use client::Client;
pub use error::{CallError, CallErrorKind};
pub use tracker::AnswerTracker;
pub(super) use verifier::verifier;
