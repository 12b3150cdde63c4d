//! Reading environment variables.

/// An environment variable. Empty counts as unset, as it does for an action's input.
pub fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
