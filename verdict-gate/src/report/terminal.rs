//! The report for a terminal or a job's log.

use proofrun_core::cli::log::{BAD, BOLD, DIM, GOOD, PLAIN, Page, UNSURE};
use proofrun_core::cli::{Exit, report};

use super::view::Report;
use crate::decide::acknowledge;

impl Report<'_> {
    pub fn terminal(&self) -> Page {
        let mut page = self.record().map(report::page).unwrap_or_default();
        let reason = self.decision.reason();
        let style = match reason.exit() {
            Exit::Yes => GOOD,
            Exit::No => BAD,
            Exit::CouldNotTell => UNSURE,
        };
        let decision = if self.decision.passes() { "pass" } else { "block" };
        page.line(&[
            (BOLD, "Gate: "),
            (style, decision),
            (DIM, &format!(" ({})", reason.as_str())),
        ]);
        if let Some(accepted) = &self.decision.acceptance {
            page.block("", PLAIN, &format!("Accepted by {}: {}", accepted.by, accepted.why));
        }
        for finding in [&self.decision.finding].into_iter().chain(&self.decision.hold) {
            let advice = self.advice(finding);
            page.block(
                "",
                PLAIN,
                format!("{} {}", advice.happened, finding.detail.join(", ")).trim(),
            );
            // The next steps are things to do on a pull request.
            if self.facts.is_some() {
                page.block("", PLAIN, &advice.next).block(
                    "  ",
                    BOLD,
                    &advice.command.unwrap_or_default(),
                );
            }
        }
        if let Some(why) = self.facts.and_then(acknowledge::refusal) {
            page.line(&[(UNSURE, "The command was ignored: "), (PLAIN, why)]);
        }
        page
    }
}
