//! What an agent suspects and did not run. Doc comments on fields are the schema's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_CONCERNS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Concern {
    /// The line of the head that it is about, such as lib/request.js:41. May be empty.
    #[serde(default)]
    pub at: String,
    /// What could go wrong, and what it would take to show that.
    pub text: String,
}
