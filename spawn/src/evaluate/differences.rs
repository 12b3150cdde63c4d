//! The part of a brief on the project's comparisons that differ from the base.

use proofrun_core::evidence::Rerun;
use proofrun_core::model::text::fenced;

/// The room that all the differences share.
const MAX_BYTES: usize = 24_000;
const INSTRUCTION: &str = "Your verdict must report each of these comparisons. Give a check with its \
    `name` and no `run`, the reason in `detail`, and a `result`: `intended` if the change means all of \
    the difference, or else `note` or `fail`. To see a picture, `run` the command on `both` sides. \
    Lines with `-` are the base's, and lines with `+` the head's.";

pub fn section(differing: &[Rerun]) -> String {
    if differing.is_empty() {
        return String::new();
    }
    let mut parts = vec![format!("# The head differs from the base\n\n{INSTRUCTION}")];
    for rerun in differing {
        let (check, room) = (rerun.check(), MAX_BYTES / differing.len());
        let observed = rerun.observed().shortened(check, room);
        let shown = fenced(&format!("$ {}\n{}", check.run, observed.evidence()));
        parts.push(format!("{:?}:\n{shown}", check.name));
    }
    parts.join("\n\n")
}
