//! What later records keep of an agent's verdict besides its checks, so that the next can start from it.

use serde::{Deserialize, Serialize};

use crate::model::Sha;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastVerdict {
    /// The head that it was about.
    pub commit: Sha,
    pub alters_behaviour: bool,
}
