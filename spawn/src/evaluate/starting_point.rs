//! The last verdict, as the point from which an agent with the tools starts after a push.

use proofrun_core::evidence::Rerun;
use proofrun_core::model::last_verdict::LastVerdict;
use proofrun_core::model::verdict::{CheckResult, Preparation};
use serde_json::{Value, json};

pub struct StartingPoint {
    /// The scripts and files of an earlier check that passes now, and which therefore still work.
    pub preparation: Preparation,
    /// The fields that a draft with `from_last` starts with.
    pub fields: Value,
}

impl StartingPoint {
    pub fn new(last: &LastVerdict, earlier: &[Rerun]) -> Self {
        let working = earlier.iter().find(|rerun| rerun.passes());
        let preparation = working.map(|it| it.suite.preparation.clone()).unwrap_or_default();
        let mut checks: Vec<Value> = Vec::new();
        // A name means the failure that stands, if one has it.
        let (standing, others): (Vec<_>, Vec<_>) = earlier.iter().partition(|it| it.stands);
        for check in standing.into_iter().chain(others).filter_map(by_name) {
            if checks.iter().all(|known| known["name"] != check["name"]) {
                checks.push(check);
            }
        }
        let files: Vec<_> = preparation.files.iter().map(|it| json!({"path": it.path})).collect();
        let fields = json!({
            "alters_behaviour": last.alters_behaviour,
            "setup": preparation.setup,
            "seed": preparation.seed,
            "files": files,
            "checks": checks,
            "untested": last.untested,
            "concerns": last.concerns,
            "missing": "",
        });
        Self { preparation, fields }
    }
}

/// One that passes now is claimed to pass, and any other keeps its result. So a check that the push
/// has broken gets the draft refused, until the agent has judged it.
fn by_name(rerun: &Rerun) -> Option<Value> {
    let check = rerun.check();
    let result = if rerun.passes() { CheckResult::Pass } else { check.result };
    // No verdict ever had a withdrawn check, so no `saw` was given for it. It is reported anyway.
    let is_withdrawn = result == CheckResult::Note && check.saw.is_empty();
    let [detail, at] =
        if result == CheckResult::Pass { ["", ""] } else { [&*check.detail, &*check.at] };
    (!is_withdrawn)
        .then(|| json!({"name": check.name, "result": result, "detail": detail, "at": at}))
}
