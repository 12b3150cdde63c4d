//! A record's checks: a short table, and each command with what it should and did print.

use proofrun_core::model::record::{Observed, Record, Source, Standing};
use proofrun_core::model::text;
use proofrun_core::model::verdict::Check;

use super::markdown::{fence, inline, list};

const MAX_ROWS: usize = 20;

pub struct Row<'a> {
    check: &'a Check,
    /// Absent for a check that was only claimed.
    observed: Option<&'a Observed>,
    note: String,
}

/// Failures first.
pub fn rows(record: &Record) -> Vec<Row<'_>> {
    let replayed = record.results.iter().map(|result| {
        let label = if result.vacuous {
            Some("proves nothing")
        } else {
            result.label.map(|label| label.as_str())
        };
        let notes: Vec<_> = label
            .into_iter()
            .chain((result.source == Source::Policy).then_some("policy"))
            .collect();
        Row { check: &result.check, observed: Some(&result.observed), note: notes.join(", ") }
    });
    // A stand-down only remembers them, in case the code comes back.
    let earlier = record.earlier_failures().filter(|_| record.standing() != Standing::StandDown);
    let earlier = earlier.map(|failure| Row {
        check: &failure.check,
        observed: Some(&failure.now),
        note: format!("proven at {}", failure.subject.head.short()),
    });
    let claims = record.verdict().into_iter().flat_map(|verdict| &verdict.checks);
    let claims =
        claims.filter(|check| record.results.iter().all(|result| result.check.name != check.name));
    let claimed = claims.map(|check| Row { check, observed: None, note: "claimed".into() });
    let mut rows: Vec<_> = replayed.chain(earlier).chain(claimed).collect();
    rows.sort_by_key(|row| !row.fails());
    rows
}

pub fn table(rows: &[Row<'_>]) -> String {
    let mut table = String::from("| | Check | Label |\n|:-:|:--|:--|\n");
    table.extend(
        rows.iter()
            .take(MAX_ROWS)
            .map(|row| format!("| {} | {} | {} |\n", row.mark(), row.name(), row.note)),
    );
    table.extend(
        (rows.len() > MAX_ROWS).then(|| format!("| | and {} more | |\n", rows.len() - MAX_ROWS)),
    );
    table + "\n"
}

impl Row<'_> {
    pub fn fails(&self) -> bool {
        self.observed.map_or(self.check.fails(), |observed| !observed.passed())
    }

    fn mark(&self) -> &'static str {
        if self.fails() { "❌" } else { "✅" }
    }

    fn name(&self) -> String {
        inline(&self.check.name, 160)
    }

    /// The command, and at most `room` bytes of what it printed.
    pub fn detail(&self, room: usize) -> String {
        let Check { run, expect, detail, .. } = self.check;
        let detail = if detail.trim().is_empty() {
            String::new()
        } else {
            format!("<br>{}", inline(detail, 600))
        };
        let mut block = format!("{} <b>{}</b>{detail}\n\n", self.mark(), self.name());
        if !run.is_empty() {
            block += &fence("sh", run);
        }
        let expected = if expect.is_empty() { "exit 0".into() } else { list(expect) };
        let Some(observed) = self.observed else {
            return if run.is_empty() { block } else { format!("{block}Expected {expected}.\n\n") };
        };
        let ending = match observed.exit() {
            Some(0) => String::new(),
            Some(code) => format!(", with exit {code}"),
            None if observed.timed_out() => ", until it ran out of time".into(),
            None => " that it could not be run".into(),
        };
        if observed.output.trim().is_empty() {
            return format!("{block}Expected {expected}. Observed no output{ending}.\n\n");
        }
        let output = fence("text", &text::shorten(&observed.output, room.max(text::CUT.len())));
        format!("{block}Expected {expected}. Observed{ending}:\n\n{output}")
    }
}
