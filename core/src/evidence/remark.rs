//! What the agent and the report should know, besides the results. Nothing is decided by one.

use std::fmt;
use std::time::Duration;

use super::question::NoBase;
use super::seeding::SeededOnHead;
use super::selection::Replacement;
use super::truth::{Judged, Judgement, Tally, Truth, Unproven};
use super::wording::{self, SHARED_STATE};
use crate::model::record::Ending;
use crate::model::suite::{CheckId, Step, Suite};
use crate::model::text;

/// How many remarks a report has, besides those on failures that have ended.
const MAX_REMARKS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remark {
    Ended {
        name: String,
        how: Ending,
    },
    /// The failure of this name stays, though its check now fails alike on both sides.
    OnlyFailsAlike(String),
    /// The failure of this name had ended, and its check fails again.
    Returned(String),
    /// The gate has added failures to a record whose run did not know of them.
    Unaware,
    Unsteady {
        id: CheckId,
        what: String,
        tally: Tally,
        passes: bool,
    },
    /// The comparison of this name is no evidence.
    Unproven(String, Unproven),
    /// The comparison of this name leaves out all or most of these pages and files.
    LeftOut(String, Vec<String>),
    SharedState,
    NoLabels(NoBase),
    SeededOnHead(SeededOnHead),
    /// This setup was a regression with a draft's seed, which the verdict may leave out.
    BreaksOnDraftsData {
        step: Step,
        account: String,
    },
    /// This step of the policy's fails only on the base.
    Fixes(Step),
    /// These checks, whose names are quoted, pass on the base only with these files of the change's.
    NeedsCopiedTests {
        checks: Vec<String>,
        files: Vec<String>,
    },
    /// The name of each stale check, with its file.
    Stale(Vec<(String, String)>),
    ReachedTimeout {
        name: String,
        limit: Duration,
    },
    /// A sentence from the sandbox, or other advice on what went wrong.
    Advice(String),
    OwnScripts,
    /// The change's own scripts were used because this command failed, and it fails under them too.
    FailsUnderBothScripts(String),
    UntriedScripts,
    ReplacedCheck {
        name: String,
        how: Replacement,
    },
    ReplacedFile(String),
    ProjectsNotStarted(Vec<String>),
    ProjectGone(String),
}

/// The report's sentences. The end of a failure comes first, and is never left out.
pub fn sentences(remarks: &[Remark]) -> Vec<String> {
    let (endings, others): (Vec<&Remark>, Vec<_>) =
        remarks.iter().partition(|remark| matches!(remark, Remark::Ended { .. }));
    let has_ended = |failure: &String| {
        endings.iter().any(|it| matches!(it, Remark::Ended { name, .. } if name == failure))
    };
    let is_outdated = |it: &Remark| matches!(it, Remark::OnlyFailsAlike(name) if has_ended(name));
    let others = others.into_iter().filter(|it| !is_outdated(it)).take(MAX_REMARKS);
    endings.iter().copied().chain(others).map(Remark::to_string).collect()
}

/// One for each comparison of a suite that is no evidence, or next to none for some page or file.
pub fn unproven(suite: &Suite, judgement: &Judgement) -> Vec<Remark> {
    let remark = |(index, judged): &(usize, Judged)| {
        let name = suite.checks[*index].name.clone();
        match judged.truth {
            Truth::Unproven(why) => Some(Remark::Unproven(name, why)),
            _ if judged.left_out.is_empty() => None,
            _ => Some(Remark::LeftOut(name, judged.left_out.clone())),
        }
    };
    judgement.checks.iter().filter_map(remark).collect()
}

