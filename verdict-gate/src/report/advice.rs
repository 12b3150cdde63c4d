//! For each reason: a title, what happened, and the one next step.

use proofrun_core::Cause;
use proofrun_core::model::record::{Evidence, Outcome, Replayed, Source};
use proofrun_core::model::verdict::CheckResult;
use proofrun_core::model::{policy, wording};

use super::view::Report;
use crate::decide::reason::{Finding, Reason};

/// These are proofrun's own words, so they are not escaped. Only backticks are markup.
pub struct Advice {
    pub title: &'static str,
    /// Empty where the record speaks for itself.
    pub happened: String,
    pub next: String,
    /// A command for the reader to copy.
    pub command: Option<String>,
}

const PERSON: &str = "Needs a person";
const AGAIN: &str = "Needs verifying again";
const UNMERGED: &str = "Not merged";
const ACCEPT: &str = "Someone with write access reviews the change, then comments:";
const VERIFY: &str = "Someone with write access comments:";
const RETRY: &str = "then re-run the gate job.";

impl Report<'_> {
    pub(super) fn accept_command(&self) -> Option<String> {
        Some(format!("/proofrun accept {} I have reviewed this change.", self.facts?.pull.head.sha))
    }

    pub(super) fn replay_command(&self) -> Option<String> {
        self.command_on_record("replay")
    }

    /// The shell line that gives the comment's record to a subcommand of `proofrun-spawn`. There is
    /// none for a merge group's record, which is not in the comment, or for a claimed one.
    fn command_on_record(&self, verb: &str) -> Option<String> {
        let (facts, encoded) = (self.facts?, self.decision.record.as_ref()?);
        let record = &encoded.record;
        let stored =
            record.subject.head == facts.pull.head.sha && record.evidence == Evidence::Replayed;
        let (number, digest) = (facts.pull.number, &encoded.digest[..12]);
        (stored && record.results.len() + record.failures.len() > 0).then(|| {
            format!("gh pr view {number} --json comments | proofrun-spawn {verb} --digest {digest}")
        })
    }

    /// Offered where `keep` would find a check that an agent has proved.
    pub(super) fn keep_command(&self) -> Option<String> {
        let record = self.record()?;
        let is_proven = |result: &Replayed| {
            result.source == Source::Agent
                && !result.vacuous
                && matches!(result.check.result, CheckResult::Pass | CheckResult::Fail)
        };
        let has_checks = record.results.iter().any(is_proven) || !record.failures.is_empty();
        self.command_on_record("keep").filter(|_| has_checks && record.subject.preview.is_none())
    }

    pub(super) fn advice(&self, finding: &Finding) -> Advice {
        let pull = self.facts.map(|facts| &facts.pull);
        let verify = || pull.map(|pull| format!("/proofrun verify {}", pull.head.sha));
        let headline = self.record().map_or("No verdict", wording::headline);
        let dependabot = pull.is_some_and(|pull| pull.is_dependabots());
        let forks =
            self.facts.is_some_and(|facts| facts.policy.as_ref().is_ok_and(|policy| policy.forks));
        let advice = |title, happened: &str, next: &str, command| Advice {
            title,
            happened: happened.into(),
            next: next.into(),
            command,
        };
        let plain = |title, happened: &str, next: &str| advice(title, happened, next, None);
        let person = |happened: &str| advice(PERSON, happened, ACCEPT, self.accept_command());
        let again = |happened: &str| advice(AGAIN, happened, VERIFY, verify());
        let held =
            |happened: &str, step: &str| plain(UNMERGED, happened, &format!("{step}, {RETRY}"));
        match finding.reason {
            Reason::Verified | Reason::StandDown => plain(headline, "", ""),
            Reason::Accepted => plain("Accepted", "", ""),
            Reason::AlreadyMerged => {
                plain("Already merged", "This pull request passed and has been merged.", "")
            }
            Reason::Incorrect => match self.replay_command() {
                Some(replay) => advice(
                    headline,
                    "",
                    "Push a fix. To run these checks on your own checkout, with no key:",
                    Some(replay),
                ),
                None => plain(headline, "", "Push a fix."),
            },
            Reason::EarlierFailure => advice(
                headline,
                "",
                "Push a fix. If that check no longer applies, someone with write access comments:",
                self.accept_command(),
            ),
            Reason::NotTestable => advice(
                headline,
                "",
                "Add what is missing, or someone with write access tries the change and comments:",
                self.accept_command(),
            ),
            Reason::BreaksPolicy => {
                plain(headline, "", &format!("Correct `{}` and push.", policy::PATH))
            }
            Reason::ProtectedPath => person("This change touches protected paths:"),
            Reason::TooManyFiles => person(
                "GitHub cannot list every changed file, so a protected path may be among them.",
            ),
            Reason::Fork if forks => advice(
                PERSON,
                "A fork's code is not run until someone has read it.",
                "Someone with write access reads the change, then comments:",
                verify(),
            ),
            Reason::Fork => person(
                "This change comes from a fork, and the policy does not run forks (`forks: false`).",
            ),
            Reason::Claimed => person(
                "The policy has `evidence: replayed`, and proofrun did not replay this verdict.",
            ),
            Reason::NotSkippable => again(
                "The record stood down, but the change touches paths that the policy does not skip.",
            ),
            Reason::PolicyChanged => {
                again("The policy has changed since this commit was verified.")
            }
            Reason::Retargeted => {
                again("The base branch has changed. This commit was verified against:")
            }
            Reason::Superseded => plain(
                "Superseded",
                "This run is for a commit that is no longer the head, so it changed nothing.",
                "",
            ),
            Reason::NotVerified => advice(
                "Not verified",
                "This commit has no record, and this event does not ask for one.",
                VERIFY,
                verify(),
            ),
            Reason::Closed => {
                plain("Closed", "This pull request is closed, so nothing was changed.", "")
            }
            Reason::NoPull => plain(
                "No pull request",
                "This event is not about a pull request, so nothing was changed.",
                "",
            ),
            Reason::NoRecord => plain(
                "No verdict",
                "The verify job handed over no record: it failed or was cancelled, or GitHub dropped its output for holding a masked value. This says nothing about the change.",
                "Read the verify job's log, then re-run all jobs.",
            ),
            Reason::RecordLost => advice(
                AGAIN,
                "A newer record of this commit was only partly stored.",
                "Re-run the newest gate job, or someone with write access comments:",
                verify(),
            ),
            Reason::NoKey if dependabot => advice(
                "Not verified",
                "Dependabot has its own secrets, so its runs do not get the model key in the repository's Actions secrets.",
                "Add the key under Settings, Secrets and variables, Dependabot. For this commit, someone with write access comments:",
                verify(),
            ),
            // Only an estimate is in the way, and a person's request is not stopped by one.
            Reason::Budget if self.help().is_some_and(|help| help.contains("/proofrun verify")) => {
                advice(headline, "", VERIFY, verify())
            }
            Reason::Budget => advice(
                headline,
                "",
                "Raise the policy's `limits` on the default branch, or someone with write access comments:",
                self.accept_command(),
            ),
            Reason::Conflict => {
                plain(headline, "", "Resolve the conflict with the base branch and push.")
            }
            // The record's own message says why the change is not blamed.
            Reason::NoVerdict
                if matches!(
                    self.record().and_then(wording::cause),
                    Some(Cause::BaseBroken | Cause::Flaky)
                ) && self.help().is_some() =>
            {
                plain(headline, "", "")
            }
            Reason::NoVerdict | Reason::NoKey | Reason::GateError => plain(
                headline,
                "The run broke, which says nothing about the change.",
                if self.help().is_some() { "" } else { "Re-run all jobs." },
            ),
            Reason::BadPolicy => advice(
                "No verdict",
                "The default branch's policy does not load.",
                "Correct it there. To let the correction through, someone with write access comments:",
                self.accept_command(),
            ),
            Reason::Queued => plain("Queued", "It is in the merge queue, and not merged yet.", ""),
            Reason::Replaying => plain(
                "Replaying",
                "The base has moved since this was run. The gate has started a run that replays the evidence on the new base, and merges if it passes.",
                "",
            ),
            Reason::MovedBase => plain(
                UNMERGED,
                "The base has moved, so the tree that would land has not been run.",
                "Update the branch, or re-run all jobs. On a busy branch, use a merge queue.",
            ),
            Reason::Stacked => plain(
                UNMERGED,
                "Its base is another pull request's branch:",
                "Once that pull request is merged or closed, have this one target its base.",
            ),
            Reason::NeedsLabel => held(
                "The policy merges only pull requests that have one of these labels:",
                "Add one",
            ),
            Reason::ReviewRequested => held(
                "These reviewers were asked, and have not answered:",
                "Wait for the review or remove the request",
            ),
            Reason::BranchUpdated => plain(
                "Branch updated",
                "The base had moved. The new head will be verified, then merged.",
                "",
            ),
            Reason::Draft => plain(UNMERGED, "It is a draft.", "Mark it ready for review."),
            Reason::HoldLabel => held("It has a hold label:", "Remove the label"),
            Reason::ChangesRequested => {
                held("A reviewer has requested changes.", "Have that review approved or dismissed")
            }
            Reason::ReviewRequired => {
                held("The branch's rules require a review.", "Get an approval")
            }
            Reason::ChecksFailing => held("Other checks are failing:", "Make them pass"),
            Reason::ChecksPending => held(
                "Other checks are still running:",
                "If they outlast the gate job, let them finish",
            ),
            Reason::BranchRule => held(
                "A rule of the base branch is not met. If the merge box names none, the rule is about who may merge, so merge it yourself.",
                "Meet the rule that the merge box names",
            ),
            Reason::Behind if dependabot => advice(
                UNMERGED,
                "The branch must be up to date, and is Dependabot's to update.",
                "Comment:",
                Some("@dependabot rebase".into()),
            ),
            Reason::Behind => {
                plain(UNMERGED, "The branch must be up to date.", "Update the branch.")
            }
            Reason::MergeConflict => plain(
                UNMERGED,
                "It conflicts with the base branch.",
                "Resolve the conflict and push.",
            ),
            Reason::MergeByHand => plain(UNMERGED, "", "Merge it by hand."),
            Reason::MergeRefused => held("The merge could not be made.", "Remove that obstacle"),
            Reason::MergeUnknown => plain(
                "Merge outcome unknown",
                "A merge may have been sent and not answered. It is not sent again, because the change could land twice.",
                "Look at the base branch. If the change is there, close this pull request; if not, merge it by hand.",
            ),
        }
    }

    /// The fix that a broken run suggested. Untrusted text.
    pub(super) fn help(&self) -> Option<&str> {
        let Outcome::Error(error) = &self.record()?.outcome else { return None };
        error.help.as_deref()
    }
}
