//! The method and the message of a merge, by the repository's own conventions.

use proofrun_core::model::policy::{MergeMethod, Policy};

use crate::github::types::Pull;
use crate::github::{Author, Branch, Conventions};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub method: MergeMethod,
    /// `None` leaves the message to GitHub.
    pub message: Option<String>,
}

/// A method that the policy names is used even if it is not allowed, so that GitHub says so.
pub fn choose(policy: &Policy, pull: &Pull, base: &Branch, conventions: &Conventions) -> Commit {
    let mut allowed = conventions.methods.iter().filter(|it| !base.forbidden_methods.contains(it));
    let method = policy.merge.method.or(allowed.next().copied()).unwrap_or(MergeMethod::Squash);
    let message =
        if method == MergeMethod::Squash { squash_message(pull, conventions) } else { None };
    Commit { method, message }
}

/// A squash has one author, the pull request's. Everyone else is credited in a trailer.
fn squash_message(pull: &Pull, conventions: &Conventions) -> Option<String> {
    let is_other = |author: &&Author| !author.login.as_ref().is_some_and(|it| pull.is_by(it));
    let mut others = conventions.authors.iter().filter(is_other).peekable();
    others.peek()?;
    let mut message = conventions.squash_body.trim_end().to_owned();
    for Author { name, email, .. } in others {
        // Git reads trailers only from a message's last paragraph.
        let lower = message.to_lowercase().replace('\r', "");
        let last = lower.rsplit("\n\n").next().unwrap_or_default();
        let mut trailers =
            last.lines().filter(|line| line.starts_with("co-authored-by:")).peekable();
        let gap = if trailers.peek().is_some() { "\n" } else { "\n\n" };
        if !trailers.any(|line| line.contains(&format!("<{}>", email.to_lowercase()))) {
            message += gap;
            message += &format!("Co-authored-by: {name} <{email}>").replace(char::is_control, " ");
        }
    }
    Some(message.trim_start().to_owned())
}
