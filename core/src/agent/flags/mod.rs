//! The flags that more than one binary takes.

mod backend;
mod change;
mod prompt;

pub use backend::{API_KEY, BackendArgs};
pub use change::ChangeArgs;
pub use prompt::{MAX_PROMPT, PromptArgs};
