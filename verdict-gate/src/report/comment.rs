//! The pull request's comment and the job summary: the verdict and the fault first.

use proofrun_core::cli::Exit;
use proofrun_core::model::wording::sentence;

use super::advice::Advice;
use super::evidence::Room;
use super::markdown::{fence, fold, inline, list};
use super::sections::{exchange, verdict};
use super::view::Report;
use crate::decide::accept;
use crate::decide::facts::Acceptance;
use crate::decide::gate::{Writes, own_finding};
use crate::decide::reason::{Finding, Reason};

const UPGRADE: &str = "**This workflow cannot replay a moved base,** so the gate falls back on updating the branch. To upgrade, copy the `workflow_dispatch` trigger and the jobs' `if` from the workflow that `init` writes, and give the gate job `actions: write`. If it has all that, see whether an Actions policy forbids that event or `github-actions[bot]`. To merge a tree that nobody ran, set `merge: {moved-base: merge}` in the policy.\n\n";

impl Report<'_> {
    pub(super) fn page(&self, ignored: Option<&str>, room: Room) -> String {
        let finding = &self.decision.finding;
        let advice = self.advice(finding);
        let mut page = self.heading(&advice);
        if let Some(accepted) = &self.decision.acceptance {
            let (by, sha) = (inline(&accepted.by, 60), accepted.sha.short());
            page += &format!(
                "**{by}** accepted the patch at `{sha}`: {}\n\n",
                inline(&accepted.why, 500)
            );
        }
        let speaks_for_itself =
            self.record().is_some_and(|record| own_finding(record).reason == finding.reason);
        let (cause, verdict) = (
            happened(&advice, finding),
            self.record().map(|record| verdict(record, !speaks_for_itself)),
        );
        page += &if speaks_for_itself {
            verdict.unwrap_or_default() + &cause
        } else {
            cause + &verdict.unwrap_or_default()
        };
        page.extend(self.page_link());
        if let Some(exceeded) = self.exceeded_acceptance() {
            page += &format!(
                "The acceptance of `{}` by **{}** covers only the checks that were failing when it was given, so it does not pass this.\n\n",
                exceeded.sha.short(),
                inline(&exceeded.by, 60)
            );
        }
        page.extend(self.record().and_then(exchange));
        page += &self.findings(room);
        page += &match self.help().filter(|_| speaks_for_itself && advice.next.is_empty()) {
            Some(help) => format!("**Next step:** {}\n\n", inline(&sentence(help), 600)),
            None => next_step(&advice),
        };
        if let Some(hold) = &self.decision.hold {
            let advice = self.advice(hold);
            page += &format!(
                "**{}.** {}\n\n{}",
                advice.title,
                happened(&advice, hold).trim_end(),
                next_step(&advice)
            );
        }
        page.extend(
            ignored.map(|why| format!("**The last `/proofrun` command was ignored:** {why}.\n\n")),
        );
        page += &self.concerns(room);
        page += &self.checks(room, &advice);
        let is_offered = advice.command.is_some() && advice.command == self.accept_command();
        let can_accept =
            !self.decision.passes() && self.decision.writes == Writes::StatusAndComment;
        if let Some(accept) = self.accept_command().filter(|_| can_accept && !is_offered) {
            let title = match finding.reason {
                Reason::Incorrect => "If the verdict is wrong",
                _ => "To pass it anyway",
            };
            page += &fold(
                title,
                &format!(
                    "Someone with write access can overrule it:\n\n{}",
                    fence("text", &accept)
                ),
            );
        }
        if self.facts.is_some_and(|facts| facts.memory.cannot_dispatch) {
            page += UPGRADE;
        }
        page + &self.footer()
    }

    /// An acceptance of this very patch, in spite of which it is blocked.
    fn exceeded_acceptance(&self) -> Option<Acceptance> {
        let decision = self.decision;
        let is_blocked = !decision.passes() && decision.writes != Writes::Nothing;
        accept::of_patch(self.facts.filter(|_| is_blocked)?, decision.record.as_ref()).next()
    }

    pub(super) fn heading(&self, advice: &Advice) -> String {
        let reason = self.decision.finding.reason;
        let mark = match (reason, reason.exit()) {
            (_, Exit::Yes) => "✅",
            (Reason::Incorrect | Reason::EarlierFailure | Reason::BreaksPolicy, _) => "❌",
            (_, Exit::No) => "✋",
            (_, Exit::CouldNotTell) => "⚠️",
        };
        let about = self.facts.map(|facts| {
            facts
                .trigger
                .head
                .as_ref()
                .filter(|_| reason == Reason::Superseded)
                .unwrap_or(facts.tested())
        });
        let commit = match (self.record().map(|record| &record.subject.head).or(about), self.facts)
        {
            (Some(sha), Some(facts)) => {
                format!(" at [`{}`]({}/commits/{sha})", sha.short(), facts.pull.html_url)
            }
            (Some(sha), None) => format!(" at `{}`", sha.short()),
            (None, _) => String::new(),
        };
        format!("### {mark} {}{commit}\n\n", advice.title)
    }
}

/// A sentence that ends in a colon introduces names; any other is followed by messages.
fn happened(advice: &Advice, finding: &Finding) -> String {
    let detail = if advice.happened.ends_with(':') {
        list(&finding.detail) + "."
    } else {
        inline(&finding.detail.join("; "), 1000)
    };
    let text = format!("{} {detail}", advice.happened);
    if text.trim().is_empty() { String::new() } else { format!("{}\n\n", text.trim()) }
}

pub(super) fn next_step(advice: &Advice) -> String {
    if advice.next.is_empty() {
        return String::new();
    }
    format!(
        "**Next step:** {}\n\n{}",
        advice.next,
        advice.command.as_ref().map(|command| fence("text", command)).unwrap_or_default()
    )
}
