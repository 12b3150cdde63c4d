//! The fields of a record that are never redacted, because proofrun stamps them itself.
//!
//! Every other text is redacted, so a field that is added later is safe until it is listed here.

/// How a field's path ends, without the indexes of lists. `preview` is left out on purpose: a
/// person supplies it, and it may hold a login.
const STAMPED: &[&str] = &[
    "/subject/repository",
    "/subject/base_branch",
    "/subject/head",
    "/subject/base",
    "/subject/tree",
    "/subject/patch_id",
    "/subject/software",
    "/subject/policy",
    "/subject/contract",
    "/task/slug",
    "/task/hash",
    "/verdict/commit",
    "/earlier_verdict/commit",
    "/agent",
    "/history/tree",
    "/history/check",
    "/history/runs",
    "/ended/id",
    "/coverage/files/version",
    "/difference/digest",
    "/explained/check",
    "/failures/abridged",
    // The rest are words from a fixed list.
    "/outcome",
    "/evidence",
    "/basis",
    "/sandbox",
    "/error/cause",
    "/verdict/verdict",
    "/check/result",
    "/checks/result",
    "/before/result",
    "/results/source",
    "/results/label",
    "/withdrawn/label",
    "/ended/how",
    "/coverage/files/state",
    "/reach/files/level",
    "/task/kind",
    "/reviews/risk",
];

pub fn is_stamped(path: &str) -> bool {
    STAMPED.iter().any(|ending| path.ends_with(ending))
}
