//! The words in which a person or an agent is told what was found.

use super::truth::{Tally, Unproven};
use crate::model::record::Observed;
use crate::model::suite::{Origin, Place, Step, Suite};
use crate::model::text;

/// How much of a command's output the agent is shown again, and a record keeps.
pub const MAX_SHOWN: usize = 4000;

pub const BACKGROUND_HINT: &str = "A setup must return once the software is ready, so start a \
    server with `&` and then wait for it to answer. Installing and compiling belong in `build`.";

pub const SHARED_STATE: &str = "Runs here have shared state, such as a service, so one run can see \
    what another left. Give each run a database of its own, named after $PROOFRUN_RUN_ID, or start \
    one in `setup`. docs/recipes.md shows both.";

/// Completes "It ...", for a check that is unsteady though it has never passed on the head.
pub const UNSTEADY_BASE: &str =
    "fails on both sides, but not in the same way in each run, so something may have been down";

/// The same for a comparison.
pub const UNSTEADY_REFERENCE: &str =
    "does not end in the same way in each run of the base, so something may have been down";

/// Such as `the policy's check "unit"`.
pub fn command(suite: &Suite, place: Place) -> String {
    match (place, &suite.origin) {
        (Place::Step(step), Origin::Kept(path)) if !step.is_policys() => {
            format!("the {} in {path}", step.kind())
        }
        (Place::Step(step), _) => step.name().to_owned(),
        (Place::Check(index), origin) => {
            let name = &suite.checks[index].name;
            match origin {
                Origin::Policy => format!("the policy's check {name:?}"),
                Origin::Kept(path) => format!("the check {name:?} in {path}"),
                Origin::Verdict => format!("the agent's check {name:?}"),
                Origin::Carried => format!("the earlier check {name:?}"),
            }
        }
    }
}

pub fn capitalised(words: &str) -> String {
    let mut words = words.to_owned();
    if let Some(first) = words.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    words
}

/// A sentence on how a command ended and, from the next line on, the two ends of what it printed.
pub fn account(observed: &Observed) -> String {
    match text::shorten(observed.evidence().trim(), 1500) {
        output if output.is_empty() => format!("It {}.", observed.describe()),
        output => format!("It {}:\n{output}", observed.describe()),
    }
}

/// A sentence about a command, followed by what it printed.
pub fn with_output(sentence: &str, observed: &Observed) -> String {
    if let Some(difference) = &observed.difference {
        return format!(
            "{sentence} The difference is:\n{}",
            difference.shortened(MAX_SHOWN).text()
        );
    }
    match text::shorten(observed.output.trim_end(), MAX_SHOWN) {
        output if output.is_empty() => format!("{sentence} It printed nothing."),
        output => format!("{sentence} It printed:\n{output}"),
    }
}

/// Why a check could not be run.
pub fn needs(step: Step, failure: &Observed) -> String {
    format!("It needs {}, which failed. {}", step.name(), account(failure))
}

pub fn overwrote(files: &[String]) -> String {
    format!("Its commands wrote to tracked files: {}.", text::some_of(files))
}

/// Completes the sentence "The check ...".
pub fn unsteady(tally: &Tally) -> String {
    let Tally { head_runs, head_failures, base_runs, base_failures, .. } = tally;
    if head_failures == head_runs {
        return format!(
            "has never passed on the head, and has both passed and failed on the base, where it \
             failed {base_failures} of {base_runs} runs"
        );
    }
    let mut words = format!(
        "has both passed and failed: it failed {head_failures} of {head_runs} runs on the head"
    );
    if *base_runs > 0 {
        words += &format!(" and {base_failures} of {base_runs} on the base");
    }
    words
}

/// Completes the sentence "The comparison ...".
pub fn unproven(why: Unproven) -> String {
    match why {
        Unproven::NoBase => "was skipped, since nothing is run on the base".into(),
        Unproven::BaseCannotRunIt => "was skipped, since it cannot be run on the base".into(),
        Unproven::BothExit(status) => format!(
            "proves nothing, since both sides exit {status}, as they might in an outage. If that \
             status is right, give it as `exit`"
        ),
        Unproven::NothingLeft => "proves nothing, since next to nothing that it prints or saves \
            is the same in two runs of the base. Leave out times and ids, and sort what has no order"
            .into(),
    }
}