const OWN_VERSION: &str =
    "which edits it. The change's own version was run instead, and a person must accept that.";

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended { name, how } => {
                let why = match how {
                    Ending::Passes => "its check passes",
                    Ending::FailsAlike => "the base fails its check alike, so it blocks only if it is proven again",
                    Ending::Intended => "the agent says that its check is right to fail",
                    Ending::Accepted => "a person accepted it",
                    Ending::Overruled => {
                        "it is from before the task or policy changed, and no review held to it"
                    }
                    Ending::ProvenAgain => "it has been proven again",
                };
                write!(f, "The earlier failure {name:?} has ended: {why}.")
            }
            Self::OnlyFailsAlike(name) => write!(
                f,
                "The check of the earlier failure {name:?} now fails alike on both sides. That does \
                 not end it, since the fault may only be out of the check's reach. If something was \
                 down, run the job again. If the change has dropped what it ran, or has moved and \
                 fixed it, the agent can mark the check `intended`, or a person can accept the change."
            ),
            Self::Returned(name) => {
                write!(f, "The earlier failure {name:?} is back: its check fails again.")
            }
            Self::Unaware => f.write_str(
                "This run did not know of a failure that another run proved, so it did not run that \
                 check. Verifying again will. If the gate has a `github-token` of its own, set \
                 `comment-author` in the verify job first.",
            ),
            Self::Unsteady { what, tally, passes, .. } => {
                write!(f, "{} {}.", wording::capitalised(what), wording::unsteady(tally))?;
                if *passes {
                    write!(f, " It then passed {} times running.", tally.passes_running)?;
                }
                Ok(())
            }
            Self::Unproven(name, why) => {
                write!(f, "The comparison {name:?} {}.", wording::unproven(*why))
            }
            Self::LeftOut(name, parts) => write!(
                f,
                "The comparison {name:?} says little or nothing of these, since they vary between runs of the base: {}.",
                text::some_of(parts)
            ),
            Self::SharedState => f.write_str(SHARED_STATE),
            Self::NoLabels(why) => write!(
                f,
                "The checks were not compared with the base, so they have no labels: {}.",
                why.reason()
            ),
            Self::SeededOnHead(why) => why.fmt(f),
            Self::BreaksOnDraftsData { step, account } => write!(
                f,
                "With a seed that the agent tried, {} failed on the head, and worked on the base. {account}",
                step.name()
            ),
            Self::Fixes(step) => write!(
                f,
                "The change fixes {}, which fails on the base, so the checks have no labels.",
                step.name()
            ),
            Self::NeedsCopiedTests { checks, files } => write!(
                f,
                "A check that fails on the base until the change's test files are copied there is \
                 neither new nor unchanged. That is so of {}. By their paths, the test files are {}.",
                text::some_of(checks),
                text::some_of(files)
            ),
            Self::Stale(checks) => {
                let named = checks.iter().map(|(name, path)| format!("{name:?} in {path}"));
                write!(
                    f,
                    "A kept check that the base fails alike is stale, and blocks nobody. Update or remove {}.",
                    text::some_of(&Vec::from_iter(named))
                )
            }
            Self::ReachedTimeout { name, limit } => {
                write!(f, "The check {name:?} reached its `timeout` of {} s.", limit.as_secs_f64())
            }
            Self::Advice(sentence) => f.write_str(sentence),
            Self::OwnScripts => write!(
                f,
                "The policy's build, setup, seed or `env` does not work for this change, {OWN_VERSION}"
            ),
            Self::FailsUnderBothScripts(what) => write!(
                f,
                "{} fails with the default branch's build, setup, seed and `env`, and with this change's \
                 too. The report is about the change's own version of those, which a person must accept.",
                wording::capitalised(what)
            ),
            Self::UntriedScripts => f.write_str(
                "This change edits the policy's build, setup, seed or `env`. Runs use the default branch's, \
                 so the change's own have not been tried. A check that needs them must include them.",
            ),
            Self::ReplacedCheck { name, how: Replacement::Removed } => write!(
                f,
                "The policy's check {name:?} fails on this change, which removes it. A person must accept that."
            ),
            Self::ReplacedCheck { name, .. } => {
                write!(f, "The policy's check {name:?} fails on this change, {OWN_VERSION}")
            }
            Self::ReplacedFile(path) => write!(
                f,
                "The kept checks in {path} do not pass on this change, which edits or removes that \
                 file. A person must accept that."
            ),
            Self::ProjectsNotStarted(names) => write!(
                f,
                "This change renames or removes the project {}, so that is not started on either side.",
                text::some_of(names)
            ),
            Self::ProjectGone(name) => write!(
                f,
                "An earlier check needed the project {name:?}, which the policy no longer has. It was \
                 run with this change's projects."
            ),
        }
    }
}
