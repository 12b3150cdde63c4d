//! What later records keep of an agent's verdict besides its checks, so that the next can start from it.

use serde::{Deserialize, Serialize};

use crate::model::Sha;
use crate::model::concern::Concern;
use crate::model::verdict::{Untested, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastVerdict {
    /// The head that it was about.
    pub commit: Sha,
    pub alters_behaviour: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untested: Vec<Untested>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<Concern>,
}

impl LastVerdict {
    pub fn of(verdict: &Verdict) -> Self {
        Self {
            commit: verdict.commit.clone(),
            alters_behaviour: verdict.alters_behaviour,
            untested: verdict.untested.clone(),
            concerns: verdict.concerns.clone(),
        }
    }
}
