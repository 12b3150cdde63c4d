//! The reply to a command that had no effect.

use crate::github::types::Pull;

const COMMANDS: &str = "| Comment | Effect |
|:--|:--|
| `/proofrun verify [SHA] [TEXT]` | Asks the agent again. TEXT is a request or an objection, and the report answers it |
| `/proofrun accept SHA REASON` | Passes the change, with the checks that it is failing |
";

/// The first line of the reply to a comment.
pub fn marker(comment: u64) -> String {
    format!("<!-- proofrun-reply {comment} -->")
}

/// It links to the comment, and repeats nothing of what that says.
pub fn words(pull: &Pull, comment: u64, why: &str) -> String {
    let head = &pull.head.sha;
    let rule = match pull.is_fork() {
        true => "It is a fork's, so both commands need all 40 digits.",
        false => "Seven digits of it are enough.",
    };
    format!(
        "[That command]({}#issuecomment-{comment}) had no effect, because {why}.\n\n{COMMANDS}\n\
         The head is `{head}`. {rule}\n\n",
        pull.html_url
    )
}
