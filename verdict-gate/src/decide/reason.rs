//! The values of the `reason` output. They are stable, and `docs/reasons.md` explains each.

use proofrun_core::cli::Exit;

macro_rules! reasons {
    ($($variant:ident $word:literal $exit:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason { $($variant,)* }

        impl Reason {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            pub fn exit(self) -> Exit {
                match self { $(Self::$variant => Exit::$exit,)* }
            }
        }
    };
}

reasons! {
    Verified "verified" Yes,
    StandDown "stand-down" Yes,
    Accepted "accepted" Yes,
    AlreadyMerged "already-merged" Yes,

    Incorrect "incorrect" No,
    EarlierFailure "earlier-failure" No,
    NotTestable "not-testable" No,
    BreaksPolicy "breaks-policy" No,
    ProtectedPath "protected-path" No,
    TooManyFiles "too-many-files" No,
    Fork "fork" No,
    Claimed "claimed" No,
    NotSkippable "not-skippable" No,
    PolicyChanged "policy-changed" No,
    Retargeted "retargeted" No,
    Superseded "superseded" No,
    NotVerified "not-verified" No,
    Closed "closed" No,
    NoPull "no-pull" No,

    NoRecord "no-record" CouldNotTell,
    RecordLost "record-lost" CouldNotTell,
    NoVerdict "no-verdict" CouldNotTell,
    NoKey "no-key" CouldNotTell,
    Budget "budget" CouldNotTell,
    Conflict "conflict" CouldNotTell,
    BadPolicy "bad-policy" CouldNotTell,
    GateError "gate-error" CouldNotTell,

    // The change passed, but was not merged.
    Queued "queued" Yes,
    Replaying "replaying" Yes,
    BranchUpdated "branch-updated" Yes,
    MovedBase "moved-base" Yes,
    Stacked "stacked" Yes,
    Draft "draft" Yes,
    HoldLabel "hold-label" Yes,
    NeedsLabel "needs-label" Yes,
    ChangesRequested "changes-requested" Yes,
    ReviewRequested "review-requested" Yes,
    ReviewRequired "review-required" Yes,
    ChecksFailing "checks-failing" Yes,
    ChecksPending "checks-pending" Yes,
    BranchRule "branch-rule" Yes,
    Behind "behind" Yes,
    MergeConflict "merge-conflict" Yes,
    MergeByHand "merge-by-hand" Yes,
    MergeRefused "merge-refused" CouldNotTell,
    MergeUnknown "merge-unknown" CouldNotTell,
}

/// A reason, and the names or message that go with it. The detail is untrusted text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub reason: Reason,
    pub detail: Vec<String>,
}

impl Reason {
    pub fn with(self, detail: impl IntoIterator<Item = impl ToString>) -> Finding {
        Finding { reason: self, detail: detail.into_iter().map(|item| item.to_string()).collect() }
    }
}

impl From<Reason> for Finding {
    fn from(reason: Reason) -> Self {
        Self { reason, detail: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_each_reason_and_no_other() {
        let rows = include_str!("../../../docs/reasons.md").split("\n| `").skip(1);
        let cells = rows.filter_map(|row| Some(row.split_once("` |")?.0));
        let mut documented: Vec<_> = cells.flat_map(|cell| cell.split("`, `")).collect();
        let mut all: Vec<_> = Reason::ALL.iter().map(|reason| reason.as_str()).collect();
        documented.sort_unstable();
        all.sort_unstable();
        assert_eq!(documented, all);
    }
}
