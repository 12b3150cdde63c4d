//! What each of the policy's scripts did in a trial, as `proofrun-spawn` tells `doctor`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub kind: ScriptKind,
    /// Such as "the setup of project `web`".
    pub name: String,
    pub seconds: f64,
    /// How it failed, if it did.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScriptKind {
    Build,
    /// The policy's build with probes in the code. It is only reported if it fails.
    ProbedBuild,
    Seed,
    Setup,
    /// A check that runs on every change.
    Check,
    /// A check that only some changes select.
    SelectedCheck,
    /// All the checks of one kept file.
    KeptChecks,
}
