//! Findings on the diff, as workflow annotations, which need no permission.

use proofrun_core::cli::log::Annotation;
use proofrun_core::model::entry::{self, Entry, Kind};
use proofrun_core::model::{excerpt, text};

use super::view::Report;
use crate::decide::gate::Writes;

impl Report<'_> {
    /// One for each finding whose `at` is a line of a changed file, as the live head has it.
    pub fn annotations(&self) -> Vec<Annotation> {
        let Some((facts, record)) = self.facts.zip(self.record()) else { return Vec::new() };
        // Each run's annotations stay on the diff, so a run that only reports again adds none.
        if !facts.is_due() || self.decision.writes != Writes::StatusAndComment {
            return Vec::new();
        }
        let annotation = |entry: &Entry<'_>| {
            let (commit, path, line) = entry.location().in_head()?;
            let is_in_change = facts.paths.as_ref()?.iter().any(|changed| changed == path);
            let kind = match entry.kind {
                Kind::Note => "Note",
                Kind::Intended => "Changed on purpose",
                _ => "Fails",
            };
            (is_in_change && *commit == facts.pull.head.sha).then(|| Annotation {
                is_error: entry.kind == Kind::Failure && !self.decision.passes(),
                path: path.to_owned(),
                line,
                title: format!("{kind}: {}", text::one_line(&entry.check.name, 160)),
                message: message(entry),
            })
        };
        entry::entries(record).iter().filter(|it| it.is_finding()).filter_map(annotation).collect()
    }
}

fn message(entry: &Entry<'_>) -> String {
    let check = entry.check;
    let mut parts =
        vec![text::one_line(&check.detail, 600), format!("$ {}", text::shorten(&check.run, 600))];
    for (side, observed) in [("base", entry.base), ("head", entry.head)] {
        if let Some(observed) = observed {
            let output = excerpt::near(&observed.output, &check.marks(), 600);
            parts.push(format!(
                "The {side} {}:\n{output}",
                text::shorten(&observed.describe(), 300)
            ));
        }
    }
    parts.join("\n\n").trim().to_owned()
}
