//! What one request asks of GitHub.

use serde_json::Value;

pub(super) struct Call<'a> {
    pub method: &'a str,
    /// The path that follows the repository's.
    pub path: &'a str,
    /// The permission to name if it is refused.
    pub needs: &'a str,
    pub body: Option<Value>,
    pub accept: &'a str,
    /// Whether it is safe to send it twice.
    pub repeatable: bool,
    /// Whether a redirect to another host is the answer that it expects.
    pub is_redirected: bool,
}

impl<'a> Call<'a> {
    pub fn new(method: &'a str, path: &'a str, needs: &'a str) -> Self {
        Self {
            method,
            path,
            needs,
            body: None,
            accept: "application/vnd.github+json",
            repeatable: true,
            is_redirected: false,
        }
    }
}
