//! What one record hands on to the next: proven failures, how they ended, and withdrawn checks.

use serde::{Deserialize, Serialize};

use crate::model::difference::Difference;
use crate::model::observed::Observed;
use crate::model::replayed::Replayed;
use crate::model::sha256;
use crate::model::subject::Subject;
use crate::model::suite::{CheckId, Suite};
use crate::model::verdict::{Check, Preparation};

/// A failing check that replayed, with all that is needed to run it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub check: Check,
    #[serde(flatten)]
    pub preparation: Preparation,
    /// The checks that ran before it, which may have left state that it needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Check>,
    /// The summary of the verdict that it came from.
    pub summary: String,
    /// Where it was proven.
    pub subject: Subject,
    /// What it did when it was last run.
    pub now: Observed,
    /// It was proven as `not fixed`: the base failed alike.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_base: bool,
    /// The status with which its check failed on the base when this was proven, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_exit: Option<i32>,
    /// The [`Observed::digest`] of that run, unless its output varies. Format 2 has only this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_digest: Option<String>,
    /// Its check passes in some runs, so one pass does not end it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub intermittent: bool,
    /// Its id, if a record had no room for its commands. It then cannot be run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abridged: Option<String>,
}

/// A failure that no longer holds the change back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ended {
    /// [`Failure::id`].
    pub id: String,
    /// [`Failure::check_id`], since one commit can fail the same command after different scripts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<CheckId>,
    pub how: Ending,
    /// The `created` of the record in which it ended.
    pub at: u64,
    /// The failure, for as long as its check is still run in case the fault comes back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watched: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Passes,
    /// The head and the base now fail it alike.
    FailsAlike,
    Intended,
    Accepted,
    /// A person changed the task or its policy, and no review held to the failure.
    Overruled,
    /// A newer proof of the same check has taken its place.
    ProvenAgain,
}

/// An agent's check that the change broke, and that the agent left out of its verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Withdrawn {
    #[serde(flatten)]
    pub result: Replayed,
    /// Absent if the record had no room for it. The check then cannot be run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<Prerequisites>,
}

/// What a verdict said of a difference that one of the policy's comparisons, or a kept one, showed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explained {
    /// A hash of the check, the policy and the contract.
    pub check: String,
    /// Only what tells it from another difference.
    pub difference: Difference,
    /// Otherwise it was a note.
    pub is_intended: bool,
    pub detail: String,
}

/// What has to run before a check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prerequisites {
    #[serde(flatten)]
    pub preparation: Preparation,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Check>,
}

impl Failure {
    /// Names this proof. The same check, proven again on another commit, has another id.
    pub fn id(&self) -> String {
        let proof = serde_json::json!([self.check.run, self.check.expect, self.subject.head]);
        self.abridged.clone().unwrap_or_else(|| sha256(proof.to_string())[..16].to_owned())
    }

    /// What runs its check again, unless that cannot be done.
    pub fn suite(&self) -> Option<Suite> {
        let Self { check, before, preparation, subject, .. } = self;
        let suite = || Suite::ending_with(check, before, preparation, &subject.scope.projects);
        self.abridged.is_none().then(suite)
    }

    /// Absent if it has lost its commands.
    pub fn check_id(&self) -> Option<CheckId> {
        self.suite()?.last_id()
    }

    /// Whether both are failures of one check.
    pub fn is_of_same_check(&self, other: &Self) -> bool {
        match (self.check_id(), other.check_id()) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.id() == other.id(),
        }
    }
}

impl Ended {
    pub fn is_of(&self, failure: &Failure) -> bool {
        let is_same = |ours: &CheckId| failure.check_id().is_none_or(|theirs| *ours == theirs);
        self.id == failure.id() && self.check.as_ref().is_none_or(is_same)
    }
}

impl Withdrawn {
    /// What runs its check again with these projects, unless that cannot be done.
    pub fn suite(&self, projects: &[String]) -> Option<Suite> {
        let Prerequisites { preparation, before } = self.needs.as_ref()?;
        Some(Suite::ending_with(&self.result.check, before, preparation, projects))
    }
}
