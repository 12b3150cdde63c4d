//! What a person writes to the agent after `/proofrun verify`. It is never evidence.

use serde::{Deserialize, Serialize};

pub const MAX_BYTES: usize = 4000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// The id of the comment that it came in.
    pub comment: u64,
    /// Its author's login.
    pub by: String,
    /// A request or an objection.
    pub text: String,
}
